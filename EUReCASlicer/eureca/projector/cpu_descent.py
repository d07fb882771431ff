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
def _stencil(values: np.ndarray, shape: Shape, x: int, y: int, z: int) -> Any:
    """A register of voxels, then its neighbours at −x, +x, −y, +y, −z and +z. Faces repeat."""
    nx, ny, nz = shape
    line = (x * ny + y) * nz
    centre = simd.load(values, line + z)
    return (
        centre,
        simd.load(values, line + z - ny * nz * (x > 0)),
        simd.load(values, line + z + ny * nz * (x < nx - 1)),
        simd.load(values, line + z - nz * (y > 0)),
        simd.load(values, line + z + nz * (y < ny - 1)),
        simd.before(centre, values[line + max(z - 1, 0)]),
        simd.after(centre, values[line + min(z + WIDTH, nz - 1)]),
    )


@kernel
def stiffness(
    point: np.ndarray, shape: Shape, penalty: np.ndarray, result: np.ndarray, start: int, stop: int
) -> None:
    wx, wy, wz, flat, edge, strength = penalty
    for x in range(start, stop):
        for y in range(shape[1]):
            for z in range(0, shape[2], WIDTH):
                here, a, b, c, d, e, f = _stencil(point, shape, x, y, z)
                a, b, c, d, e, f = a - here, b - here, c - here, d - here, e - here, f - here
                square = (a * a + b * b) * wx + (c * c + d * d) * wy + (e * e + f * f) * wz
                steepness = simd.sqrt(square * 0.5 + flat * flat)
                simd.store(
                    result,
                    (x * shape[1] + y) * shape[2] + z,
                    strength * edge / (steepness * (steepness + edge)),
                )


@kernel
def descend(
    point: np.ndarray, shape: Shape, penalty: np.ndarray, stiffness: np.ndarray, curvature: np.ndarray,
    floor: np.ndarray, momentum: float, gradient: np.ndarray, estimate: np.ndarray, start: int, stop: int,
) -> None:  # fmt: skip
    per_voxel = int(len(floor) == len(point))  # or one register for all
    wx, wy, wz = penalty[0] / 2, penalty[1] / 2, penalty[2] / 2
    for x in range(start, stop):
        for y in range(shape[1]):
            for z in range(0, shape[2], WIDTH):
                at = (x * shape[1] + y) * shape[2] + z
                here, a, b, c, d, e, f = _stencil(point, shape, x, y, z)
                own, ka, kb, kc, kd, ke, kf = _stencil(stiffness, shape, x, y, z)
                ka, kb, kc = (ka + own) * wx, (kb + own) * wx, (kc + own) * wy
                kd, ke, kf = (kd + own) * wy, (ke + own) * wz, (kf + own) * wz
                bonds = ka + kb + kc + kd + ke + kf
                slope = (
                    simd.load(gradient, at)
                    + here * bonds
                    - (ka * a + kb * b + kc * c + kd * d + ke * e + kf * f)
                )
                moved = here - slope / (simd.load(curvature, at) + bonds)
                moved = simd.maximum(moved, simd.load(floor, at * per_voxel))
                simd.store(gradient, at, moved + (moved - simd.load(estimate, at)) * momentum)
                simd.store(estimate, at, moved)
