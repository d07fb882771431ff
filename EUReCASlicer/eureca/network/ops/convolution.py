"""Convolutions of channels-last views and volumes."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from eureca.network.ops.pieces import allocate, assemble, cpu_inference, piece_size
from eureca.network.ops.precision import working_dtype
from eureca.network.ops.tracking import report
from eureca.network.ops.winograd import TILE, WinogradConv

WINOGRAD_PLANE = 512  # voxels; with fewer, reading six kernels for every plane costs more than is saved


class ViewConv(nn.Conv2d):
    """A convolution of [view, row, column, channel]."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.movedim(-1, 1)).movedim(1, -1).contiguous()


class VolumeConv(nn.Conv3d):
    """A convolution of [x, y, z, channel]."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input[None].movedim(-1, 1)).movedim(1, -1)[0].contiguous()

    def for_slabs(self, dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
        """The 3×3×3 convolution of a slab of x planes that has a plane of margin on each side."""
        weight = self.weight.to(dtype, memory_format=torch.channels_last_3d)

        def convolve(slab: Tensor) -> Tensor:
            planes = functional.conv3d(slab[None].movedim(-1, 1), weight, self.bias, self.stride, (0, 1, 1))
            return planes[0].movedim(0, -1)

        return convolve


class HalvingConv(VolumeConv):
    """A 3×3×3 convolution with a stride of 2, for even sizes. Without autograd it works through slabs."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, stride=2, padding=1)

    def forward(self, input: Tensor) -> Tensor:
        if torch.is_grad_enabled():
            return super().forward(input)
        convolve = self.for_slabs(working_dtype(input))

        def halve(planes: slice) -> Tensor:
            slab = input[max(2 * planes.start - 1, 0) : 2 * planes.stop]
            return convolve(slab if planes.start else torch.cat([torch.zeros_like(slab[:1]), slab]))

        plane = input[0, ..., 0].numel() * max(2 * self.in_channels, self.out_channels // 4)
        return assemble(halve, len(input) // 2, plane, input.device).contiguous()


class SlabConv(VolumeConv):
    """A 3×3×3 convolution that keeps the size. Without autograd it works through slabs of x planes."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1)

    def forward(self, input: Tensor, overwrite: bool = False) -> Tensor:
        """With `overwrite`, the result may take the place of the input."""
        if torch.is_grad_enabled():
            return super().forward(input)
        dtype = working_dtype(input)
        shape = (*input.shape[:-1], self.out_channels)
        reuse = overwrite and input.shape == shape and input.dtype == dtype
        result = input if reuse else allocate(shape, input.new_empty(0, dtype=dtype))
        convolve, thickness = self._plan(input, dtype)
        before = padding = torch.zeros_like(input[:1])
        for start in range(0, len(input), thickness):
            report()
            stop = start + thickness
            slab = torch.cat([before, input[start : stop + 1], *([padding] if stop >= len(input) else [])])
            before = slab[-2:-1]  # a copy of the plane that the result is about to cover
            result[start:stop] = convolve(slab)
        return result

    def _plan(self, volume: Tensor, dtype: torch.dtype) -> tuple[Callable[[Tensor], Tensor], int]:
        """How to convolve a slab that has a plane of margin on each side, and how many planes to ask for."""
        if (
            cpu_inference(volume)
            and dtype != torch.bfloat16
            and len(volume) % TILE == 0
            and volume[0, ..., 0].numel() >= WINOGRAD_PLANE
        ):
            return WinogradConv(self.weight, self.bias), TILE
        return self.for_slabs(dtype), max(TILE, piece_size(volume.device) // volume[0].numel())
