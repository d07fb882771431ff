"""How much each ray counts in FDK: its view's share of the arc, times its share of its line.

The line measured at source angle φ and fan angle γ is measured again at φ + 180° − 2γ and −γ.
"""

from types import ModuleType

import numpy as np

from eureca.geometry import Arc, ConeBeam, covered_arc
from eureca.geometry.field import HALF_FAN_MIN_SPAN
from eureca.projector import Array

_SAMPLES = 8
"""Parker's weight is averaged at this many points of each view's cell, which matters when views are few."""


class Redundancy:
    """The weighting that a geometry calls for. Over all its measurements, each line weighs 1."""

    def __init__(self, geometry: ConeBeam) -> None:
        arc = covered_arc(geometry.angles)
        self.half_fan = geometry.is_half_fan
        self.parker = not arc.is_full and not (self.half_fan and arc.span >= HALF_FAN_MIN_SPAN)
        self._begin, self._end = _cells(geometry.angles, arc, closed=not self.parker)
        self._span = float(self._end.max())
        u = geometry.u() * np.sign(geometry.shift_u.mean() or 1)
        self._far_side = float(np.sign(geometry.shift_u.mean()))
        self._overlap = max(float(np.arctan(-u.min(axis=1) / geometry.sdd).min()), 1e-6)

    @property
    def name(self) -> str:
        return " and ".join(["Parker"] * self.parker + ["half fan"] * self.half_fan) or "full turn"

    def weights(self, views: slice, fan_angles: Array, xp: ModuleType = np) -> Array:
        """For rays [view, column] of some views, in radians of source travel, as arrays of `xp`."""
        begin, end = (xp.asarray(edges[views, None], dtype=np.float32) for edges in (self._begin, self._end))
        share = xp.full((1, *fan_angles.shape), 0.5, np.float32)
        if self.parker:
            steps = (xp.arange(_SAMPLES, dtype=np.float32)[:, None, None] + 0.5) / _SAMPLES
            along, spare = begin + (end - begin) * steps, self._span - np.pi
            share = _rise(along, spare + 2 * fan_angles, xp)
            share *= _rise(self._span - along, spare - 2 * fan_angles, xp)
        if self.half_fan:
            side = _rise(self._far_side * fan_angles + self._overlap, np.float32(2 * self._overlap), xp)
            ours, theirs = share * side, (1 - share) * (1 - side)
            share = xp.where(theirs > 0, ours / xp.maximum(ours + theirs, 1e-30), side > 0)
        return (end - begin) * share.mean(axis=0)


def _cells(angles: np.ndarray, arc: Arc, closed: bool) -> tuple[np.ndarray, np.ndarray]:
    """The stretch of the arc that each view stands for, in radians.

    An open arc reaches half a typical gap past its ends, so that the end views count too.
    """
    along = np.radians(arc.along(angles))
    order = np.argsort(along, kind="stable")
    ordered = along[order]
    span = ordered[-1] - ordered[0]
    end_gap = 2 * np.pi - span
    if not closed:
        end_gap = min(end_gap, max(span / max(len(angles) - 1, 1), 1e-3))
    edges = np.concatenate(
        [[ordered[0] - end_gap / 2], (ordered[1:] + ordered[:-1]) / 2, [ordered[-1] + end_gap / 2]]
    )
    rank = np.argsort(order)
    return edges[rank] - edges[0], edges[rank + 1] - edges[0]


def _rise(distance: Array, length: Array, xp: ModuleType) -> Array:
    """From 0 to 1 over `length`, as sin². It is a step at 0 where the length is not positive."""
    return xp.sin(np.pi / 2 * xp.clip(distance / xp.maximum(length, 1e-12), 0, 1)) ** 2
