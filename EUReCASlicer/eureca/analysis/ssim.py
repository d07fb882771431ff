"""Structural similarity with a Gaussian window of 11 taps and σ = 1.5, found a row at a time."""

import math

import numpy as np
from numba import float32

from eureca.jit import inlined, kernel
from eureca.threads import for_each

TAPS = 11
WINDOW = np.exp(-0.5 * ((np.arange(TAPS) - TAPS // 2) / 1.5) ** 2)
WINDOW = (WINDOW / WINDOW.sum()).astype(np.float32)
C1, C2 = np.float32(0.01**2), np.float32(0.03**2)
"""For values from 0 to 1."""

_REACH = TAPS // 2


def ssim(first: np.ndarray, second: np.ndarray, region: np.ndarray, limit: float) -> tuple[float, float]:
    """The tri-planar and the 3-D SSIM, over the voxels of `region` where the window fits the array.

    Values are clipped to ±`limit`, which is mapped to 0 … 1. Tri-planar is the mean, over the three axes,
    of the 2-D SSIM of the slices across that axis. Windows that fit nowhere are left out; if none fits,
    the result is NaN.
    """
    arrays = _fixed(first, np.float32), _fixed(second, np.float32), _fixed(region, bool)
    sums = np.zeros((len(first), 4, 2))
    slices = np.flatnonzero(region.any(axis=(1, 2))).tolist()
    for_each(len(slices), lambda n: _slice(*arrays, np.float32(limit), slices[n], sums[slices[n]]))
    *planes, volume = (total / count if count else math.nan for total, count in sums.sum(axis=0).tolist())
    planes = [value for value in planes if not math.isnan(value)]
    return float(np.mean(planes)) if planes else math.nan, volume


def _fixed(values: np.ndarray, dtype: type) -> np.ndarray:
    """Always of one type for numba, which would otherwise compile again for each kind of array."""
    view: np.ndarray = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


@kernel
def _slice(
    first: np.ndarray, second: np.ndarray, region: np.ndarray, limit: float, k: int, sums: np.ndarray
) -> None:
    """For windows along ji, ki, kj and kji about slice k: the sum of the similarities, and their number."""
    nk, nj, ni = first.shape
    deep, blurred = _REACH <= k < nk - _REACH, np.zeros(4 * ni, np.float32)
    # The four moments of the last rows, end to end, blurred along i, along k, and along both.
    rings = np.zeros((3, TAPS, 4 * ni), np.float32)
    by_i, by_k, by_ki = rings[0], rings[1], rings[2]
    for j in range(nj):
        blurred.fill(0)
        _add_moments(first[k, j], second[k, j], limit, float32(1), blurred)
        _along_row(blurred, by_i[j % TAPS])
        if deep:
            by_k[j % TAPS].fill(0)
            for tap in range(TAPS):
                at = k - _REACH + tap
                _add_moments(first[at, j], second[at, j], limit, WINDOW[tap], by_k[j % TAPS])
            _along_row(by_k[j % TAPS], by_ki[j % TAPS])
            _add_similarity(by_ki[j % TAPS], region[k, j], _REACH, sums[1])
        if j >= TAPS - 1:
            for kind, rows, margin in ((0, by_i, _REACH), (2, by_k, 0), (3, by_ki, _REACH)):
                if deep or kind == 0:
                    _across_rows(rows, j + 1, blurred)
                    _add_similarity(blurred, region[k, j - _REACH], margin, sums[kind])


@inlined
def _quarters(moments: np.ndarray) -> tuple[np.ndarray, ...]:
    count = len(moments) // 4
    return moments[:count], moments[count : 2 * count], moments[2 * count : 3 * count], moments[3 * count :]


@kernel
def _add_moments(first: np.ndarray, second: np.ndarray, limit: float, weight: float, out: np.ndarray) -> None:
    half, scale = float32(0.5), float32(0.5) / limit
    one, other, squares, products = _quarters(out)
    for i in range(len(first)):
        a = min(max(first[i], -limit), limit) * scale + half
        b = min(max(second[i], -limit), limit) * scale + half
        one[i] += weight * a
        other[i] += weight * b
        squares[i] += weight * (a * a + b * b)
        products[i] += weight * (a * b)


@kernel
def _along_row(values: np.ndarray, out: np.ndarray) -> None:
    """Where the window does not fit one moment's row, the values are meaningless."""
    for i in range(len(values) - 2 * _REACH):
        total = float32(0)
        for tap in range(TAPS):
            total += WINDOW[tap] * values[i + tap]
        out[i + _REACH] = total


@kernel
def _across_rows(rows: np.ndarray, oldest: int, out: np.ndarray) -> None:
    weights = np.roll(WINDOW, oldest % TAPS)
    for i in range(len(out)):
        total = float32(0)
        for tap in range(TAPS):
            total += weights[tap] * rows[tap, i]
        out[i] = total


@kernel
def _add_similarity(moments: np.ndarray, inside: np.ndarray, margin: int, sums: np.ndarray) -> None:
    one, other, squares, products = _quarters(moments)
    values = np.empty(len(inside), np.float32)
    for i in range(len(inside)):
        square, product = one[i] * one[i] + other[i] * other[i], one[i] * other[i]
        above = (product + product + C1) * (float32(2) * (products[i] - product) + C2)
        values[i] = above / ((square + C1) * (squares[i] - square + C2))
    total, count = 0.0, 0
    for i in range(margin, len(inside) - margin):
        total += values[i] * inside[i]
        count += inside[i]
    sums[0] += total
    sums[1] += count
