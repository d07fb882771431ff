"""The paper's losses on volumes in which 0 is −1000 HU and 1 is +1000 HU. Call them outside autocast."""

import torch
from torch import Tensor
from torch.nn import functional

from eureca.analysis.ssim import C1, C2, WINDOW
from eureca.training.paper.filters import filtered

_TAPS = tuple(WINDOW.tolist())
_DERIVATIVE, _SMOOTHING = (-1.0, 0.0, 1.0), (3.0, 10.0, 3.0)
_POOLINGS = (1, 2, 4)


def triplanar_ssim(first: Tensor, second: Tensor) -> Tensor:
    """The mean over the three axes of the 2-D SSIM of the slices across that axis."""
    moments = _moments(first, second)
    along_0, along_1 = filtered(moments, _TAPS, 1), filtered(moments, _TAPS, 2)
    planes = filtered(along_1, _TAPS, 3), filtered(along_0, _TAPS, 3), filtered(along_0, _TAPS, 2)
    return torch.stack([_similarity(plane) for plane in planes]).mean()


def image_ssim(first: Tensor, second: Tensor) -> Tensor:
    """The mean SSIM of [image, row, column]."""
    return _similarity(filtered(filtered(_moments(first, second), _TAPS, 2), _TAPS, 3))


def _moments(first: Tensor, second: Tensor) -> Tensor:
    return torch.stack([first, second, first * first + second * second, first * second])


def _similarity(local: Tensor) -> Tensor:
    a, b, sum_of_squares, cross = local.unbind()
    squares, product = a * a + b * b, a * b
    above = (2 * product + float(C1)) * (2 * (cross - product) + float(C2))
    return (above / ((squares + float(C1)) * (sum_of_squares - squares + float(C2)))).mean()


def maga(first: Tensor, second: Tensor) -> Tensor:
    """Multi-scale gradient alignment. Pooling and filtering are linear, so they act on the difference."""
    difference, total = (first - second)[None], first.new_zeros(())
    for pooling in _POOLINGS:
        if min(first.shape) // pooling >= len(_DERIVATIVE):
            pooled = functional.avg_pool3d(difference, pooling) if pooling > 1 else difference
            total = total + sum(_scharr(pooled[0], axis).abs().mean() for axis in range(3)) / 3
    return total / len(_POOLINGS)


def _scharr(volume: Tensor, direction: int) -> Tensor:
    for axis in range(3):
        volume = filtered(volume, _DERIVATIVE if axis == direction else _SMOOTHING, axis, padded=True)
    return volume
