"""The view encoder: a ConvNeXt V2 that turns each view, alone, into feature maps at three scales."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from eureca.network.config import SCALES, Architecture
from eureca.network.ops.convolution import ViewConv
from eureca.network.ops.linear import Linear
from eureca.network.ops.pieces import pieces

EPSILON = 1e-6
DEVIATION_FLOOR = 1e-5


class FeatureMaps(NamedTuple):
    """[view, row, column, channel] at each scale."""

    fine: Tensor
    mid: Tensor
    coarse: Tensor


class _ResponseNorm(nn.Module):
    """Global response normalisation: strengthens the channels that are active in this view.

    Without autograd it overwrites its input.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(width))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor) -> Tensor:
        bands = pieces(x.shape[1], x[:, 0].numel(), x.device)
        energies = torch.stack([x[:, rows].square().sum((1, 2), keepdim=True) for rows in bands])
        energy = energies.sum(0, dtype=self.weight.dtype)
        # The smallest normal number keeps the root differentiable for a channel that is zero throughout.
        response = energy.clamp(min=torch.finfo(energy.dtype).tiny).sqrt()
        gain = 1 + self.weight * response / (response.mean(-1, keepdim=True) + EPSILON)
        out = None if torch.is_grad_enabled() else x
        return torch.addcmul(self.bias.to(x.dtype), x, gain.to(x.dtype), out=out)


class _Mlp(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.fc1 = Linear(width, 4 * width, spatial_axes=2)
        self.grn = _ResponseNorm(4 * width)
        self.fc2 = Linear(4 * width, width, spatial_axes=2)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc2(self.grn(self.fc1(x, gelu=True)))


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv_dw = ViewConv(width, width, 7, padding=3, groups=width)
        self.norm = nn.LayerNorm(width, EPSILON)
        self.mlp = _Mlp(width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.mlp(self.norm(self.conv_dw(x)))


class _Stage(nn.Module):
    def __init__(self, inputs: int | None, width: int, depth: int) -> None:
        super().__init__()
        self.downsample = nn.Sequential()
        if inputs is not None:
            self.downsample.append(nn.LayerNorm(inputs, EPSILON)).append(ViewConv(inputs, width, 2, stride=2))
        self.blocks = nn.Sequential(*(_Block(width) for _ in range(depth)))

    def forward(self, x: Tensor) -> Tensor:
        return self.blocks(self.downsample(x))


class _Backbone(nn.Module):
    def __init__(self, widths: tuple[int, ...], depths: tuple[int, ...]) -> None:
        super().__init__()
        self.stem_0 = ViewConv(1, widths[0], 4, stride=4)
        self.stem_1 = nn.LayerNorm(widths[0], EPSILON)
        self.stages_0, self.stages_1, self.stages_2, self.stages_3 = map(
            _Stage, (None, *widths), widths, depths
        )

    def forward(self, x: Tensor) -> FeatureMaps:
        fine = self.stages_1(self.stages_0(self.stem_1(self.stem_0(x))))
        mid = self.stages_2(fine)
        return FeatureMaps(fine, mid, self.stages_3(mid))


def standardise(views: Tensor) -> Tensor:
    """Give each view a mean of 0 and an unbiased standard deviation of 1, unless it is nearly blank."""
    deviation, mean = torch.std_mean(views, (1, 2), keepdim=True)
    return (views - mean) / deviation.clamp(min=DEVIATION_FLOOR)


class ViewEncoder(nn.Module):
    """[view, row, column] → feature maps."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.backbone = _Backbone(architecture.backbone_widths, architecture.backbone_depths)
        widths = zip(SCALES, architecture.backbone_widths[1:], architecture.scale_widths, strict=True)
        for scale, inputs, width in widths:
            self.add_module(f"proj_{scale.name}", Linear(inputs, width, spatial_axes=2))
            self.add_module(f"norm_{scale.name}", nn.GroupNorm(architecture.norm_groups, width))

    def forward(self, views: Tensor) -> FeatureMaps:
        maps = []
        for scale, x in zip(SCALES, self.backbone(standardise(views)[..., None]), strict=True):
            projected = self.get_submodule(f"proj_{scale.name}")(x).to(views.dtype)
            maps.append(self.get_submodule(f"norm_{scale.name}")(projected.movedim(-1, 1)).movedim(1, -1))
        return FeatureMaps(*maps)
