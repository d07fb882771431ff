"""The decoder: four doublings from the coarse grid to the volume."""

import torch
from torch import Tensor, nn

from eureca.network.config import Architecture
from eureca.network.ops.convolution import SlabConv
from eureca.network.ops.enlarge import EnlargingConv
from eureca.network.ops.linear import Linear
from eureca.network.ops.norm import NormGelu
from eureca.network.ops.pieces import per_position
from eureca.network.ops.precision import full_precision
from eureca.network.ops.tracking import report

DONE_AFTER_LEVEL = (0.1, 0.25, 0.5, 1.0)


class _Join(nn.Module):
    """Convolves a level together with its skip connection, if it has one. It may overwrite the level."""

    def __init__(self, width: int, has_skip: bool, groups: int) -> None:
        super().__init__()
        self.conv = SlabConv(2 * width if has_skip else width, width)
        self.norm = NormGelu(groups, width)

    def forward(self, volume: Tensor, skip: Tensor | None) -> Tensor:
        if skip is not None:
            width = self.conv.in_channels
            volume = per_position(lambda x, y: torch.cat([x, y.to(x.dtype)], -1), volume, skip, width=width)
        return self.norm(self.conv(volume, overwrite=True))


class Decoder(nn.Module):
    """The grids of the three scales → [x, y, z]."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        widths = (*reversed(architecture.scale_widths), *architecture.decoder_widths)
        groups = architecture.norm_groups
        for level in range(1, len(widths)):
            inputs, width = widths[level - 1 : level + 1]
            up = nn.Sequential(nn.Identity(), EnlargingConv(inputs, width), NormGelu(groups, width))
            self.add_module(f"up{level}", up)
            self.add_module(f"conv{level}", _Join(width, level <= 2, groups))
        self.out = Linear(widths[-1], 1, spatial_axes=3)

    def forward(self, fine: Tensor, mid: Tensor, coarse: Tensor) -> Tensor:
        volume = coarse
        for level, skip in enumerate((mid, fine, None, None), 1):
            volume = self.get_submodule(f"up{level}")(volume)
            volume = self.get_submodule(f"conv{level}")(volume, skip)
            report(DONE_AFTER_LEVEL[level - 1])
        with full_precision(volume.device):  # bf16 would round the result to steps of 4 HU
            dtype = self.out.weight.dtype
            return per_position(lambda x: self.out(x.to(dtype)), volume, width=volume.shape[-1])[..., 0]
