"""The iterative solver's voxel update on the CPU. `Backend.descend` describes it.

Arrays are flat views of [x, y, z] volumes whose lines are multiples of `WIDTH` long.
"""

from typing import Any

import numpy as np

from eureca.jit import inlined, kernel
from eureca.projector import simd
from eureca.projector.simd import WIDTH

Shape = tuple[int, int, int]


@inlined
def _in_plane(values: np.ndarray, shape: Shape, x: int, y: int, z: int) -> Any:
    """A register of voxels, then its neighbours at −y, +y, −z and +z. Faces repeat."""
    _, ny, nz = shape
    line = (x * ny + y) * nz
    centre = simd.load(values, line + z)
    return (
        centre,
        simd.load(values, line + z - nz * (y > 0)),
        simd.load(values, line + z + nz * (y < ny - 1)),
        simd.before(centre, _at(values, line + max(z - 1, 0))),
        simd.after(centre, _at(values, line + min(z + WIDTH, nz - 1))),
    )


@inlined
def _at(values: np.ndarray, index: int) -> float:
    """Unsigned, so that numba does not look for a negative index."""
    return values[np.uint64(index)]


@inlined
def _differences(point: np.ndarray, shape: Shape, x: int, y: int, z: int) -> Any:
    """A register of voxels, then how far above it its six neighbours are."""
    nx, ny, nz = shape
    at = (x * ny + y) * nz + z
    a, b = simd.load(point, at - ny * nz * (x > 0)), simd.load(point, at + ny * nz * (x < nx - 1))
    here, c, d, e, f = _in_plane(point, shape, x, y, z)
    return here, a - here, b - here, c - here, d - here, e - here, f - here


@inlined
def _stiffness(point: np.ndarray, shape: Shape, penalty: Any, x: int, y: int, z: int) -> Any:
    wx, wy, wz, flat, edge, strength = penalty
    _, a, b, c, d, e, f = _differences(point, shape, x, y, z)
    square = (a * a + b * b) * wx + (c * c + d * d) * wy + (e * e + f * f) * wz
    steepness = simd.sqrt(square + flat * flat)
    return strength * edge / (steepness * (steepness + edge))


@kernel
def descend(
    point: np.ndarray, shape: Shape, penalty: Any, curvature: np.ndarray, floor: np.ndarray,
    momentum: float, gradient: np.ndarray, estimate: np.ndarray, start: int, stop: int,
) -> None:  # fmt: skip
    """One pass through memory: the penalty's stiffness is found a plane ahead, and kept for three.

    The penalty's weights come halved.
    """
    nx, ny, nz = shape
    per_voxel = int(len(floor) == len(point))  # or one register for all
    wx, wy, wz = penalty[:3]
    buffer = np.empty(3 * ny * nz + WIDTH, np.float32)
    planes = buffer[-(buffer.ctypes.data // 4) % WIDTH :]
    for x in range(start - 2, stop):
        following = min(max(x + 1, 0), nx - 1)
        for y in range(ny):
            behind, ahead = ((x - 1) % 3 * ny + y) * nz, ((x + 1) % 3 * ny + y) * nz
            for z in range(0, nz, WIDTH):
                simd.store(planes, ahead + z, _stiffness(point, shape, penalty, following, y, z))
            for z in range(0, nz if x >= start else 0, WIDTH):
                at = (x * ny + y) * nz + z
                ka, kb = simd.load(planes, behind + z), simd.load(planes, ahead + z)
                here, a, b, c, d, e, f = _differences(point, shape, x, y, z)
                own, kc, kd, ke, kf = _in_plane(planes, shape, x % 3, y, z)
                ka, kb, kc, kd, ke, kf = ka + own, kb + own, kc + own, kd + own, ke + own, kf + own
                bonds = (ka + kb) * wx + (kc + kd) * wy + (ke + kf) * wz
                pull = (ka * a + kb * b) * wx + (kc * c + kd * d) * wy + (ke * e + kf * f) * wz
                moved = here + (pull - simd.load(gradient, at)) / (simd.load(curvature, at) + bonds)
                moved = simd.maximum(moved, simd.load(floor, at * per_voxel))
                simd.store(gradient, at, moved + (moved - simd.load(estimate, at)) * momentum)
                simd.store(estimate, at, moved)
