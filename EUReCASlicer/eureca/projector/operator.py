"""Forward and back projection between one grid and the views of one geometry."""

from typing import Any

import numpy as np

from eureca.geometry import ConeBeam, Grid
from eureca.projector.backend import Array, Backend

LINE_MULTIPLE = 16
"""Volumes and panels whose last axis is a multiple of this are used in place, without a padded copy."""


class Projector:
    """Works on the device's arrays, laid out as lines along the rotation axis.

    A volume is [x, y, z], the transpose of an array on the grid. Panels are [view, column, row] with rows
    rising along +z: `to_panels` and `to_images` convert. The grid is in the scanner frame. `forward` takes
    any pose of the grid and turn of the panel; the back-projections need both upright.
    """

    def __init__(self, geometry: ConeBeam, grid: Grid, backend: Backend) -> None:
        self.geometry, self.grid, self.backend = geometry, grid, backend
        source, first_pixel, column_step, row_step = geometry.vectors()
        to_index = np.linalg.inv(grid.affine)
        linear, offset = to_index[:3, :3].T, to_index[:3, 3]
        lowest_pixel = first_pixel + (geometry.rows - 1) * row_step
        # Per view, in voxel indices: the source, the first pixel, and the steps to the next column and row.
        self._rays = np.hstack(
            [
                source @ linear + offset,
                lowest_pixel @ linear + offset,
                column_step @ linear,
                -row_step @ linear,
            ]
        )
        self._spacing, self._upright = np.array(grid.spacing), geometry.is_upright and grid.is_aligned

    def forward(self, volume: Array, views: Any = slice(None)) -> Array:
        """Line integrals in mm times the volume's unit, by Joseph's method."""
        rays = np.ascontiguousarray(self._rays[views])
        _require_shape(volume, self.grid.size)
        panels = self.backend.zeros((len(rays), self.geometry.columns, self.geometry.rows))
        self.backend.forward(volume, rays, self._spacing, panels)
        return panels

    def adjoint(self, panels: Array, views: Any = slice(None), add_to: Array | None = None) -> Array:
        """The exact transpose of `forward`."""
        rays = np.ascontiguousarray(self._rays[views])
        volume = self._target(panels, len(rays), add_to)
        self.backend.adjoint(panels, rays, self._spacing, volume)
        return volume

    def backproject(self, panels: Array, radius: float = np.inf, add_to: Array | None = None) -> Array:
        """FDK's back-projection: the sum over views of (SAD / depth)² times the bilinear sample.

        Samples fade to 0 over one pixel past the outer columns, and repeat the outer rows. Only voxels
        within `radius` mm of the rotation axis are filled.
        """
        volume = self._target(panels, len(self.geometry), add_to)
        x, y = (
            self.grid.origin[axis] + self.grid.spacing[axis] * np.arange(self.grid.size[axis])
            for axis in (0, 1)
        )
        inside = self.backend.xp.asarray(x[:, None] ** 2 + y**2 <= radius**2)
        self.backend.backproject(panels, self._view_table(), inside, volume)
        return volume

    def _target(self, panels: Array, views: int, volume: Array | None) -> Array:
        if not self._upright:
            raise ValueError("Back-projection needs an upright panel and an axis-aligned grid.")
        volume = self.backend.zeros(self.grid.size) if volume is None else volume
        _require_shape(panels, (views, self.geometry.columns, self.geometry.rows))
        _require_shape(volume, self.grid.size)
        return volume

    def _view_table(self) -> np.ndarray:
        """Nine numbers a per view. Voxel (i, j, k) has the depth d = a₀i + a₁j + a₂, in units of SAD, and
        lands on column (a₃i + a₄j + a₅)/d and row a₆ + (a₇ + a₈k)/d."""
        geometry, (x_row, y_row, z_row) = self.geometry, self.grid.affine[:3]
        x, y = x_row[[0, 1, 3]], y_row[[0, 1, 3]]
        sin, cos = np.sin(np.radians(geometry.angles))[:, None], np.cos(np.radians(geometry.angles))[:, None]
        zoom = (geometry.sdd / geometry.sad)[:, None]
        depth = np.array([0, 0, 1]) - (sin * x - cos * y) / geometry.sad[:, None]
        column = (zoom * (cos * x + sin * y) - geometry.u()[:, :1] * depth) / geometry.pixel[0]
        row = np.hstack([-geometry.v()[:, -1:], zoom * z_row[3], zoom * z_row[2]]) / geometry.pixel[1]
        return np.hstack([depth, column, row])


def with_whole_lines(grid: Grid) -> Grid:
    """Lengthened along its last axis to a multiple of `LINE_MULTIPLE`."""
    return grid.window((0, 0, 0), (*grid.size[:2], grid.size[2] + -grid.size[2] % LINE_MULTIPLE))


def to_panels(images: Array, backend: Backend) -> Array:
    """From [view, row, column] on the host or the device to the projector's layout."""
    views, rows, columns = images.shape
    panels = backend.zeros((views, columns, rows))
    panels[...] = backend.xp.asarray(images)[:, ::-1].transpose(0, 2, 1)
    return panels


def to_images(panels: Array, backend: Backend) -> np.ndarray:
    """The reverse, as a view of a host array."""
    return backend.to_host(panels).transpose(0, 2, 1)[:, ::-1]


def _require_shape(array: Array, shape: tuple[int, ...]) -> None:
    if array.shape != shape:
        raise ValueError(f"The projector needs an array of shape {shape}, not {array.shape}.")
