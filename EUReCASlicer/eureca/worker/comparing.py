"""Calls on volumes: reading, placing and measuring them."""

from dataclasses import asdict, replace

import numpy as np
from scipy import ndimage

from eureca.analysis.metrics import shared_region
from eureca.analysis.probes import line_profile, region_statistics
from eureca.analysis.sweep import assess
from eureca.geometry import Grid, PatientFrame
from eureca.io.volumes import load_volume
from eureca.simulation.phantom import torso_phantom
from eureca.units import AIR_HU
from eureca.volume import Reconstruction, resample
from eureca.worker.records import record_of
from eureca.worker.server import Message
from eureca.worker.session import Job

_BODY_HU = -400


def read_volume(job: Job, path: str) -> Message:
    job.progress(0, "Reading the volume")
    return job.send_volume(load_volume(path))


def phantom(job: Job) -> Message:
    job.progress(0, "Making the phantom")
    return job.send_volume(torso_phantom())


def place(job: Job, volume: Message, reference: Message | None) -> Message:
    """The record of a result that is moved onto a reference's isocentre, or back to the origin."""
    result = job.volume(volume)
    if isinstance(result, Reconstruction):
        grid = result.grid.moved(result.patient.from_world)
        result = replace(result, grid=grid, patient=PatientFrame(result.patient.position))
        if reference is not None:
            result = result.placed_on(job.volume(reference))
    return record_of(result)


def scores(job: Job, volume: Message, reference: Message, region: str, fit_hu: bool) -> Message:
    return assess(job.volume(volume), job.volume(reference), region, job.progress, fit_hu=fit_hu)


def difference(job: Job, volume: Message, reference: Message) -> Message:
    """The volume minus the reference where both were measured, and 0 elsewhere."""
    ours, theirs = job.volume(volume), job.volume(reference)
    values = np.where(shared_region(ours, theirs), ours.hu - theirs.on(ours.grid), 0)
    return {"file": job.send_array(_rounded(values)), "affine": ours.grid.affine}


def miniature(job: Job, volume: Message, voxels: int) -> Message:
    """The measured part of the patient, on at most about this many voxels."""
    whole = job.volume(volume)
    hu = np.where(whole.measured(), whole.hu, np.float32(AIR_HU))
    boxes = ndimage.find_objects((hu[::2, ::2, ::2] > _BODY_HU).view(np.uint8))
    grid = whole.grid
    if boxes:
        start, stop = (
            np.array([2 * getattr(part, end) for part in boxes[0][::-1]]) for end in ("start", "stop")
        )
        grid = grid.window(start - 1, stop - start + 2)
    extent = np.multiply(grid.size, grid.spacing)
    spacing = np.maximum(np.cbrt(extent.prod() / voxels), grid.spacing)
    small = Grid(tuple(np.maximum(extent // spacing, 2)), tuple(spacing), grid.origin, grid.direction)
    return {"file": job.send_array(_rounded(resample(hu, whole.grid, small, AIR_HU))), "affine": small.affine}


def region(job: Job, volumes: list[Message], box: list[list[float]]) -> list[Message | None]:
    found = (region_statistics(job.volume(volume), box) for volume in volumes)
    return [asdict(statistics) if statistics else None for statistics in found]


def profile(job: Job, volumes: list[Message], ends: list[list[float]]) -> list[Message]:
    lines = (line_profile(job.volume(volume), *ends) for volume in volumes)
    return [{"distance_mm": distances, "hu": values} for distances, values in lines]


def _rounded(hu: np.ndarray) -> np.ndarray:
    """For showing, at half the size."""
    return np.rint(hu.clip(-(2**15), 2**15 - 1)).astype(np.int16)
