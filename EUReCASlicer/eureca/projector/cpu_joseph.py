"""Joseph's projection and its transpose on the CPU, for upright panels.

Volumes are [x, y, z] and panels [view, column, row] with rows rising along +z, so both are bundles of
lines along the rotation axis. All rays of a panel column share one vertical plane. Each kernel therefore
blends two whole lines, and rescales the blend along z, a register at a time. A batch of slabs meets all
columns before the next one does, and so stays in the cache.
Line lengths are multiples of `WIDTH`. `Projector` documents the `rays` table.
"""

import math
from typing import Any

import numpy as np
from numba import float32

from eureca.jit import inlined, kernel
from eureca.projector import simd
from eureca.projector.cpu_columns import crossing, planned, step_length
from eureca.projector.simd import WIDTH

_BATCH = 16
_PAD = 4 * WIDTH
"""Zeros before and after a line, so that a window about either end needs no check."""


@kernel
def forward(
    volume: np.ndarray, rays: np.ndarray, spacing: np.ndarray, panels: np.ndarray, start: int, stop: int
) -> None:
    """Project into the panel columns start … stop, counted through all views."""
    _, columns, rows = panels.shape
    nx, ny, nz = volume.shape
    pitch = nz + _PAD
    lines = np.zeros(_BATCH * pitch + _PAD + WIDTH, np.float32)
    origin = -(lines.ctypes.data // 4) % WIDTH + _PAD
    plans = planned(rays, columns, spacing, volume.shape, start, stop)
    for at in range(start * rows, stop * rows, WIDTH):
        simd.store(panels, at, simd.fill(0.0))
    for axis in range(2):
        slab_stride, cross_stride, width = (ny * nz, nz, ny) if axis == 0 else (nz, ny * nz, nx)
        for batch in range(0, volume.shape[axis], _BATCH):
            for line in range(start, stop):
                plan = plans[line - start]
                first, last = max(plan.first, batch), min(plan.last, batch + _BATCH)
                if plan.axis != axis or first >= last:
                    continue
                for slab in range(first, last):
                    a, b, low, high, ahead = crossing(plan, slab, slab_stride, cross_stride, width)
                    for z in range(0, nz, WIDTH):
                        simd.prefetch(volume, ahead + z)
                        blend = simd.load(volume, a + z) * low + simd.load(volume, b + z) * high
                        simd.store(lines, origin + (slab - first) * pitch + z, blend)
                depth = plan.t + first * plan.dt
                for row in range(0, rows, WIDTH):
                    rise = plan.rise + row * plan.row_rise
                    total = _summed(lines, origin, pitch, nz, last - first, plan, depth, rise)
                    simd.store(panels, line * rows + row, simd.load(panels, line * rows + row) + total)
    for line in range(start, stop):
        for row in range(0, rows, WIDTH):
            length = step_length(plans[line - start], row, spacing[2])
            simd.store(panels, line * rows + row, simd.load(panels, line * rows + row) * length)


@inlined
def _summed(
    lines: np.ndarray, origin: int, pitch: int, nz: int, count: int, plan: Any, depth: float, rise: float
) -> Any:
    """The samples of `count` blended lines, for one register of rows."""
    far, top = depth + (count - 1) * plan.dt, rise + (WIDTH - 1) * plan.row_rise
    lowest = plan.source_z + min(depth * rise, far * rise) - 0.01
    highest = plan.source_z + max(depth * top, far * top) + 0.01
    total = simd.fill(0.0)
    if highest < -1 or lowest > nz:
        return total
    base = math.floor(lowest)
    ramp = simd.ramp() * plan.row_rise
    position = ramp * depth + (plan.source_z + depth * rise - base)
    drift = (ramp + rise) * plan.dt
    if highest - base < 2 * WIDTH - 1:  # all samples lie in one window
        for at in range(origin + base, origin + base + count * pitch, pitch):
            index = simd.floor(position)
            low, high = simd.pick(lines, at, index, 0), simd.pick(lines, at, index, 1)
            total = total + (low + (position - index) * (high - low))
            position = position + drift
    elif highest - base < 4 * WIDTH - 1:
        for at in range(origin + base, origin + base + count * pitch, pitch):
            index = simd.floor(position)
            low, high = simd.pick_wide(lines, at, index), simd.pick_wide(lines, at, index + 1.0)
            total = total + (low + (position - index) * (high - low))
            position = position + drift
    else:
        for at in range(origin - 1, origin - 1 + count * pitch, pitch):
            within = simd.minimum(simd.maximum(position + (base + 1.0), 0.0), nz + 1.0)
            index = simd.floor(within)
            low, high = simd.gather(lines, at, index), simd.gather(lines, at + 1, index)
            total = total + (low + (within - index) * (high - low))
            position = position + drift
    return total


@kernel
def adjoint(
    panels: np.ndarray, rays: np.ndarray, spacing: np.ndarray, volume: np.ndarray, axis: int,
    start: int, stop: int,
) -> None:  # fmt: skip
    """Add the transpose of `forward` to slabs start … stop, for the columns that `axis` dominates."""
    views, columns, rows = panels.shape
    nx, ny, nz = volume.shape
    slab_stride, cross_stride, width = (ny * nz, nz, ny) if axis == 0 else (nz, ny * nz, nx)
    weighted = np.zeros(2 * rows + 3 * _PAD, np.float32)
    origin = -(weighted.ctypes.data // 4) % WIDTH + _PAD
    places = math.ceil(nz / WIDTH**2) * WIDTH
    rates, fractions = np.empty(_BATCH, np.float32), np.empty(_BATCH * places, np.float32)
    bases = np.empty(_BATCH * places, np.int32)
    plans = planned(rays, columns, spacing, volume.shape, 0, views * columns)
    for batch in range(start, stop, _BATCH):
        for line in range(len(plans)):
            plan = plans[line]
            first, last = max(plan.first, batch), min(plan.last, batch + _BATCH, stop)
            if plan.axis != axis or first >= last:
                continue
            for row in range(0, rows, WIDTH):
                value = simd.load(panels, line * rows + row) * step_length(plan, row, spacing[2])
                simd.store(weighted, origin + row, value)
            # The windows are placed first, which shortens the chain of steps that each sample waits for.
            for n in range(last - first):
                rates[n] = per_voxel = 1 / ((plan.t + (first + n) * plan.dt) * plan.row_rise)
                bottom = -plan.source_z * per_voxel - plan.rise / plan.row_rise
                for k in range(0, places, WIDTH):
                    place = (simd.ramp() + float32(k)) * (WIDTH * per_voxel) + bottom
                    simd.store_whole(bases, n * places + k, simd.floor(place))
                    simd.store(fractions, n * places + k, place - simd.floor(place))
            for n in range(last - first):
                lines, per_voxel = crossing(plan, first + n, slab_stride, cross_stride, width), rates[n]
                step, reach = float32(1) / per_voxel, int((WIDTH + 1) * per_voxel) + 1
                for k in range(nz // WIDTH):
                    base = bases[np.uint64(n * places + k)]
                    if base < -reach or base > rows + per_voxel:
                        continue
                    position = simd.ramp() * per_voxel + fractions[np.uint64(n * places + k)]
                    if 1 <= per_voxel <= simd.MAX_STEP:
                        values = _four_rows(weighted, origin + base, position, step)
                    else:
                        values = _any_rows(weighted, origin, rows, base, position, step, per_voxel)
                    _share(volume, lines, k * WIDTH, values)


@inlined
def _share(volume: np.ndarray, lines: Any, z: int, values: Any) -> None:
    a, b, low, high, ahead = lines
    simd.prefetch(volume, ahead + z)
    simd.store(volume, a + z, simd.load(volume, a + z) + values * low)
    simd.store(volume, b + z, simd.load(volume, b + z) + values * high)


@inlined
def _four_rows(weighted: np.ndarray, start: int, position: Any, step: float) -> Any:
    """What voxels at these row positions collect, if rows are between a half and one voxel apart."""
    index = simd.floor(position)
    past, rest = (position - index) * step, float32(1) - step
    return (
        simd.pick(weighted, start - 1, index, 1) * (1.0 - past)
        + simd.pick(weighted, start + 1, index, 0) * (past + rest)
    ) + (
        simd.pick(weighted, start - 1, index, 0) * simd.maximum(rest - past, 0.0)
        + simd.pick(weighted, start + 1, index, 1) * simd.maximum(past + (rest - step), 0.0)
    )


@inlined
def _any_rows(
    weighted: np.ndarray, origin: int, rows: int, base: int, position: Any, step: float, per_voxel: float
) -> Any:
    """Each voxel collects the rows that pass within one voxel of it, from the lowest up."""
    start = min(max(base - int(per_voxel), 0), rows)
    position = position + float32(base - start)
    lowest = simd.floor(position - per_voxel) + 1.0
    index = simd.minimum(simd.maximum(lowest, 0.0), float32(rows - start))
    distance, total = (index - position) * step, simd.fill(0.0)
    for tap in range(origin + start, origin + start + min(math.ceil(2 * per_voxel), rows)):
        if per_voxel < 1:
            value = simd.pick(weighted, tap, index, 0)
        elif per_voxel <= 2 * simd.MAX_STEP:
            value = simd.pick_wide(weighted, tap, index)
        else:
            value = simd.gather(weighted, tap, index)
        total = total + value * simd.maximum(1.0 - simd.absolute(distance), 0.0)
        distance = distance + step
    return total
