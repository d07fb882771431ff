"""The iterative method: which grids it solves on, from coarse to fine."""

import math
from collections.abc import Iterator

import numpy as np

from eureca.geometry import Grid
from eureca.methods.base import Outcome, Settings
from eureca.methods.completion import completed
from eureca.methods.iterative.domain import (
    Box,
    covering,
    fits_the_beams,
    irradiated_box,
    occupied_box,
    regridded,
    shadows_of,
)
from eureca.methods.iterative.level import Level
from eureca.methods.iterative.merging import merged
from eureca.methods.iterative.tuning import Tuning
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
STEPS = 120


class Pyramid:
    """Iterating over it solves each level, from the coarsest, and gives it with its voxels' attenuation."""

    def __init__(self, scan: Scan, grid: Grid, device: str, progress: Progress) -> None:
        self.backend, self._grid = choose_backend(device), grid
        progress(0, "Preparing")
        scan = merged(scan.trimmed(), min(grid.spacing[:2]))
        self.scan = upright(binned(scan, _ray_pitch(grid), portion(progress, 0, 0.05)))
        self.tuning, self._progress = Tuning(self.scan), portion(progress, 0.05, 1)
        width = 2 * self.scan.field_of_view().radius / min(grid.spacing[:2])
        self._top = max(math.ceil(math.log2(width / _COARSEST_WIDTH)), 2)  # level 1 sees measured rays alone

    def __iter__(self) -> Iterator[tuple[Level, Array]]:
        scan, grid, backend, top = self.scan, self._grid, self.backend, self._top
        # The coarsest level also fits estimated rays beside the panel. They give a wide patient a likely
        # outline, which the measured rays alone leave open, and with it the right HU inside.
        whole = completed(binned(scan, _ray_pitch(grid, 2**top)))
        level = self._level(top, covering(irradiated_box(whole.geometry), grid, 2**top), whole)
        estimate = self._solved(level, backend.zeros(level.grid.size), first=True)
        shadows, outside = shadows_of(scan, self.tuning.noise), None
        box = occupied_box(shadows, estimate / scan.mu_water, level.grid, backend)
        confined = fits_the_beams(shadows)
        occupied = self._level(top, covering(box, grid, 2**top), scan, confined=confined)
        if confined:  # few views would otherwise leave some of the patient in the corners
            level, estimate = occupied, self._solved(occupied, backend.zeros(occupied.grid.size))
        yield occupied, regridded(level.values(estimate), level.grid, occupied.grid, backend)
        for depth in reversed(range(top)):
            coarser, domain = level.grid, covering(box, grid, 2**depth)
            most = max(_WHOLE_PATIENT_VOXELS, 2 * math.prod(grid.size) / 8**depth)
            if not outside and math.prod(domain.size) > most:
                domain = covering(_around(grid, box, 2**depth), grid, 2**depth, snap=2)
                box, outside = domain.bounds, (_outside(estimate, coarser, domain.bounds), coarser)
            level = self._level(depth, domain, scan, outside, confined)
            estimate = self._solved(level, regridded(estimate, coarser, domain, backend))
            yield level, level.values(estimate)

    def waiting_at(self, level: Level) -> Progress:
        """For work that follows a level's solution: the fraction stands still, but it can be cancelled."""
        return portion(self._progress, 6.0**-level.depth, 6.0**-level.depth)

    def on_grid(self, volume: Array, level: Level) -> np.ndarray:
        """A level's volume on the host and on the result's grid, with 0 beyond the level's."""
        return self.backend.to_grid_order(regridded(volume, level.grid, self._grid, self.backend))

    def outcome(self, attenuation: Array, level: Level) -> Outcome:
        noise, caution = float(f"{self.tuning.noise:.3g}"), round(self.tuning.caution, 2)
        return Outcome(
            to_hu(self.on_grid(attenuation, level), self.scan.mu_water),
            {"device": self.backend.name, "noise": noise, "caution": caution},
        )

    def _level(
        self,
        depth: int,
        grid: Grid,
        scan: Scan,
        outside: tuple[Array, Grid] | None = None,
        confined: bool = False,
    ) -> Level:
        noise, penalty = self.tuning.relative_noise(grid), self.tuning.penalty(grid)
        return Level(depth, grid, _sampled_for(scan, grid), self.backend, noise, penalty, outside, confined)

    def _solved(self, level: Level, estimate: Array, first: bool = False) -> Array:
        start, stop = 6.0 ** -(level.depth + 1), 6.0**-level.depth
        share = portion(self._progress, 0, start) if first else portion(self._progress, start, stop)
        solver = level.solver(STEPS)
        solver.solve(estimate, level.penalty, share)
        if level.depth == 1:
            self.tuning.allow_for(solver.misfit(estimate), level.grid)
        return estimate


def run(scan: Scan, grid: Grid, settings: Settings, progress: Progress) -> Outcome:
    pyramid = Pyramid(scan, grid, settings.device, progress)
    *_, (level, attenuation) = pyramid
    return pyramid.outcome(attenuation, level)


def _ray_pitch(grid: Grid, factor: int = 1) -> tuple[float, float]:
    return _RAY_PITCH * factor * min(grid.spacing[:2]), _RAY_PITCH * factor * grid.spacing[2]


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
