"""A simulated scan of a CT."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eureca.errors import Refusal, require_range
from eureca.geometry import Arc, ConeBeam, Grid, PatientFrame
from eureca.geometry.machines import check_degrees, check_units, machine_named
from eureca.geometry.placement import enclosing_grid
from eureca.geometry.trajectories import FIXED_VIEWS, four_view_start, trajectory_angles, trajectory_arc
from eureca.io.volumes import load_volume
from eureca.progress import Progress, silent
from eureca.projector import Array, Backend, Projector, choose_backend, to_images, with_whole_lines
from eureca.scan import Scan
from eureca.units import MU_WATER, to_attenuation
from eureca.volume import Volume

_CHUNK = 8


def simulate(
    ct: str | Path | Volume,
    machine: str | ConeBeam = "halcyon",
    *,
    views: int | None = None,
    trajectory: str = "uniform",
    start: float | None = None,
    span: float | None = None,
    angles: ArrayLike | None = None,
    position: str | None = None,
    isocentre: Sequence[float] | None = None,
    rotation: Sequence[float] = (0, 0, 0),
    blades: Sequence[float] | None = None,
    photons: float | None = None,
    mu_water: float = MU_WATER,
    seed: int = 0,
    device: str = "auto",
    progress: Progress | None = None,
) -> Scan:
    """Project a CT at its own resolution and orientation. Reconstructions of the scan lie on the CT.

    Args:
        machine: the name of a preset, or a whole geometry.
        views, trajectory, start, span, angles: as in `Scan.select`. By default the preset's full scan.
        position: how the patient lies. By default as in the CT's files, or else HFS.
        isocentre: in the CT's LPS, mm. By default as in the CT's files, or else the CT's centre.
        rotation: degrees by which the patient is turned about L, then P, then S, through the isocentre.
        blades: the beam's edges at the isocentre, signed mm: lowest and highest u, lowest and highest v.
        photons: per pixel in air, for Poisson noise. By default there is no noise.
        seed: for random trajectories and noise.
    """
    progress = progress or silent
    require_range("The seed", seed, 0, 2**63)
    require_range("The attenuation of water", mu_water, 0.001, 0.1, "per mm")
    if photons is not None:
        require_range("The photon count", photons, 10, 1e12, "per pixel")
    volume = load_volume(ct)
    if volume.hu.min() > -200 or volume.hu.max() < -900:
        raise Refusal(
            f"The CT ranges from {volume.hu.min():g} to {volume.hu.max():g}, so it does not show a patient "
            "in air "
            "in HU. Rescale it so that air is −1000 and water 0."
        )
    if isocentre is None:
        isocentre = volume.isocentre or tuple(volume.grid.centre)
    patient = PatientFrame(
        position or volume.position or "HFS",
        tuple(isocentre),
        tuple(rotation_matrix(rotation).T.ravel()),
        "ct",
    )
    if trajectory == "four" and start is None:
        start = four_view_start(patient, Arc(0, 360))
    geometry = _geometry(machine, views, trajectory, start, span, angles, seed)
    mask = None if blades is None else _between_blades(geometry, blades)
    low, high = volume.grid.bounds
    if (patient.isocentre < low - 50).any() or (patient.isocentre > high + 50).any():
        raise Refusal(
            f"The isocentre lies outside the CT, which reaches from {np.round(low).tolist()} to "
            f"{np.round(high).tolist()} mm. "
            "Give it in LPS; Slicer shows RAS, with the first two signs reversed."
        )

    backend = choose_backend(device)
    local = volume.grid.moved(patient.from_world)
    attenuation, grid = on_device(volume.hu, local, lambda hu: to_attenuation(hu, mu_water), backend)
    projector = Projector(patient.as_supine(geometry), grid, backend)
    projections, random = np.empty(geometry.shape, np.float32), np.random.default_rng([seed, 1])
    for first in range(0, len(geometry), _CHUNK):
        progress(first / len(geometry), "Projecting")
        chunk = slice(first, first + _CHUNK)
        images = patient.as_supine_images(to_images(projector.forward(attenuation, chunk), backend))
        if photons is not None:
            images = with_noise(images, photons, random)
        projections[chunk] = images
    if mask is not None:
        projections *= mask
    progress(1.0, "Done")
    history: dict[str, Any] = {
        "format": "simulated",
        "machine": machine if isinstance(machine, str) else "custom",
        "photons": None if photons is None else float(photons),
        "seed": int(seed),
    }
    return Scan(projections, geometry, patient, mask, mu_water, history, volume.sources)


def with_noise(integrals: np.ndarray, photons: float, random: np.random.Generator) -> np.ndarray:
    """As measured by counting, with `photons` per pixel in air."""
    return np.log(photons / np.maximum(random.poisson(photons * np.exp(-integrals)), 0.5)).astype(np.float32)


def _geometry(
    machine: str | ConeBeam,
    views: int | None,
    trajectory: str,
    start: float | None,
    span: float | None,
    angles: ArrayLike | None,
    seed: int,
) -> ConeBeam:
    planned = (views, trajectory, start, span) != (None, "uniform", None, None)
    if planned + (angles is not None) + isinstance(machine, ConeBeam) > 1:
        raise Refusal(
            "Give only one of a whole geometry, a list of angles, or a trajectory and a view count."
        )
    if isinstance(machine, ConeBeam):
        geometry = machine
    else:
        preset = machine_named(machine)
        if angles is None:
            if trajectory in ("uniform", "random", "arc") and not preset.arc.is_full:
                start = preset.arc.start if start is None else start
                span = preset.arc.span if span is None and trajectory != "arc" else span
            arc = trajectory_arc(trajectory, Arc(preset.arc.start, 360), start, span)
            if views is None and trajectory not in FIXED_VIEWS:
                gaps = (preset.views - (not preset.arc.is_full)) * arc.span / preset.arc.span
                views = round(gaps) + (not arc.is_full)
            angles = trajectory_angles(trajectory, arc, views, seed)
        geometry = preset.geometry(angles)
    check_units(geometry)
    check_degrees(geometry.angles)
    return geometry


def _between_blades(geometry: ConeBeam, blades: Sequence[float]) -> np.ndarray:
    if len(blades) != 4:
        raise Refusal("Give four blade edges: the lowest and highest u, then the lowest and highest v.")
    rows, columns = geometry.between(*blades)
    if not (columns.any() and rows.any()):
        raise Refusal(
            "The blades close the beam. Their edges are signed mm at the isocentre, such as -200 200 -80 80."
        )
    return np.outer(rows.all(axis=0), columns.all(axis=0))


def rotation_matrix(degrees: Sequence[float]) -> np.ndarray:
    """About x, then y, then z, each by the right-hand rule."""
    if len(degrees) != 3 or not np.isfinite(degrees).all():
        raise Refusal("The rotation must be three finite angles in degrees.")
    matrix = np.eye(3)
    for axis, angle in enumerate(np.radians(degrees)):
        step, plane = np.eye(3), [(axis + 1) % 3, (axis + 2) % 3]
        step[np.ix_(plane, plane)] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        matrix = step @ matrix
    return matrix


def on_device(
    hu: np.ndarray, grid: Grid, from_hu: Callable[[np.ndarray], np.ndarray], backend: Backend
) -> tuple[Array, Grid]:
    """Converted, in the projector's layout. A flipped or permuted CT is restacked, for the faster kernel."""
    values, nearest = hu.T, np.abs(grid.axes).argmax(axis=1)
    if np.allclose(np.abs(grid.axes).max(axis=1), 1, atol=1e-10, rtol=0):
        values = np.flip(values.transpose(nearest), tuple(np.flatnonzero(grid.axes[range(3), nearest] < 0)))
        grid = enclosing_grid(grid)
    length, grid = grid.size[2], with_whole_lines(grid)
    attenuation = backend.zeros(grid.size)

    def convert(y: int) -> None:
        attenuation[:, y, :length] = backend.xp.asarray(from_hu(values[:, y]))

    backend.for_each(grid.size[1], convert)
    return attenuation, grid
