"""Bounded memory: stages keep only their inputs, and are computed again, chunk by chunk, for the gradient."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from eureca.network.model import Network
from eureca.network.stages.lifting import Lifting
from eureca.network.stages.view_encoder import FeatureMaps

_SECTOR_TOKENS_PER_NODE = 8
"""A coarse node takes as much memory as this many others."""


def recompute(network: Network, view_chunk: int, node_chunk: int) -> None:
    """Change how `network` runs, but not its tensors or its function. A chunk of 0 changes nothing."""
    if view_chunk:
        _wrap(network.encoder, partial(_by_views, view_chunk))
    if node_chunk:
        _wrap(network.aggr_fine, partial(_by_nodes, node_chunk))
        _wrap(network.aggr_mid, partial(_by_nodes, node_chunk))
        _wrap(network.aggr, partial(_by_nodes, max(node_chunk // _SECTOR_TOKENS_PER_NODE, 1)))
        for stage in (network.fdk_encoder, *network.decoder.children()):
            _wrap(stage, _again)


def _wrap(module: nn.Module, runner: Callable[..., Any]) -> None:
    module.forward = partial(runner, module.forward)


def _again(stage: Callable[..., Any], *inputs: Any) -> Any:
    return checkpoint(stage, *inputs, use_reentrant=False) if torch.is_grad_enabled() else stage(*inputs)


def _by_views(chunk: int, encode: Callable[[Tensor], FeatureMaps], views: Tensor) -> FeatureMaps:
    parts = [_again(encode, part) for part in views.split(chunk)]
    return FeatureMaps(*map(torch.cat, zip(*parts, strict=True)))


def _by_nodes(
    chunk: int, aggregate: Callable[..., Any], maps: Tensor, angles: Tensor, lifting: Lifting
) -> tuple[Tensor, ...]:
    maps, parts = maps.contiguous(), []
    for positions in lifting.positions.split(chunk):
        some = copy.copy(lifting)
        some.positions, some.count, some.shape = positions, len(positions), (len(positions), 1, 1)
        parts.append(_again(aggregate, maps, angles, some))
    return tuple(torch.cat(column).view(*lifting.shape, -1) for column in zip(*parts, strict=True))
