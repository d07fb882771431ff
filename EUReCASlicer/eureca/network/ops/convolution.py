"""Convolutions of channels-last views and volumes."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from eureca.network.ops.pieces import allocate, cpu_inference, pieces
from eureca.network.ops.precision import working_dtype


class ViewConv(nn.Conv2d):
    """A convolution of [view, row, column, channel]."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.movedim(-1, 1)).movedim(1, -1).contiguous()


class VolumeConv(nn.Conv3d):
    """A convolution of [x, y, z, channel]."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input[None].movedim(-1, 1)).movedim(1, -1)[0].contiguous()


class SlabConv(VolumeConv):
    """A 3×3×3 convolution that keeps the size. On a CPU it works through slabs of x planes."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1)

    def forward(self, input: Tensor, overwrite: bool = False) -> Tensor:
        """With `overwrite`, the result may take the place of the input."""
        if not cpu_inference(input):
            return super().forward(input)
        dtype = working_dtype(input)
        weight = self.weight.to(dtype, memory_format=torch.channels_last_3d)
        shape = (*input.shape[:-1], self.out_channels)
        reuse = overwrite and input.shape == shape and input.dtype == dtype
        result = input if reuse else allocate(shape, weight)
        before = torch.zeros_like(input[:1])
        for piece in pieces(len(input), input[0].numel() // 2, input.device):
            after = (
                input[piece.stop : piece.stop + 1] if piece.stop < len(input) else torch.zeros_like(before)
            )
            slab = torch.cat([before, input[piece], after])
            before = slab[-2:-1]
            planes = functional.conv3d(slab[None].movedim(-1, 1), weight, self.bias, padding=(0, 1, 1))
            result[piece] = planes[0].movedim(0, -1)
        return result
