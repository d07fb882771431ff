"""The iterative method: which grids it solves on, from coarse to fine."""

import math

import numpy as np

from eureca.geometry import Grid
from eureca.methods.base import Outcome, Settings
from eureca.methods.completion import completed
from eureca.methods.iterative.domain import Box, covering, irradiated_box, occupied_box, regridded
from eureca.methods.iterative.solver import Solver
from eureca.methods.iterative.tuning import ANNEALING, Tuning
from eureca.progress import Progress, portion
from eureca.projector import Array, choose_backend
from eureca.projector.panel import binned, resampled, upright
from eureca.scan import Scan
from eureca.units import to_hu

_RAY_PITCH = 0.75
"""Pixels are binned up to this share of a voxel."""
_COARSEST_WIDTH = 96
_WHOLE_PATIENT_VOXELS = 12_000_000
"""Past this many voxels, and twice the output's, what lies outside the output stays at a coarser level."""
_MARGIN_VOXELS = 12
_STEPS = 120


def run(scan: Scan, grid: Grid, settings: Settings, progress: Progress) -> Outcome:
    backend = choose_backend(settings.device)
    progress(0, "Preparing")
    scan = upright(binned(scan.trimmed(), _ray_pitch(grid), portion(progress, 0, 0.05)))
    progress = portion(progress, 0.05, 1)
    tuning = Tuning(scan)
    width = 2 * scan.field_of_view().radius / min(grid.spacing[:2])
    levels = max(math.ceil(math.log2(width / _COARSEST_WIDTH)), 2)  # level 1 must see measured rays alone

    def solve(
        data: Scan, domain: Grid, estimate: Array, level: int, outside: tuple[Array, Grid] | None = None
    ) -> Array:
        solver = Solver(_sampled_for(data, domain), domain, backend, tuning.relative_noise(domain), _STEPS)
        if outside:
            solver.subtract(*outside)
        share = portion(progress, 6.0 ** -(level + 1) * (level < levels), 6.0**-level)
        solver.solve(estimate, tuning.penalty(domain), ANNEALING, share)
        if level == 1:
            tuning.allow_for(solver.misfit(estimate), domain)
        return estimate

    # The coarsest level also fits estimated rays beside the panel. They give a wide patient a likely
    # outline, which the measured rays alone leave open, and with it the right HU inside.
    whole = completed(binned(scan, _ray_pitch(grid, 2**levels)))
    domain = covering(irradiated_box(whole.geometry), grid, 2**levels)
    estimate = solve(whole, domain, backend.zeros(domain.size), levels)
    box, outside = occupied_box(scan, tuning.noise, estimate, domain, backend), None
    for level in reversed(range(levels)):
        coarser, domain = domain, covering(box, grid, 2**level)
        if not outside and math.prod(domain.size) > max(
            _WHOLE_PATIENT_VOXELS, 2 * math.prod(grid.size) / 8**level
        ):
            domain = covering(_around(grid, box, 2**level), grid, 2**level, snap=2)
            box, outside = domain.bounds, (_outside(estimate, coarser, domain.bounds), coarser)
        estimate = solve(scan, domain, regridded(estimate, coarser, domain, backend), level, outside)
    hu = to_hu(
        backend.to_grid_order(regridded(_voxel_values(estimate), domain, grid, backend)), scan.mu_water
    )
    return Outcome(
        hu,
        {"device": backend.name, "noise": float(f"{tuning.noise:.3g}"), "caution": round(tuning.caution, 2)},
    )


def _ray_pitch(grid: Grid, factor: int = 1) -> tuple[float, float]:
    return _RAY_PITCH * factor * min(grid.spacing[:2]), _RAY_PITCH * factor * grid.spacing[2]


def _voxel_values(coefficients: Array) -> Array:
    """Attenuation at the voxel centres, in place.

    The solver fits the coefficients of a linear interpolant, which overshoot a curved function by 1/12 of
    its second difference. Binned rays take back about 1/48 of that, which leaves 1/16.
    """
    for axis in range(3):
        lines = coefficients.swapaxes(0, axis)
        flow = lines[1:] - lines[:-1]
        flow /= 16
        lines[:-1] += flow
        lines[1:] -= flow
    return coefficients


def _sampled_for(scan: Scan, grid: Grid) -> Scan:
    """With about one ray per voxel and view. Sparser rays would leave voxels between them."""
    scan = binned(scan, _ray_pitch(grid))
    geometry = scan.geometry
    across, along = np.ceil(np.divide(geometry.pixel_at_isocentre, _ray_pitch(grid)) / 1.5).astype(int)
    if across == along == 1:
        return scan
    pixel = (geometry.pixel[0] / across, geometry.pixel[1] / along)
    return resampled(
        scan, geometry.replace(columns=geometry.columns * across, rows=geometry.rows * along, pixel=pixel)
    )


def _around(grid: Grid, box: Box, factor: int) -> Box:
    """The part of a box in and about the grid."""
    margin = _MARGIN_VOXELS * factor * np.array(grid.spacing)
    low, high = grid.bounds[0] - margin, grid.bounds[1] + margin
    return np.clip(box[0], low, high), np.clip(box[1], low, high)


def _outside(volume: Array, grid: Grid, box: Box) -> Array:
    """A copy that is 0 within a box."""
    start, stop = (
        np.maximum(np.rint((corner - grid.bounds[0]) / grid.spacing), 0).astype(int) for corner in box
    )
    rest = volume.copy()
    rest[tuple(map(slice, start, stop))] = 0
    return rest
