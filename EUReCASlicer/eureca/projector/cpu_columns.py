"""How the vertical plane of a panel column crosses a volume, for the CPU's kernels."""

import math
from typing import Any

import numpy as np
from numba import float32

from eureca.jit import inlined, kernel
from eureca.projector import simd

_PLAN = np.dtype(
    [(name, np.int64) for name in ("axis", "first", "last", "lead")]
    + [(name, np.float64) for name in ("cross", "slope", "t", "dt", "source_z", "rise", "row_rise", "flat")]
)


@kernel
def planned(
    rays: np.ndarray, columns: int, spacing: np.ndarray, shape: tuple[int, int, int], start: int, stop: int
) -> np.ndarray:
    """A record for each of the columns start … stop, counted through all views.

    The plane crosses the slabs first … last of its dominant `axis`. At slab s it is at index
    cross + s·slope of the other axis, and row r is at z = source_z + (t + s·dt)·(rise + r·row_rise).
    `flat` is the squared horizontal length of the rays. Later columns will need the lines `lead` further on.
    """
    plans = np.empty(stop - start, _PLAN)
    for line in range(start, stop):
        plan, ray, column = plans[line - start], rays[line // columns], line % columns
        dx, dy = ray[3] + column * ray[6] - ray[0], ray[4] + column * ray[7] - ray[1]
        axis = 0 if abs(dx * spacing[0]) >= abs(dy * spacing[1]) else 1
        plan.axis, plan.dt = axis, 1 / (dx if axis == 0 else dy)
        plan.t, plan.slope = -ray[axis] * plan.dt, (dy if axis == 0 else dx) * plan.dt
        plan.cross, plan.lead = ray[1 - axis] - ray[axis] * plan.slope, 3 if ray[7 - axis] > 0 else -2
        low, high = clip(0.0, shape[axis] - 1.0, plan.cross, plan.slope, -1.0, float(shape[1 - axis]))
        low, high = clip(low, high, plan.t, plan.dt, 0.01, 100.0)
        plan.first, plan.last = (math.ceil(low), math.floor(high) + 1) if low <= high else (0, 0)
        plan.source_z, plan.rise, plan.row_rise = ray[2], ray[5] - ray[2], ray[11]
        plan.flat = (dx * spacing[0]) ** 2 + (dy * spacing[1]) ** 2
    return plans


@inlined
def crossing(plan: Any, slab: int, slab_stride: int, cross_stride: int, width: int) -> Any:
    """Where the two lines of a slab that lie about the plane start, their weights, and a line to prefetch."""
    below, above, low, high = neighbours(plan.cross + slab * plan.slope, width)
    a = slab * slab_stride + below * cross_stride
    return a, a + (above - below) * cross_stride, low, high, a + plan.lead * cross_stride


@inlined
def step_length(plan: Any, row: int, dz: float) -> Any:
    """Millimetres from slab to slab along the rays of one register of rows."""
    height = (simd.ramp() * plan.row_rise + (plan.rise + row * plan.row_rise)) * dz
    return simd.sqrt(height * height + plan.flat) * abs(plan.dt)


@inlined
def neighbours(position: float, count: int) -> tuple[int, int, float, float]:
    """The two indices about a position in (−1, count), and their weights. One outside weighs 0."""
    below = int(position + 1) - 1
    share = float32(position - below)
    return (
        min(max(below, 0), count - 1),
        min(below + 1, count - 1),
        float32(1) - share if 0 <= below < count else float32(0),
        share if below + 1 < count else float32(0),
    )


@inlined
def clip(
    start: float, stop: float, offset: float, slope: float, low: float, high: float
) -> tuple[float, float]:
    """Narrow start … stop to where low < offset + slope·s < high."""
    if abs(slope) < 1e-12:
        return (start, stop) if low < offset < high else (0.0, -1.0)
    one, other = (low - offset) / slope, (high - offset) / slope
    return max(start, min(one, other)), min(stop, max(one, other))
