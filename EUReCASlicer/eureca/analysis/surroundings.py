"""What the rays cross beside a result: arms, a couch, or a patient wider than the grid or the field."""

import numpy as np
from scipy import ndimage

from eureca.geometry import Grid
from eureca.projector import LINE_MULTIPLE, Projector, to_images, to_panels
from eureca.projector.devices import CPU
from eureca.projector.panel import binned
from eureca.scan import Scan

_REACH = 0.4
"""The patient and the couch lie within this share of the source's distance from the axis."""
_CELLS_ACROSS = 64
_STEPS = 30


class Surroundings:
    """Coarse cells beside a result's grid or field of view, but for those that an empty ray shows to be air.

    Args:
        shadows: upright and head-first supine, 1 where a ray crossed something or was not measured.
        grid: the result's, about the isocentre.
        radius: of the field of view.
        unexplained: whether some shadow falls where the result casts none.
    """

    def __init__(self, shadows: Scan, grid: Grid, radius: float, unexplained: bool) -> None:
        beam = shadows.geometry
        reach = min(max(_REACH * beam.sad.min(), 1.2 * radius), 3 * radius + 100)
        self._cell = 2 * reach / _CELLS_ACROSS
        heights = beam.v() * ((beam.sad + reach) / beam.sdd)[:, None]
        layers = LINE_MULTIPLE * int(np.ceil(np.ptp(heights) / self._cell / LINE_MULTIPLE))
        middle = (0, 0, (heights.min() + heights.max()) / 2)
        self._cells = Grid.centred((_CELLS_ACROSS, _CELLS_ACROSS, layers), self._cell, middle)

        x, y, _ = self._cells.coordinates()
        distance = np.hypot(x, y)
        own = self._cells.moved(np.linalg.inv(_frame(grid))).coordinates()
        # Cells past the field are in few views, and could account for much. So there must be a sign of them.
        off_axis = np.abs(beam.u()) * beam.sad[:, None] / np.hypot(beam.u(), beam.sdd[:, None])
        at_rim = off_axis > radius - 2 * beam.pixel_at_isocentre[0]
        is_truncated = (np.asarray(shadows.projections).max(axis=1) * at_rim).any()
        reach = reach if is_truncated or unexplained else radius
        beside = distance > radius - self._cell / 2
        for axis in np.argsort(np.abs(grid.axes[2]))[:2]:
            beside = beside | (np.abs(own[axis]) > (grid.size[axis] * grid.spacing[axis] - self._cell) / 2)
        coarse = self._coarse(shadows)
        # A cell is crossed by rays up to its width away, and those may pass beside what it holds.
        empty = (
            ndimage.maximum_filter(np.asarray(coarse.projections), (1, 5, 5), mode="constant", cval=1) == 0
        )
        seen_empty = Projector(coarse.geometry, self._cells, CPU).adjoint(to_panels(empty, CPU)) > 0
        self._open = np.broadcast_to(beside & (distance < reach), self._cells.shape).T & ~seen_empty

    def explain(self, residual: Scan) -> np.ndarray:
        """The part of a residual that matter in those cells accounts for, by non-negative least squares."""
        coarse = self._coarse(residual)
        projector, target = Projector(coarse.geometry, self._cells, CPU), to_panels(coarse.projections, CPU)
        chords = projector.forward(np.ascontiguousarray(self._open, np.float32))
        if not chords.any():
            return np.zeros(residual.geometry.shape, np.float32)
        weights = to_panels(np.broadcast_to(coarse.distinct_masks(), coarse.geometry.shape), CPU)
        curvature = projector.adjoint(weights)
        step = self._open / (curvature + 0.02 * curvature.max() + np.float32(1e-9))
        weights /= np.maximum(chords, np.float32(self._cell))
        estimate = point = CPU.zeros(self._cells.size)
        for age in range(_STEPS):
            gradient = projector.adjoint(weights * (projector.forward(point) - target))
            estimate, before = np.maximum(point - step * gradient, 0), estimate
            point = np.ascontiguousarray(estimate + np.float32(age / (age + 3)) * (estimate - before))
        fine = Projector(residual.geometry, self._cells, CPU)
        return to_images(fine.forward(np.ascontiguousarray(estimate)), CPU)

    def _coarse(self, scan: Scan) -> Scan:
        return binned(scan, (0.75 * self._cell, 0.75 * self._cell))


def _frame(grid: Grid) -> np.ndarray:
    """4×4, from mm along the grid's own axes about its centre."""
    frame = np.eye(4)
    frame[:3, :3], frame[:3, 3] = grid.axes, grid.centre
    return frame
