"""Group normalisation of a volume.

Torch's own loses three digits on a channels-last volume of millions of voxels. Here the moments of short runs
of voxels are added up in float64.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from eureca.network.ops.pieces import cpu_inference, per_position, pieces

EPSILON = 1e-5


def group_statistics(volume: Tensor, groups: int) -> tuple[Tensor, Tensor]:
    """Per channel, the mean of its group and the inverse of the group's standard deviation, in float64."""
    table = volume.reshape(-1, volume.shape[-1])
    count, channels = table.shape
    sums = table.new_zeros((2, channels), dtype=torch.float64)
    for piece in pieces(count, 2 * channels, table.device):
        values = table[piece].to(torch.promote_types(table.dtype, torch.float32))
        sums = sums + torch.stack([values.sum(0), values.square().sum(0)])
    mean, square = (sums.view(2, groups, -1).mean(2) / count).repeat_interleave(channels // groups, dim=1)
    return mean, ((square - mean**2).clamp(min=0) + EPSILON).rsqrt()


class VolumeNorm(nn.GroupNorm):
    """Group normalisation of [x, y, z, channel]."""

    def scale_and_shift(self, volume: Tensor) -> tuple[Tensor, Tensor]:
        """The scale and shift per channel that normalise this volume."""
        mean, inverse_deviation = group_statistics(volume, self.num_groups)
        scale = inverse_deviation * self.weight
        return scale.to(self.weight.dtype), (self.bias - mean * scale).to(self.weight.dtype)

    def forward(self, input: Tensor) -> Tensor:
        scale, shift = self.scale_and_shift(input)
        return per_position(lambda x: torch.addcmul(shift, x, scale), input, width=2 * len(scale))


class NormGelu(VolumeNorm):
    """Group normalisation followed by GELU. Without autograd it may overwrite its input."""

    def forward(self, input: Tensor) -> Tensor:
        scale, shift = self.scale_and_shift(input)
        if not cpu_inference(input):
            return per_position(
                lambda x: functional.gelu(torch.addcmul(shift, x, scale).to(x.dtype)),
                input,
                width=2 * len(scale),
                overwrite=True,
            )
        # A batch norm with these statistics only scales and shifts, and needs no float32 copy of bf16.
        table, unit = input.reshape(-1, len(scale)), (torch.zeros_like(scale), torch.ones_like(scale))
        for piece in pieces(len(table), 2 * len(scale), table.device):
            scaled = functional.batch_norm(table[piece], *unit, scale, shift, eps=1e-30)
            torch.ops.aten.gelu.out(scaled, out=table[piece])
        return table.view(input.shape)
