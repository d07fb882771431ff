"""Calls that write files: volumes, DICOM, scans and calibrations."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from eureca import calibration
from eureca.errors import Refusal
from eureca.io.outputs import check_writable
from eureca.io.volumes import is_series, load_volume
from eureca.volume import Reconstruction, Volume
from eureca.worker.recipes import Selection, Source
from eureca.worker.scans import load_options, selected
from eureca.worker.server import Message
from eureca.worker.session import Job


def save(job: Job, volume: Message, path: str, reference: Message | None = None) -> None:
    """The reference may have been chosen after the result was made, and is an input too."""
    job.progress(0, "Writing")
    check_writable(Path(path), job.volume(reference).sources if reference else ())
    job.volume(volume).save(path)


def save_dicom(job: Job, volume: Message, reference: Message | None, path: str) -> None:
    job.progress(0, "Writing")
    result, other = job.volume(volume), job.optional_volume(reference)
    if not isinstance(result, Reconstruction):
        raise Refusal("This result has been scaled or mirrored, so it cannot be written as DICOM. Undo that.")
    if isinstance(other, Reconstruction):
        other = replace(other, sources=())  # they are a scan's files, and no study to join
    elif other is not None:
        _require_unmoved(other)
    if other is not None and not np.allclose(
        result.placed_on(other).grid.affine, result.grid.affine, atol=0.01
    ):
        raise Refusal(
            "The result has been moved off the reference's isocentre, where DICOM would put it back. "
            "Undo its transform, or save it as a volume file."
        )
    result.save_dicom(path, other)


def save_scan(
    job: Job, scan: Message, reference: Message | None, selection: Message | None, path: str
) -> None:
    whole = job.scan(scan, job.optional_volume(reference))
    (whole if selection is None else selected(whole, Selection(**selection))[0]).save(path, job.progress)


def calibrate(job: Job, source: Message, reference: Message | None, machine: str, hu: float) -> str:
    wanted = replace(Source(**source), mu_water=None)
    if wanted.path is None:
        raise Refusal("A simulated scan needs no calibration. Open the export of a phantom scan.")
    truth, options = job.optional_volume(reference), load_options(wanted)
    return calibration.calibrate(
        wanted.path, machine, hu=hu, reference=truth, progress=job.progress, **options
    ).describe()


def _require_unmoved(reference: Volume) -> None:
    """The new series claims the frame of reference of the reference's files, so it must be in that frame."""
    if not (reference.sources and is_series(reference.sources[0])):
        return
    stored, grid = load_volume(reference.sources[0]).grid, reference.grid
    is_unturned = np.allclose(np.abs(stored.axes), np.abs(grid.axes), atol=1e-3)
    if not (is_unturned and np.allclose(stored.bounds, grid.bounds, atol=0.1)):
        raise Refusal(
            "The reference is no longer where its DICOM files put it, so the result cannot share their frame "
            "of reference. Undo its transform, or open it again."
        )
