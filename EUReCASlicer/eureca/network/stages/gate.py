"""The gate that decides, node by node, how much of the FDK features joins the lifted grid."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

from eureca.network.ops.linear import Linear, linear
from eureca.network.ops.pieces import per_position


class _Opening(nn.Conv3d):
    """The sigmoid of a 3×3×3 convolution to one channel, as 27 pointwise taps that are shifted and added.

    The kernel has one more input than it is given. In the published models that input is always zero.
    """

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs + 1, 1, 3, padding=1)

    def forward(self, *grids: Tensor) -> Tensor:
        kernel = self.weight[0, :-1].flatten(1).T.contiguous()
        taps = per_position(lambda *x: linear(torch.cat(x, -1), kernel), *grids, width=self.in_channels)
        nx, ny, nz, _ = taps.shape
        padded = functional.pad(taps.movedim(-1, 0).to(kernel.dtype), (1,) * 6)
        shifts = zip(padded, itertools.product(range(3), repeat=3), strict=True)
        total = torch.stack([tap[i : i + nx, j : j + ny, k : k + nz] for tap, (i, j, k) in shifts]).sum(0)
        assert self.bias is not None
        return torch.sigmoid(total[..., None] + self.bias)


class Gate(nn.Module):
    """It may overwrite the lifted grid."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate = _Opening(2 * width + 1)
        self.proj = Linear(width, width, spatial_axes=3)

    def forward(self, lifted: Tensor, fdk: Tensor, coverage: Tensor) -> Tensor:
        def fuse(x: Tensor, opening: Tensor, features: Tensor) -> Tensor:
            return torch.addcmul(x, opening, self.proj(features))

        opening = self.gate(lifted, fdk, coverage)
        return per_position(fuse, lifted, opening, fdk, width=lifted.shape[-1], overwrite=True)
