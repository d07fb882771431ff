"""The FDK encoder: features of the in-frame FDK volume at three scales."""

import torch
from torch import Tensor, nn

from eureca.network.config import Architecture
from eureca.network.ops.convolution import HalvingConv, VolumeConv
from eureca.network.ops.linear import Linear, keeping_weights_packed
from eureca.network.ops.norm import NormGelu, VolumeNorm
from eureca.network.ops.pieces import per_position


class _Block(nn.Module):
    """A 3-D ConvNeXt block with an activation after its norm too. It may overwrite its input."""

    def __init__(self, width: int, groups: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.full((1, width, 1, 1, 1), 1e-6))
        self.dwconv = VolumeConv(width, width, 5, padding=2, groups=width)
        self.norm = NormGelu(groups, width)
        self.pw1, self.pw2 = (
            Linear(width, 4 * width, spatial_axes=3),
            Linear(4 * width, width, spatial_axes=3),
        )

    def forward(self, volume: Tensor) -> Tensor:
        def update(x: Tensor, mixed: Tensor) -> Tensor:
            return torch.addcmul(x, self.pw2(self.pw1(mixed, gelu=True)), self.gamma.flatten())

        mixed = self.norm(self.dwconv(volume))
        with keeping_weights_packed():
            return per_position(update, volume, mixed, width=self.pw1.out_features, overwrite=True)


class _Film(nn.Linear):
    """Scales and shifts each channel by a function of the scan's descriptor. It may overwrite its input."""

    def __init__(self, width: int) -> None:
        super().__init__(3, 2 * width)

    def modulate(self, volume: Tensor, descriptor: Tensor) -> Tensor:
        gain, shift = self(descriptor).to(descriptor.dtype).chunk(2)
        return per_position(
            lambda x: torch.addcmul(shift, x, 1 + gain), volume, width=len(gain), overwrite=True
        )


class FdkEncoder(nn.Module):
    """[x, y, z] → a grid at each scale, fine first."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        groups, stem = architecture.norm_groups, architecture.fdk_stem_width
        fine, mid, coarse = architecture.scale_widths

        def blocks(width: int) -> list[nn.Module]:
            return [_Block(width, groups) for _ in range(architecture.fdk_blocks)]

        self.stem = nn.Sequential(
            HalvingConv(1, stem),
            NormGelu(groups, stem),
            nn.Identity(),
            HalvingConv(stem, stem),
            NormGelu(groups, stem),
        )
        self.stage1 = nn.Sequential(Linear(stem, fine, spatial_axes=3), *blocks(fine))
        self.down1 = nn.Sequential(VolumeNorm(groups, fine), VolumeConv(fine, mid, 2, stride=2))
        self.stage2 = nn.Sequential(*blocks(mid))
        self.down2 = nn.Sequential(VolumeNorm(groups, mid), VolumeConv(mid, coarse, 2, stride=2))
        self.stage3 = nn.Sequential(*blocks(coarse))
        self.film_a, self.film_b, self.film_f = _Film(fine), _Film(mid), _Film(coarse)

    def forward(self, fdk: Tensor, descriptor: Tensor) -> list[Tensor]:
        fine = self.film_a.modulate(self.stage1(self.stem(fdk[..., None])), descriptor)
        mid = self.film_b.modulate(self.stage2(self.down1(fine)), descriptor)
        return [fine, mid, self.film_f.modulate(self.stage3(self.down2(mid)), descriptor)]
