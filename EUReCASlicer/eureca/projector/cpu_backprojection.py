"""FDK's back-projection on the CPU, in the layouts of cpu_joseph.py. `Projector` documents `views`."""

from typing import Any

import numpy as np
from numba import float32

from eureca.jit import inlined, kernel
from eureca.projector import simd
from eureca.projector.cpu_columns import neighbours
from eureca.projector.simd import WIDTH

_TILE = 16


@inlined
def _interpolate(lines: np.ndarray, start: int, first: float, step: float, last: float) -> Any:
    """The line at `start`, sampled at first + lane·step, clamped to 0 … last."""
    base = int(min(max(first, float32(0)), last))
    position = simd.minimum(simd.maximum(simd.ramp() * step + first, 0.0), last) - float32(base)
    index = simd.floor(position)
    if step <= simd.MAX_STEP:
        low, high = simd.pick(lines, start + base, index, 0), simd.pick(lines, start + base, index, 1)
    else:
        low, high = simd.gather(lines, start + base, index), simd.gather(lines, start + base + 1, index)
    return low + (position - index) * (high - low)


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
                    below, above, low, high = neighbours(column, columns)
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
