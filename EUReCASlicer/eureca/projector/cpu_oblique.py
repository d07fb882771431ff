"""Joseph's projection on the CPU for any pose of the volume and any turn of the panel.

A register holds the rays of neighbouring rows. They cross the slabs of one axis a, that of their middle
ray, and are interpolated along the other two, b and c. Where c is z, they cross each slab within a patch of a
few lines by a register or two. Reading that whole and permuting it is several times faster than a gather.
"""

import math
from typing import Any

import numpy as np
from numba import float32

from eureca.jit import inlined, kernel
from eureca.projector import simd
from eureca.projector.cpu_columns import clip
from eureca.projector.simd import WIDTH

_MOST_CELLS = 8
"""Of a patch, along b. This much room is left beyond the upper borders."""
_COLUMNS = 24
"""This many columns take turns, as they read nearly the same voxels."""


def bordered(volume: np.ndarray) -> np.ndarray:
    """With a voxel of zeros all round, and room for the patches."""
    result = np.zeros(np.add(volume.shape, 2 + _MOST_CELLS), np.float32)
    result[(slice(1, -1 - _MOST_CELLS),) * 3] = volume
    return result


@kernel
def forward(
    volume: np.ndarray, rays: np.ndarray, spacing: np.ndarray, panels: np.ndarray, start: int, stop: int
) -> None:
    """As `cpu_joseph.forward`, of a `bordered` volume."""
    _, columns, rows = panels.shape
    source, aim, fan = np.empty(3), np.empty(3), np.empty(3)
    corners = np.empty((2, max(volume.shape) + WIDTH), np.float32)
    for group in range(start, stop, _COLUMNS):
        for row in range(0, rows, WIDTH):
            for line in range(group, min(group + _COLUMNS, stop)):
                view, column = divmod(line, columns)
                a, longest = 0, 0.0
                for axis in range(3):
                    source[axis], fan[axis] = rays[view, axis] + 1, rays[view, 9 + axis]
                    pixel = rays[view, 3 + axis] + column * rays[view, 6 + axis] + row * fan[axis]
                    aim[axis] = pixel - rays[view, axis]
                    extent = abs(aim[axis] + fan[axis] * (WIDTH - 1) / 2) * spacing[axis]
                    if extent > longest:
                        a, longest = axis, extent
                square = simd.fill(0.0)
                for axis in range(3):
                    length = _directions(aim, fan, axis) * spacing[axis]
                    square = square + length * length
                step = simd.sqrt(square) / simd.absolute(_directions(aim, fan, a))
                simd.store(panels, line * rows + row, step * _sum(volume, source, aim, fan, a, corners))


@inlined
def _sum(
    volume: np.ndarray, source: np.ndarray, aim: np.ndarray, fan: np.ndarray, a: int, corners: np.ndarray
) -> Any:
    """Of the samples in all slabs. `corners` is room for where each slab's patch begins."""
    b, c = (1, 2) if a == 0 else (0, 2) if a == 1 else (0, 1)
    strides = (volume.shape[1] * volume.shape[2], volume.shape[2], 1)
    sa, sb, sc, step_a, step_b, step_c = source[a], source[b], source[c], strides[a], strides[b], strides[c]
    top_a, top_b, top_c = _top(volume, a), _top(volume, b), _top(volume, c)
    farthest = max(abs(sa), abs(top_a - sa))
    low_b, spread_b = _bounds(aim, fan, a, b, farthest)
    low_c, spread_c = _bounds(aim, fan, a, c, farthest)
    first, last = clip(1.0, top_a - 1, -sa / aim[a], 1 / aim[a], 0.01, 100.0)
    first, last = clip(first, last, sb - sa * low_b, low_b, -spread_b, top_b)
    first, last = clip(first, last, sc - sa * low_c, low_c, -spread_c, top_c)
    begin, count = (math.ceil(first), math.floor(last) + 1 - math.ceil(first)) if first <= last else (0, 0)
    slope_b = _directions(aim, fan, b) / _directions(aim, fan, a)
    slope_c = _directions(aim, fan, c) / _directions(aim, fan, a)
    start_b, start_c, total = slope_b * (begin - sa) + sb, slope_c * (begin - sa) + sc, simd.fill(0.0)
    if c != 2 or spread_b > _MOST_CELLS - 2 or spread_c > 2 * WIDTH:
        for n in range(count):
            at_b = _within(slope_b * float32(n) + start_b, top_b)
            at_c = _within(slope_c * float32(n) + start_c, top_c)
            total = total + _from_anywhere(volume, (begin + n) * step_a, (step_b, step_c), at_b, at_c)
        return total

    # The patches are placed first, which shortens the chain of steps that each sample waits for.
    for n in range(0, count, WIDTH):
        run = simd.ramp() + (begin + n - sa)
        simd.store(corners, n, simd.floor(_within(run * low_b + (sb - 0.005), top_b)))
        simd.store(corners, corners.shape[1] + n, simd.floor(_within(run * low_c + (sc - 0.005), top_c)))
    cells, voxels = int(spread_b + 2.01), int(spread_c + 2.01)
    for voxel in range(0, voxels, WIDTH - 1):
        slab, start = simd.fill(0.0), begin * step_a + voxel
        for n in range(count):
            j, k = corners[0, np.uint64(n)], corners[1, np.uint64(n)]
            at_b = _within(slope_b * slab + start_b, top_b) - j
            at_c = _within(slope_c * slab + start_c, top_c) - (simd.fill(k) + float32(voxel))
            sample = _from_patch(volume, start + int(j) * step_b + int(k), step_b, cells, at_b, at_c)
            if voxels >= WIDTH:  # each lane counts in the one pass that holds it
                sample = simd.if_negative(at_c, 0.0, simd.if_negative(at_c - (WIDTH - 1.0), sample, 0.0))
            total, slab, start = total + sample, slab + 1.0, start + step_a
    return total


@inlined
def _from_patch(volume: np.ndarray, start: int, stride: int, cells: int, at_b: Any, at_c: Any) -> Any:
    """Samples within `cells` lines and WIDTH − 1 voxels of `start`."""
    j, k = simd.floor(at_b), simd.floor(at_c)
    index = j * float(WIDTH) + k
    near, far = _from_two_cells(volume, start, stride, index, at_c - k)
    line = 2
    while line < cells:
        later = _from_two_cells(volume, start + line * stride, stride, index, at_c - k)
        past = j - float32(line)
        near, far, line = (
            simd.if_negative(past, near, later[0]),
            simd.if_negative(past, far, later[1]),
            line + 2,
        )
    return _blend(near, far, at_b - j)


@inlined
def _from_two_cells(volume: np.ndarray, start: int, stride: int, index: Any, share: Any) -> tuple[Any, Any]:
    """The lines on either side of each lane, interpolated along z."""
    middle, last, after = start + stride, start + 2 * stride, index + 1.0
    simd.prefetch(volume, start + 2 * WIDTH)  # for the next rows
    simd.prefetch(volume, middle + 2 * WIDTH)
    simd.prefetch(volume, last + 2 * WIDTH)
    return (
        _blend(
            simd.pick_between(volume, start, middle, index),
            simd.pick_between(volume, start, middle, after),
            share,
        ),
        _blend(
            simd.pick_between(volume, middle, last, index),
            simd.pick_between(volume, middle, last, after),
            share,
        ),
    )


@inlined
def _from_anywhere(volume: np.ndarray, start: int, strides: tuple[int, int], at_b: Any, at_c: Any) -> Any:
    j, k, other = simd.floor(at_b), simd.floor(at_c), start + strides[0]
    index = simd.offsets(j, strides[0], k, strides[1])
    near = _blend(simd.gather(volume, start, index), simd.gather(volume, start + strides[1], index), at_c - k)
    far = _blend(simd.gather(volume, other, index), simd.gather(volume, other + strides[1], index), at_c - k)
    return _blend(near, far, at_b - j)


@inlined
def _blend(low: Any, high: Any, share: Any) -> Any:
    return low + share * (high - low)


@inlined
def _within(position: Any, top: float) -> Any:
    return simd.minimum(simd.maximum(position, 0.0), top)


@inlined
def _directions(aim: np.ndarray, fan: np.ndarray, axis: int) -> Any:
    return simd.ramp() * fan[axis] + aim[axis]


@inlined
def _top(volume: np.ndarray, axis: int) -> float:
    """Where the upper border lies."""
    return float(volume.shape[axis] - 1 - _MOST_CELLS)


@inlined
def _bounds(aim: np.ndarray, fan: np.ndarray, a: int, axis: int, farthest: float) -> tuple[float, float]:
    """The slope of the ray that runs lowest along `axis`, and the most that the others lie above it."""
    one, other = aim[axis] / aim[a], (aim[axis] + fan[axis] * (WIDTH - 1)) / (aim[a] + fan[a] * (WIDTH - 1))
    return min(one, other) if aim[a] > 0 else max(one, other), abs(other - one) * farthest
