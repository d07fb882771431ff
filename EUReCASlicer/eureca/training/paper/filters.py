"""Separable filters as products with band matrices, which are fast in both directions on any device."""

import functools
import math

import torch
from torch import Tensor


def filtered(x: Tensor, taps: tuple[float, ...], axis: int, padded: bool = False) -> Tensor:
    """The correlation along an axis: where the taps fit, or everywhere with zeros outside."""
    return along(x, _band(taps, x.shape[axis], padded, x.dtype, x.device), axis)


def along(x: Tensor, matrix: Tensor, axis: int) -> Tensor:
    """The product of a matrix with every line along an axis."""
    axis %= x.ndim
    if axis == x.ndim - 1:
        return x @ matrix.T
    stacked = x.reshape(math.prod(x.shape[:axis]), x.shape[axis], -1)
    product = torch.bmm(matrix.expand(len(stacked), -1, -1), stacked)
    return product.view(*x.shape[:axis], -1, *x.shape[axis + 1 :])


@functools.lru_cache(64)
def _band(
    taps: tuple[float, ...], length: int, padded: bool, dtype: torch.dtype, device: torch.device
) -> Tensor:
    reach, index = len(taps) // 2, torch.arange(length)
    tap = index - index[:, None] + reach
    band = torch.tensor(taps, dtype=dtype)[tap.clamp(0, len(taps) - 1)] * ((tap >= 0) & (tap < len(taps)))
    return (band if padded else band[reach : length - reach]).to(device)
