"""The innermost projection loops on the CPU.

Volumes are [x, y, z] and panels [view, column, row] with rows rising along +z, so both are bundles of
lines along the rotation axis. All rays of an upright panel column share one vertical plane. Each
kernel therefore blends two whole lines and then rescales the blend along z, a register at a time.
Line lengths are multiples of `WIDTH`. `Projector` documents the `rays` and `views` tables.
"""

import math
from typing import Any

import numpy as np
from numba import float32

from eureca.jit import inlined, kernel
from eureca.projector import simd
from eureca.projector.simd import WIDTH

_MAX_STEP = (2 * WIDTH - 2.01) / (WIDTH - 1)
"""Up to this distance between lanes, their samples all lie in the window of `simd.pick`."""
_BATCH = 16
"""Lines are blended this many ahead of their use, as a load just after overlapping stores stalls."""
_TILE = 16


@inlined
def _interpolate(lines: np.ndarray, start: int, first: float, step: float, last: float) -> Any:
    """The line at `start`, sampled at first + lane·step, clamped to 0 … last."""
    base = int(min(max(first, float32(0)), last))
    position = simd.minimum(simd.maximum(simd.ramp() * step + first, 0.0), last) - float32(base)
    index = simd.floor(position)
    if step <= _MAX_STEP:
        low, high = simd.pick(lines, start + base, index), simd.pick(lines, start + base, index + 1.0)
    else:
        low, high = simd.gather(lines, start + base, index), simd.gather(lines, start + base + 1, index)
    return low + (position - index) * (high - low)


@inlined
def _neighbours(position: float, count: int) -> tuple[int, int, float, float]:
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


@kernel
def _plan_column(ray: np.ndarray, column: int, spacing: np.ndarray, shape: tuple[int, int, int]) -> Any:
    """How the plane of one panel column crosses the slabs of its dominant axis.

    At slab s the plane is at index cross + s·slope of the other axis, and row r is at
    z = ray[2] + (t + s·dt)·(rise + r·ray[11]). `flat` is the squared horizontal length of the rays.
    """
    dx, dy = ray[3] + column * ray[6] - ray[0], ray[4] + column * ray[7] - ray[1]
    axis = 0 if abs(dx * spacing[0]) >= abs(dy * spacing[1]) else 1
    dt = 1 / (dx if axis == 0 else dy)
    t, slope = -ray[axis] * dt, (dy if axis == 0 else dx) * dt
    cross = ray[1 - axis] - ray[axis] * slope
    start, stop = clip(0.0, shape[axis] - 1.0, cross, slope, -1.0, float(shape[1 - axis]))
    start, stop = clip(start, stop, t, dt, 0.01, 100.0)
    first, last = (math.ceil(start), math.floor(stop)) if start <= stop else (0, -1)
    flat = (dx * spacing[0]) ** 2 + (dy * spacing[1]) ** 2
    return axis, first, last + 1, cross, slope, t, dt, ray[5] - ray[2], flat


@inlined
def _lead(ray: np.ndarray, axis: int) -> float:
    """Where, from this column's plane, the voxel lines lie that the next columns will need first."""
    return 2.0 if ray[7 - axis] > 0 else -1.0


@inlined
def _step_length(row: int, rise: float, row_rise: float, dz: float, flat: float, dt: float) -> Any:
    """Millimetres from slab to slab along the rays of one register of rows."""
    height = (simd.ramp() * row_rise + (rise + row * row_rise)) * dz
    return simd.sqrt(height * height + flat) * abs(dt)


@kernel
def forward(
    volume: np.ndarray, rays: np.ndarray, spacing: np.ndarray, panels: np.ndarray, start: int, stop: int
) -> None:
    """Joseph's projection into the panel columns start … stop, counted through all views."""
    _, columns, rows = panels.shape
    nx, ny, nz = volume.shape
    pitch = nz + 4 * WIDTH  # one register of zeros before each blended line, and three after
    lines = np.zeros((_BATCH + 1) * pitch, np.float32)
    origin = -(lines.ctypes.data // 4) % WIDTH + WIDTH
    for line in range(start, stop):
        ray, out = rays[line // columns], line * rows
        axis, first, last, cross, slope, t, dt, rise, flat = _plan_column(
            ray, line % columns, spacing, volume.shape
        )
        slab_stride, cross_stride, width = (ny * nz, nz, ny) if axis == 0 else (nz, ny * nz, nx)
        source_z, row_rise, lead = ray[2], ray[11], _lead(ray, axis)
        for row in range(0, rows, WIDTH):
            simd.store(panels, out + row, simd.fill(0.0))
        for batch in range(first, last, _BATCH):
            count = min(_BATCH, last - batch)
            for n in range(count):
                below, above, low, high = _neighbours(cross + (batch + n) * slope, width)
                a = (batch + n) * slab_stride + below * cross_stride
                b = a + (above - below) * cross_stride
                for z in range(0, nz, WIDTH):
                    simd.store(
                        lines,
                        origin + n * pitch + z,
                        simd.load(volume, a + z) * low + simd.load(volume, b + z) * high,
                    )
            for n in range(count):
                depth = t + (batch + n) * dt
                z0, step = float32(source_z + depth * rise + 1), float32(depth * row_rise)
                lowest = max(int(-z0 / step), 0) // WIDTH * WIDTH
                ahead = (batch + n) * slab_stride + int(cross + (batch + n) * slope + lead) * cross_stride
                for z in range(0, nz, WIDTH):
                    simd.prefetch(volume, ahead + z)
                for row in range(lowest, min(int((nz + 1 - z0) / step) + 1, rows), WIDTH):
                    sample = _interpolate(
                        lines, origin + n * pitch - 1, z0 + float32(row) * step, step, float32(nz + 1)
                    )
                    simd.store(panels, out + row, simd.load(panels, out + row) + sample)
        for row in range(0, rows, WIDTH):
            simd.store(
                panels,
                out + row,
                simd.load(panels, out + row) * _step_length(row, rise, row_rise, spacing[2], flat, dt),
            )


@kernel
def adjoint(
    panels: np.ndarray,
    rays: np.ndarray,
    spacing: np.ndarray,
    volume: np.ndarray,
    along: int,
    start: int,
    stop: int,
) -> None:
    """Add the transpose of `forward` to slabs start … stop, for the columns dominated by axis `along`."""
    views, columns, rows = panels.shape
    nx, ny, nz = volume.shape
    slab_stride, cross_stride, width = (ny * nz, nz, ny) if along == 0 else (nz, ny * nz, nx)
    weighted = np.zeros(2 * rows + 3 * WIDTH, np.float32)
    for line in range(views * columns):
        ray = rays[line // columns]
        axis, first, last, cross, slope, t, dt, rise, flat = _plan_column(
            ray, line % columns, spacing, volume.shape
        )
        first, last = max(first, start), min(last, stop)
        if axis != along or first >= last:
            continue
        source_z, row_rise, lead = ray[2], ray[11], _lead(ray, axis)
        for row in range(0, rows, WIDTH):
            length = _step_length(row, rise, row_rise, spacing[2], flat, dt)
            simd.store(weighted, row, simd.load(panels, line * rows + row) * length)
        for slab in range(first, last):
            below, above, low, high = _neighbours(cross + slab * slope, width)
            a = slab * slab_stride + below * cross_stride
            b = a + (above - below) * cross_stride
            depth = t + slab * dt
            z0, step = float32(source_z + depth * rise), float32(depth * row_rise)
            ahead = slab * slab_stride + int(cross + slab * slope + lead) * cross_stride
            per_voxel = float32(1) / step
            taps = min(math.ceil(float32(2) * per_voxel), rows)
            for z in range(max(int(z0), 0) // WIDTH * WIDTH, min(int(z0 + rows * step) + 2, nz), WIDTH):
                simd.prefetch(volume, ahead + z)
                # Each voxel collects the rows that pass within one voxel of it, from the lowest up.
                begin = (float32(z - 1) - z0) * per_voxel + float32(1)
                base = int(min(max(begin, float32(0)), float32(rows)))
                lowest = simd.floor(
                    simd.minimum(simd.maximum(simd.ramp() * per_voxel + begin, 0.0), float32(rows))
                )
                distance = lowest * step + (z0 - float32(z)) - simd.ramp()
                index, total = lowest - float32(base), simd.fill(0.0)
                for tap in range(base, base + taps):
                    value = (
                        simd.pick(weighted, tap, index)
                        if per_voxel <= _MAX_STEP
                        else simd.gather(weighted, tap, index)
                    )
                    total = total + value * simd.maximum(1.0 - simd.absolute(distance), 0.0)
                    distance = distance + step
                simd.store(volume, a + z, simd.load(volume, a + z) + total * low)
                simd.store(volume, b + z, simd.load(volume, b + z) + total * high)


@kernel
def backproject(
    panels: np.ndarray, views: np.ndarray, inside: np.ndarray, volume: np.ndarray, start: int, stop: int
) -> None:
    """Add Σ magnification² · panel to the voxel lines with x in start … stop where `inside` [x, y] holds."""
    count, columns, rows = panels.shape
    _, ny, nz = volume.shape
    pitch = rows + 3 * WIDTH
    lines = np.zeros((count + 1) * pitch, np.float32)
    origin = -(lines.ctypes.data // 4) % WIDTH
    first_row, row_step = np.empty(count, np.float32), np.empty(count, np.float32)
    for tile in range(0, ny, _TILE):
        for x in range(start, stop):
            for y in range(tile, min(tile + _TILE, ny)):
                if not inside[x, y]:
                    continue
                seen = 0
                for n in range(count):
                    depth = views[n, 0] * x + views[n, 1] * y + views[n, 2]
                    zoom = 1 / depth
                    column = (views[n, 3] * x + views[n, 4] * y + views[n, 5]) * zoom
                    if depth < 0.01 or not -1 < column < columns:
                        continue
                    below, above, low, high = _neighbours(column, columns)
                    a, b = (n * columns + below) * rows, (n * columns + above) * rows
                    low, high = low * float32(zoom * zoom), high * float32(zoom * zoom)
                    for row in range(0, rows, WIDTH):
                        blend = simd.load(panels, a + row) * low + simd.load(panels, b + row) * high
                        simd.store(lines, origin + seen * pitch + row, blend)
                    first_row[seen], row_step[seen] = views[n, 6] + views[n, 7] * zoom, views[n, 8] * zoom
                    seen += 1
                for z in range(0, nz, WIDTH):
                    total = simd.load(volume, (x * ny + y) * nz + z)
                    for n in range(seen):
                        first = first_row[n] + float32(z) * row_step[n]
                        total = total + _interpolate(
                            lines, origin + n * pitch, first, row_step[n], float32(rows - 1)
                        )
                    simd.store(volume, (x * ny + y) * nz + z, total)
