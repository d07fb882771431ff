"""A 3-D U-Net on cells of 2×2×2 voxels. Tensors are [batch, x, y, z, channel], which suits CPUs and GPUs."""

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from eureca.network.ops.linear import linear
from eureca.network.ops.precision import full_precision


class UNet(nn.Module):
    """From `images` channels per voxel and `context` channels per cell to `outputs` channels per voxel.

    The sides of its input are multiples of `multiple`. Untrained, it gives 0.
    """

    def __init__(self, images: int, context: int, outputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.multiple = 2 ** len(widths)
        self.stem = Linear(8 * images + context, widths[0])
        self.encoder = nn.ModuleList(_Block(width) for width in widths)
        self.decoder = nn.ModuleList(_Block(width) for width in widths)
        self.down = nn.ModuleList(Linear(8 * fine, coarse) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(Linear(coarse, 8 * fine) for fine, coarse in pairwise(widths))
        self.head = Linear(widths[0], 8 * outputs, gain=0)

    def forward(self, images: Tensor, context: Tensor) -> Tensor:
        x = self.encoder[0](self.stem(torch.cat([_to_cells(images), context], dim=-1)))
        skips = []
        for depth, down in enumerate(self.down, 1):
            skips.append(x)
            x = self.encoder[depth](down(_to_cells(x)))
        for depth in reversed(range(len(self.up))):
            x = _to_voxels(self.up[depth](self.decoder[depth + 1](x))) + skips.pop()
        return _to_voxels(self.head(self.decoder[0](x))).float()


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = _Convolution(27 * width, width, 1.4), _Convolution(27 * width, width, 0.3)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(self.first(x).relu_())


class Linear(nn.Module):
    """All parameters are matrices, as the Muon optimiser needs."""

    def __init__(self, inputs: int, outputs: int, gain: float = 0.8) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, inputs) * gain / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(1, outputs))

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias[0])


class _Convolution(Linear):
    """Over 3×3×3 cells."""

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.weight.view(len(self.weight), 3, 3, 3, -1).movedim(-1, 1)
        # On a grid shorter than the kernel, oneDNN's bf16 gradient holds uninitialised memory (torch 2.13).
        is_short = x.requires_grad and min(x.shape[1:4]) < 3
        with full_precision(x.device) if is_short else nullcontext():
            x = x.float() if is_short else x
            return functional.conv3d(x.movedim(-1, 1), kernel, self.bias[0], padding=1).movedim(1, -1)


def _to_cells(voxels: Tensor) -> Tensor:
    n, x, y, z, channels = voxels.shape
    split = voxels.reshape(n, x // 2, 2, y // 2, 2, z // 2, 2 * channels)
    return split.permute(0, 1, 3, 5, 2, 4, 6).flatten(4)


def _to_voxels(cells: Tensor) -> Tensor:
    n, x, y, z, _ = cells.shape
    split = cells.reshape(n, x, y, z, 2, 2, -1)
    return split.permute(0, 1, 4, 2, 5, 3, 6).reshape(n, 2 * x, 2 * y, 2 * z, -1)
