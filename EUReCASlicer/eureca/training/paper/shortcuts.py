"""Other routes to the same values, whose gradients are cheaper on a CPU, most of all in narrow layers."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from eureca.network.ops.convolution import VolumeConv
from eureca.network.ops.enlarge import EnlargingConv
from eureca.network.ops.linear import Linear
from eureca.network.ops.norm import EPSILON, NormGelu
from eureca.network.ops.precision import working_dtype
from eureca.training.paper.filters import along

_FOLD = 64
"""Voxels that are laid side by side as one row, so that few channels still fill the CPU's vectors."""


def take_shortcuts(network: nn.Module) -> None:
    """Change how `network` runs on a CPU under autograd, but not its tensors or its function."""
    for module in network.modules():
        if isinstance(module, NormGelu) and module.num_groups == 1:
            _reroute(module, _norm_gelu)
        elif isinstance(module, EnlargingConv):
            _reroute(module, _enlarging_conv)
        elif isinstance(module, Linear) and module.out_features == 1:
            _reroute(module, _dot)


def _reroute(module: nn.Module, shortcut: Callable[..., Tensor]) -> None:
    module.forward = functools.partial(_choose, functools.partial(shortcut, module), module.forward)


def _choose(shortcut: Callable[..., Tensor], usual: Callable[..., Tensor], x: Tensor, **named: Any) -> Tensor:
    is_usual = named or x.device.type != "cpu" or not torch.is_grad_enabled()
    return usual(x, **named) if is_usual else shortcut(x)


def _norm_gelu(norm: NormGelu, volume: Tensor) -> Tensor:
    fold = math.gcd(_FOLD, volume[..., 0].numel())
    rows = volume.reshape(1, -1, 1, fold * volume.shape[-1]).movedim(-1, 1)
    normalised = functional.group_norm(rows, 1, norm.weight.repeat(fold), norm.bias.repeat(fold), EPSILON)
    return functional.gelu(normalised.movedim(1, -1).reshape(volume.shape))


def _enlarging_conv(conv: EnlargingConv, volume: Tensor) -> Tensor:
    volume = volume.to(working_dtype(volume))
    for axis in (2, 1, 0):
        volume = along(volume, _doubling(volume.shape[axis], volume.dtype), axis)
    return VolumeConv.forward(conv, volume)


@functools.lru_cache(64)
def _doubling(length: int, dtype: torch.dtype) -> Tensor:
    return functional.interpolate(torch.eye(length)[None], scale_factor=2, mode="linear")[0].T.to(dtype)


def _dot(layer: Linear, x: Tensor) -> Tensor:
    """A product with one column is slow, so several voxels share one with a block-diagonal matrix."""
    fold = math.gcd(8, x[..., 0].numel())
    blocks = torch.block_diag(*[layer.weight.flatten(1)] * fold)
    y = functional.linear(x.reshape(-1, blocks.shape[1]), blocks).view(*x.shape[:-1], 1)
    return y if layer.bias is None else y + layer.bias
