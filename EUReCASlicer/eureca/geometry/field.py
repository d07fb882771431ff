"""The field of view: the part of the patient that a scan measures from every side."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from eureca.geometry.arcs import covered_arc
from eureca.geometry.cone import ConeBeam
from eureca.geometry.grid import Grid

HALF_FAN_MIN_SPAN = 270.0
"""A shifted panel widens the field only if the source goes at least this far round."""


@dataclass(frozen=True)
class FieldOfView:
    """A cylinder about the rotation axis with conical ends, in mm about the isocentre.

    It reaches from `bottom` to `top` on the axis. The ends close in toward a source `sad` away.
    """

    radius: float
    bottom: float
    top: float
    sad: float

    @classmethod
    def of(cls, geometry: ConeBeam) -> FieldOfView:
        geometry = geometry.stood_upright()
        half_width, half_height = (
            geometry.columns * geometry.pixel[0] / 2,
            geometry.rows * geometry.pixel[1] / 2,
        )
        widened = geometry.is_half_fan and covered_arc(geometry.angles).span >= HALF_FAN_MIN_SPAN
        edge = np.maximum(half_width + np.abs(geometry.shift_u) * (1 if widened else -1), 0)
        scale = geometry.sad / geometry.sdd
        return cls(
            radius=float(np.min(geometry.sad * edge / np.hypot(edge, geometry.sdd))),
            bottom=float(np.max((geometry.shift_v - half_height) * scale)),
            top=float(np.min((geometry.shift_v + half_height) * scale)),
            sad=float(geometry.sad.min()),
        )

    def mask(self, grid: Grid) -> np.ndarray:
        """Which voxels of a grid about the isocentre lie inside."""
        x, y, z = grid.coordinates()
        radius = np.hypot(x, y)
        near, far = 1 - radius / self.sad, 1 + radius / self.sad
        low, high = (
            np.maximum(self.bottom * near, self.bottom * far),
            np.minimum(self.top * near, self.top * far),
        )
        return (z >= np.where(radius <= self.radius, low, np.inf)) & (z <= high)

    def fitting_grid(self) -> Grid:
        """A grid that holds the field: at 2 mm, or finer for a field under 256 mm across."""
        voxel = next((size for size in (2.0, 1.0, 0.5, 0.25) if 2 * self.radius >= 128 * size), 0.125)
        across = 2 * max(math.ceil(self.radius / voxel), 1)
        along = 2 * max(math.ceil((self.top - self.bottom) / 2 / voxel), 1)
        return Grid.centred(
            (across, across, along), voxel, (0, 0, voxel * round((self.top + self.bottom) / 2 / voxel))
        )
