"""Other patients from one CT, by smooth random deformation."""

from functools import partial

import numpy as np
from scipy import ndimage

from eureca.geometry import Grid
from eureca.jit import inlined, kernel
from eureca.threads import split
from eureca.units import AIR_HU
from eureca.volume import Volume

_KNOT_MM = 12.0
_WAVES = ((60.0, 1.0), (22.0, 0.3))
"""The displacement's parts: the mm over which each is correlated, and its share of the amount."""


def warped(
    ct: Volume, grid: Grid, rng: np.random.Generator, amount_mm: float, straight: bool = False
) -> Volume:
    """The CT on `grid`, in any pose, displaced by about `amount_mm` along each axis.

    The CT's first and last slices stay flat. With `straight`, all slices move alike within their plane,
    so that a couch stays straight.
    """
    stride = np.maximum(np.rint(_KNOT_MM / np.array(grid.spacing)), 1)
    knots = tuple(int(count) for count in (np.array(grid.size) // stride + 2)[::-1])
    shifts = np.zeros((3, *knots), np.float32)
    for length, share in _WAVES:
        sigma = length / _KNOT_MM
        white = rng.standard_normal(shifts.shape, np.float32)
        wave = ndimage.gaussian_filter(white, (0, sigma, sigma, sigma), mode="wrap")
        wave -= wave.mean(axis=(1, 2, 3), keepdims=True)
        shifts += wave * np.float32(share * amount_mm * (4 * np.pi * sigma**2) ** 0.75)
    if straight:
        shifts[:2] = shifts[:2, :1]
    shifts /= np.array(ct.grid.spacing, np.float32)[:, None, None, None]
    to_source = (np.linalg.inv(ct.grid.affine) @ grid.affine)[:3]
    hu = np.empty(grid.shape, np.float32)
    split(len(hu), partial(_sample, np.ascontiguousarray(ct.hu), to_source, shifts, stride, hu))
    return Volume(hu, grid)


@inlined
def _linear(values: np.ndarray, i: float, j: float, k: float) -> float:
    """Faces repeat."""
    nk, nj, ni = values.shape
    i, j, k = min(max(i, 0.0), ni - 1.0), min(max(j, 0.0), nj - 1.0), min(max(k, 0.0), nk - 1.0)
    i0, j0, k0 = int(i), int(j), int(k)
    i1, j1, k1 = min(i0 + 1, ni - 1), min(j0 + 1, nj - 1), min(k0 + 1, nk - 1)
    u, v, w = i - i0, j - j0, k - k0
    a = values[k0, j0, i0] + u * (values[k0, j0, i1] - values[k0, j0, i0])
    b = values[k0, j1, i0] + u * (values[k0, j1, i1] - values[k0, j1, i0])
    c = values[k1, j0, i0] + u * (values[k1, j0, i1] - values[k1, j0, i0])
    d = values[k1, j1, i0] + u * (values[k1, j1, i1] - values[k1, j1, i0])
    return float((a + v * (b - a)) * (1 - w) + (c + v * (d - c)) * w)


@kernel
def _sample(
    ct: np.ndarray, to_source: np.ndarray, shifts: np.ndarray, stride: np.ndarray, result: np.ndarray,
    start: int, stop: int,
) -> None:  # fmt: skip
    nk, nj, ni = ct.shape
    line = np.empty((3, shifts.shape[3]))  # where the knots along one line of the result lie in the CT
    for k in range(start, stop):
        for j in range(result.shape[1]):
            for knot in range(line.shape[1]):
                for axis in range(3):
                    row = to_source[axis]
                    at = row[0] * knot * stride[0] + row[1] * j + row[2] * k + row[3]
                    taper = max(1 - (2 * (at + 0.5) / nk - 1) ** 2, 0.0) if axis == 2 else 1.0
                    line[axis, knot] = at + taper * _linear(shifts[axis], knot, j / stride[1], k / stride[2])
            for i in range(result.shape[2]):
                knot = int(i / stride[0])
                share = i / stride[0] - knot
                x = line[0, knot] + share * (line[0, knot + 1] - line[0, knot])
                y = line[1, knot] + share * (line[1, knot + 1] - line[1, knot])
                z = line[2, knot] + share * (line[2, knot + 1] - line[2, knot])
                inside = -0.5 <= x <= ni - 0.5 and -0.5 <= y <= nj - 0.5 and -0.5 <= z <= nk - 0.5
                result[k, j, i] = _linear(ct, x, y, z) if inside else AIR_HU
