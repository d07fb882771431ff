"""Joseph's projection on the CPU for any pose of the volume and any turn of the panel.

A register holds the rays of neighbouring rows. They cross the slabs of one axis a, that of their middle
ray, and are interpolated along the other two, b and c.
"""

import math
from typing import Any

import numpy as np
from numba import float32

from eureca.jit import inlined, kernel
from eureca.projector import simd
from eureca.projector.cpu_kernels import clip
from eureca.projector.simd import WIDTH


def bordered(volume: np.ndarray) -> np.ndarray:
    """With a voxel of zeros all round, and room after each line for the window of `simd.pick`."""
    return np.pad(np.ascontiguousarray(volume, np.float32), ((1, 1), (1, 1), (1, 1 + 2 * WIDTH)))


@inlined
def _from_three_lines(volume: np.ndarray, start: int, stride: int, across: Any, along: Any) -> Any:
    """Bilinear samples at 0 ≤ across ≤ 2 lines and 0 ≤ along < 2·WIDTH − 1 voxels from `start`."""
    index, total = simd.floor(along), simd.fill(0.0)
    for line in range(3):
        low, high = (
            simd.pick(volume, start + line * stride, index),
            simd.pick(volume, start + line * stride, index + 1.0),
        )
        weight = simd.maximum(1.0 - simd.absolute(across - float32(line)), 0.0)
        total = total + weight * (low + (along - index) * (high - low))
    return total


@inlined
def _from_anywhere(
    volume: np.ndarray, start: int, strides: tuple[int, int], at: tuple[Any, Any], tops: tuple[float, float]
) -> Any:
    j, k = simd.minimum(simd.floor(at[0]), tops[0] - 1), simd.minimum(simd.floor(at[1]), tops[1] - 1)
    index = simd.offsets(j, strides[0], k, strides[1])
    near, far = simd.gather(volume, start, index), simd.gather(volume, start + strides[0], index)
    near = near + (at[1] - k) * (simd.gather(volume, start + strides[1], index) - near)
    far = far + (at[1] - k) * (simd.gather(volume, start + strides[0] + strides[1], index) - far)
    return near + (at[0] - j) * (far - near)


@kernel
def forward(
    volume: np.ndarray, rays: np.ndarray, spacing: np.ndarray, panels: np.ndarray, start: int, stop: int
) -> None:
    """As `cpu_kernels.forward`, of a `bordered` volume."""
    _, columns, rows = panels.shape
    shape = (volume.shape[0], volume.shape[1], volume.shape[2] - 2 * WIDTH)
    strides = (volume.shape[1] * volume.shape[2], volume.shape[2], 1)
    source, aim, fan = np.empty(3), np.empty(3), np.empty(3)
    for line in range(start, stop):
        ray = rays[line // columns]
        for row in range(0, rows, WIDTH):
            a, longest = 0, 0.0
            for axis in range(3):
                source[axis], fan[axis] = ray[axis] + 1, ray[9 + axis]
                aim[axis] = ray[3 + axis] + line % columns * ray[6 + axis] + row * fan[axis] - ray[axis]
                extent = abs(aim[axis] + fan[axis] * (WIDTH - 1) / 2) * spacing[axis]
                if extent > longest:
                    a, longest = axis, extent
            b, c = (1, 2) if a == 0 else (0, 2) if a == 1 else (0, 1)
            # The outer two rays bound the others. These are their least slopes along b and c, and the ranges.
            low_b, range_b = _slopes(aim, fan, a, b)
            low_c, range_c = _slopes(aim, fan, a, c)
            sa, sb, sc, farthest = (
                source[a],
                source[b],
                source[c],
                max(abs(source[a]), abs(shape[a] - source[a])),
            )
            top_b, top_c, step_a, step_b, step_c = (
                shape[b] - 1.0,
                shape[c] - 1.0,
                strides[a],
                strides[b],
                strides[c],
            )
            first, last = clip(1.0, shape[a] - 2.0, -sa / aim[a], 1 / aim[a], 0.01, 100.0)
            first, last = clip(
                first, last, sb - sa * low_b, low_b, -range_b * farthest, top_b + range_b * farthest
            )
            first, last = clip(
                first, last, sc - sa * low_c, low_c, -range_c * farthest, top_c + range_c * farthest
            )
            # A slightly turned patient keeps the rays within three lines along z, which need no gather.
            is_narrow = c == 2 and range_b * farthest < 0.99 and range_c * farthest < 2 * WIDTH - 2.1
            da, db, dc = (
                simd.ramp() * fan[a] + aim[a],
                simd.ramp() * fan[b] + aim[b],
                simd.ramp() * fan[c] + aim[c],
            )
            slope_b, slope_c, total = db / da, dc / da, simd.fill(0.0)
            for slab in range(math.ceil(first), math.floor(last) + 1 if first <= last else 0):
                run = slab - sa
                at_b = simd.minimum(simd.maximum(slope_b * run + sb, 0.0), top_b)
                at_c = simd.minimum(simd.maximum(slope_c * run + sc, 0.0), top_c)
                if is_narrow:
                    j = int(min(max(sb + low_b * run + min(range_b * run, 0.0) - 0.005, 0.0), top_b - 2))
                    k = int(min(max(sc + low_c * run + min(range_c * run, 0.0) - 0.005, 0.0), top_c))
                    total = total + _from_three_lines(
                        volume, slab * step_a + j * step_b + k, step_b, at_b - float32(j), at_c - float32(k)
                    )
                else:
                    total = total + _from_anywhere(
                        volume, slab * step_a, (step_b, step_c), (at_b, at_c), (top_b, top_c)
                    )
            ma, mb, mc = da * spacing[a], db * spacing[b], dc * spacing[c]
            simd.store(
                panels, line * rows + row, total * simd.sqrt(ma * ma + mb * mb + mc * mc) / simd.absolute(da)
            )


@inlined
def _slopes(aim: np.ndarray, fan: np.ndarray, a: int, axis: int) -> tuple[float, float]:
    one, other = aim[axis] / aim[a], (aim[axis] + fan[axis] * (WIDTH - 1)) / (aim[a] + fan[a] * (WIDTH - 1))
    return min(one, other), abs(other - one)
