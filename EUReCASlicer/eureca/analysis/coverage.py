"""How well the views of a scan cover each voxel, before any reconstruction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from eureca.geometry import ConeBeam, FieldOfView, Grid
from eureca.geometry.placement import output_grid
from eureca.jit import kernel
from eureca.scan import Scan
from eureca.threads import split


@dataclass(frozen=True, eq=False, repr=False)
class Coverage:
    """Maps on `grid`, indexed [k, j, i].

    Attributes:
        views: how many views see the voxel, within their blades.
        spread: one minus the mean resultant length of those views' doubled angles, from 0 (one direction)
            to 1. The angles are doubled because opposite views measure the same lines.
        kappa: the paper's coverage, 1 − exp(−views · (0.1 + spread) / 10).
        measured: whether the voxel lies in `field_of_view`.
    """

    grid: Grid
    views: np.ndarray
    spread: np.ndarray
    kappa: np.ndarray
    measured: np.ndarray
    field_of_view: FieldOfView

    def summary(self) -> dict[str, float]:
        """The field's size, and means within it."""
        field, count = self.field_of_view, max(np.count_nonzero(self.measured), 1)
        means = {
            f"mean_{name}": float(getattr(self, name)[self.measured].sum(dtype=np.float64) / count)
            for name in ("kappa", "views", "spread")
        }
        return {"field_diameter_mm": 2 * field.radius, "field_length_mm": field.top - field.bottom, **means}


def coverage(
    scan: Scan, *, grid: Grid | None = None, size: Sequence[int] | None = None, voxel: ArrayLike | None = None
) -> Coverage:
    """The coverage of all views of `scan`, on the grid that `reconstruct` would use."""
    supine, field = scan.as_supine(), scan.field_of_view()
    grid = output_grid(supine.geometry, field, scan.patient, grid, size, voxel)
    local = grid.moved(scan.patient.from_world)
    doubled = np.radians(2 * supine.geometry.angles)
    maps = np.empty((3, *grid.shape), np.float32)
    planes = (
        _beam_planes(supine.geometry, None if supine.mask is None else supine.distinct_masks()) @ local.affine
    )
    split(grid.size[1], partial(_accumulate, planes, np.cos(doubled), np.sin(doubled), maps))
    np.subtract(1, np.exp(maps[2], out=maps[2]), out=maps[2])
    return Coverage(grid, maps[0], maps[1], maps[2], field.mask(local), field)


def _beam_planes(geometry: ConeBeam, mask: np.ndarray | None) -> np.ndarray:
    """[view, 4, 4]: the four sides of each beam, as planes that are positive on the inside."""
    edges = np.tile([0.0, geometry.columns, 0.0, geometry.rows], (len(geometry), 1))
    if mask is not None:
        for at, lit in ((0, np.asarray(mask.any(axis=1))), (2, np.asarray(mask.any(axis=2)))):
            edges[:, at], edges[:, at + 1] = (
                lit.argmax(axis=1),
                (lit.shape[1] - lit[:, ::-1].argmax(axis=1)) * lit.any(axis=1),
            )
    source, first_pixel, column_step, row_step = geometry.vectors()
    # From a point, relative to the source, to (column, row, 1) times its depth.
    column, row, depth = np.linalg.inv(
        np.stack([column_step, row_step, first_pixel - source], axis=2)
    ).transpose(1, 0, 2)
    left, right, top, bottom = (edges.T - 0.5)[:, :, None] * depth
    normals = np.stack([column - left, right - column, row - top, bottom - row], axis=1)
    return np.concatenate([normals, -normals @ source[:, :, None]], axis=2)


@kernel
def _accumulate(
    planes: np.ndarray, cos: np.ndarray, sin: np.ndarray, maps: np.ndarray, start: int, stop: int
) -> None:
    """Fill the count, the spread and κ's exponent. A beam cuts one run of voxels from each line along i."""
    _, nk, _, ni = maps.shape
    changes = np.empty((3, ni + 1))
    for k in range(nk):
        for j in range(start, stop):
            changes.fill(0)
            for view in range(len(planes)):
                low, high = 0.0, ni - 1.0
                for side in range(4):
                    slope = planes[view, side, 0]
                    offset = planes[view, side, 1] * j + planes[view, side, 2] * k + planes[view, side, 3]
                    if slope > 0:
                        low = max(low, -offset / slope)
                    elif slope < 0:
                        high = min(high, -offset / slope)
                    elif offset < 0:
                        high = -1.0
                if low <= high:
                    for at, sign in ((math.ceil(low), 1), (math.floor(high) + 1, -1)):
                        changes[0, at] += sign
                        changes[1, at] += sign * cos[view]
                        changes[2, at] += sign * sin[view]
            count = real = imaginary = 0.0
            for i in range(ni):
                count, real, imaginary = (
                    count + changes[0, i],
                    real + changes[1, i],
                    imaginary + changes[2, i],
                )
                spread = (
                    max(1 - math.sqrt(real * real + imaginary * imaginary) / count, 0.0) if count else 0.0
                )
                maps[0, k, j, i], maps[1, k, j, i], maps[2, k, j, i] = (
                    count,
                    spread,
                    -count * (0.1 + spread) / 10,
                )
