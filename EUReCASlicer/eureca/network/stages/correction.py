"""Removes streaks from a learned grid, and merges it with the plain statistics of the samples."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from eureca.network.ops.convolution import SlabConv
from eureca.network.ops.linear import linear
from eureca.network.ops.norm import group_statistics
from eureca.network.ops.pieces import per_position

LEAK = 0.2


class _InstanceNorm(nn.Module):
    """Normalises each channel of a volume, then applies a leaky ReLU. It may overwrite its input."""

    def forward(self, volume: Tensor) -> Tensor:
        width = volume.shape[-1]
        mean, scale = group_statistics(volume, width)
        dtype = torch.promote_types(volume.dtype, torch.float32)
        shift, scale = (-mean * scale).to(dtype), scale.to(dtype)
        return per_position(
            lambda x: functional.leaky_relu(torch.addcmul(shift, x, scale), LEAK).to(x.dtype),
            volume,
            width=2 * width,
            overwrite=True,
        )


class Correction(nn.Module):
    """Subtracts a predicted artefact. It may overwrite its input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.artifact_predictor = nn.Sequential(
            SlabConv(width, width), _InstanceNorm(), nn.Identity(), SlabConv(width, width)
        )

    def forward(self, grid: Tensor) -> Tensor:
        first, norm, _, second = self.artifact_predictor
        artefact = second(norm(first(grid)), overwrite=True)
        return per_position(torch.sub, grid, artefact, width=grid.shape[-1], overwrite=True)


class Merge(nn.Conv3d):
    """Mixes the corrected grid with the mean and the maximum of the samples."""

    def __init__(self, width: int) -> None:
        super().__init__(3 * width, width, 1)

    def forward(self, *grids: Tensor) -> Tensor:
        def mix(*parts: Tensor) -> Tensor:
            return linear(torch.cat(parts, -1), self.weight.flatten(1), self.bias)

        return per_position(mix, *grids, width=self.in_channels)
