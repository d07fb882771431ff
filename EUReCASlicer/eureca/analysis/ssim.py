"""Structural similarity with a Gaussian window of 11 taps and σ = 1.5, for values from 0 to 1."""

import math
from functools import partial

import numpy as np

from eureca.jit import kernel
from eureca.threads import split

TAPS = 11
WINDOW = np.exp(-0.5 * ((np.arange(TAPS) - TAPS // 2) / 1.5) ** 2)
WINDOW = (WINDOW / WINDOW.sum()).astype(np.float32)
C1, C2 = np.float32(0.01**2), np.float32(0.03**2)


def ssim(first: np.ndarray, second: np.ndarray, region: np.ndarray) -> tuple[float, float]:
    """The tri-planar and the 3-D SSIM, over the voxels of `region` where the window fits the array.

    Tri-planar is the mean, over the three axes, of the 2-D SSIM of the slices across that axis. Windows
    that fit nowhere are left out; if none fits, the result is NaN.
    """
    moments = np.array([first, second, first * first + second * second, first * second], np.float32)
    along_0, along_1 = _blurred(moments, 0), _blurred(moments, 1)
    del moments
    planes = [_mean(_blurred(along_1, 2), region, (1, 2)), _mean(_blurred(along_0, 2), region, (0, 2))]
    del along_1
    both = _blurred(along_0, 1)
    planes = [value for value in (*planes, _mean(both, region, (0, 1))) if not math.isnan(value)]
    return float(np.mean(planes)) if planes else math.nan, _mean(_blurred(both, 2), region, (0, 1, 2))


def _blurred(moments: np.ndarray, axis: int) -> np.ndarray:
    """Along one axis of the volumes. Where the window does not fit, the values are meaningless."""
    result = np.empty_like(moments)
    stride = math.prod(moments.shape[axis + 2 :])
    split(moments.size, partial(_blur, moments.ravel(), stride, result.ravel()))
    return result


@kernel
def _blur(values: np.ndarray, stride: int, result: np.ndarray, start: int, stop: int) -> None:
    reach = TAPS // 2 * stride
    result[start:stop] = 0
    stop = min(stop, len(values) - reach)
    for block in range(max(start, reach), stop, 2048):
        out = result[block : min(block + 2048, stop)]
        for tap in range(TAPS):
            shifted = values[block - reach + tap * stride :]
            for n in range(len(out)):
                out[n] += WINDOW[tap] * shifted[n]


def _mean(moments: np.ndarray, region: np.ndarray, axes: tuple[int, ...]) -> float:
    fits = tuple(slice(TAPS // 2, -(TAPS // 2)) if axis in axes else slice(None) for axis in range(3))
    inside = np.zeros(region.shape, bool)
    inside[fits] = region[fits]
    count = np.count_nonzero(inside)
    return _total(moments.reshape(4, -1), inside.ravel()) / int(count) if count else math.nan


@kernel
def _total(moments: np.ndarray, inside: np.ndarray) -> float:
    total = 0.0
    for n in range(len(inside)):
        if inside[n]:
            a, b = moments[0, n], moments[1, n]
            squares, product = a * a + b * b, a * b
            total += (
                (2 * product + C1)
                * (2 * (moments[3, n] - product) + C2)
                / ((squares + C1) * (moments[2, n] - squares + C2))
            )
    return total
