"""How well the views cover each node, and three numbers that describe the whole scan."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from eureca.network.config import COARSE, SCALES, Frame
from eureca.network.ops.enlarge import enlarge
from eureca.network.stages.lifting import Lifting


class Coverage(NamedTuple):
    grids: list[Tensor]  # [x, y, z, 1] in 0…1 at each scale
    descriptor: Tensor  # from the view count, the angular spread and the mean coverage


def angular_spread(angles: Tensor) -> Tensor:
    """0 for views along one line, 1 for views spread evenly. Opposite views count as one direction."""
    doubled = 2 * angles.double().deg2rad()
    return 1 - torch.hypot(doubled.cos().mean(), doubled.sin().mean())


def coverage(angles: Tensor, frame: Frame, dtype: torch.dtype) -> Coverage:
    lifting, spread = Lifting(angles, frame, COARSE), angular_spread(angles)
    views = lifting.sees(*lifting.coordinates(slice(None))).sum(1, dtype=torch.float64)
    coarse = 1 - torch.exp(-views.view(*lifting.shape, 1) * (0.1 + spread) / 10)
    descriptor = torch.stack([spread.new_tensor(math.log(len(angles)) / 5), spread, coarse.mean()])
    grids = [enlarge(coarse, COARSE.voxel_stride // scale.voxel_stride).to(dtype) for scale in SCALES]
    return Coverage(grids, descriptor.to(dtype))
