"""The iterative method: which grids it solves on, and how strongly it regularises each."""

import math

import numpy as np

from eureca.geometry import Grid
from eureca.methods.base import Outcome, Settings
from eureca.methods.iterative.domain import Box, covering, irradiated_box, occupied_box, regridded
from eureca.methods.iterative.noise import noise_in_air
from eureca.methods.iterative.solver import Solver
from eureca.progress import Progress, portion
from eureca.projector import Array, Backend, Projector, choose_backend
from eureca.projector.backend import Penalty
from eureca.projector.panel import binned, resampled, upright
from eureca.scan import Scan
from eureca.units import to_hu

_RAY_PITCH = 0.75
"""Pixels are binned up to this share of a voxel."""
_COARSEST_WIDTH = 96
_WHOLE_PATIENT_VOXELS = 12_000_000
"""Past this many voxels, and twice the output's, what lies outside the output stays at a coarser level."""
_MARGIN_VOXELS = 8

P = dict(
    lam=4.0, pw=1.0, anneal=5.0, coarse=1.0, flat=10.0, edge=150.0, wz=3.0, tol=2e-4, steps=120, csteps=120
)


def run(scan: Scan, grid: Grid, settings: Settings, progress: Progress) -> Outcome:
    backend = choose_backend(settings.device)
    progress(0, "Preparing")
    scan = upright(_sampled_for(scan.trimmed(), grid))
    noise, box = noise_in_air(scan), irradiated_box(scan)
    depth = max(math.ceil(math.log2((box[1][0] - box[0][0]) / min(grid.spacing[:2]) / _COARSEST_WIDTH)), 1)
    outside: list[tuple[Array, Grid]] = []
    domain = covering(box, grid, 2**depth)
    estimate, done = backend.zeros(domain.size), 0.0
    for level in range(depth, -1, -1):
        if level < depth:
            if level == depth - 1:
                box = occupied_box(scan, noise, estimate, domain, backend)
            coarser, domain = domain, covering(box, grid, 2**level)
            if not outside and math.prod(domain.size) > max(
                _WHOLE_PATIENT_VOXELS, 2 * math.prod(grid.size) / 8**level
            ):
                box = _around(grid, box, 2**level)
                domain = covering(box, grid, 2**level, snap=2)
                box = domain.bounds
                outside.append((_outside(estimate, coarser, box, backend), coarser))
            estimate = regridded(estimate, coarser, domain, backend)
        voxel = float(np.cbrt(np.prod(domain.spacing)))
        solver = Solver(
            _sampled_for(scan, domain),
            domain,
            backend,
            noise,
            P["tol"] * voxel / 2,
            P["csteps"] if level else P["steps"],
        )
        for volume, its_grid in outside:
            solver.measured -= Projector(solver.projector.geometry, its_grid, backend).forward(volume)
        penalty = _penalty(domain, len(scan), scan.mu_water, level)
        solver.solve(estimate, penalty, P["anneal"], portion(progress, done, done := 1 / 6**level))
    hu = to_hu(
        backend.to_grid_order(regridded(_voxel_values(estimate), domain, grid, backend)), scan.mu_water
    )
    return Outcome(hu, {"device": backend.name, "noise": noise, "domain": domain.size})


def _penalty(domain: Grid, views: int, mu_water: float, level: int) -> Penalty:
    voxel, per_hu = float(np.cbrt(np.prod(domain.spacing))), mu_water / 1000
    wx, wy, wz = (voxel / np.array(domain.spacing)) ** 2
    strength = 1e-2 * P["lam"] / 20 * (20 / views) ** P["pw"] * voxel**3 / 2 * (P["coarse"] if level else 1)
    return Penalty(wx, wy, P["wz"] * wz, P["flat"] * per_hu, P["edge"] * per_hu, strength)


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
    voxel = np.array([min(grid.spacing[:2]), grid.spacing[2]])
    scan = binned(scan, tuple(_RAY_PITCH * voxel))
    geometry = scan.geometry
    across, along = np.ceil(geometry.pixel_at_isocentre / voxel / 1.1).astype(int)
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


def _outside(volume: Array, grid: Grid, box: Box, backend: Backend) -> Array:
    """A copy that is 0 within a box."""
    start, stop = (
        np.maximum(np.rint((corner - grid.bounds[0]) / grid.spacing), 0).astype(int) for corner in box
    )
    rest = volume.copy()
    rest[tuple(map(slice, start, stop))] = 0
    return rest
