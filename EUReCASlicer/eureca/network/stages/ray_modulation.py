"""Tells each pixel of the coarse feature maps which ray it lies on."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from eureca.network.config import COARSE, Frame
from eureca.network.ops.linear import Linear
from eureca.network.ops.pieces import assemble


def pixel_rays(angles: Tensor, frame: Frame) -> Tensor:
    """The unit direction and unit moment of each coarse pixel's ray: [view, row, column, 6]."""

    def centres(pixels: int) -> Tensor:
        count = pixels // COARSE.pixel_stride
        index = torch.arange(count, dtype=torch.float64, device=angles.device)
        return (index - (count - 1) / 2) * COARSE.pixel_stride * frame.pixel

    theta = angles.double().deg2rad()[:, None, None]
    cos, sin, u, v = torch.broadcast_tensors(
        theta.cos(), theta.sin(), centres(frame.columns), -centres(frame.rows)[:, None]
    )
    source = frame.source_distance * torch.stack([cos, sin, torch.zeros_like(cos)], -1)
    direction = functional.normalize(torch.stack([-u * sin, u * cos, v], -1) - source, dim=-1)
    moment = functional.normalize(torch.linalg.cross(source, direction), dim=-1, eps=1e-9)
    return torch.cat([direction, moment], -1)


class RayModulation(nn.Module):
    """Normalises each pixel's features, then scales and shifts them by a function of its ray."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.ray_to_mod = nn.Sequential(Linear(6, width), nn.SiLU(), Linear(width, 2 * width))

    def forward(self, maps: Tensor, angles: Tensor, frame: Frame) -> Tensor:
        rays = pixel_rays(angles, frame).to(maps.dtype)

        def modulate(views: slice) -> Tensor:
            gain, shift = self.ray_to_mod(rays[views]).to(maps.dtype).chunk(2, -1)
            return torch.addcmul(shift, functional.layer_norm(maps[views], maps.shape[-1:]), 1 + gain)

        return assemble(modulate, len(maps), 2 * maps[0].numel(), maps.device)
