"""How rough a volume is about each voxel, and what that says of its error.

Errors grow with the logarithm of the local contrast, which a U-Net of rectifiers learns only slowly.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from eureca.network.correction.unet import Linear

_VOXEL_MEASURES, _CELL_MEASURES, _WIDTH = 11, 12, 32
_FLOOR = 0.003
"""Of water. Smaller differences count as none."""
_SLAB = 8
"""Cells along x that are weighed at a time."""


class Texture(nn.Module):
    """A perceptron for each voxel. Volumes are [batch, x, y, z] with even sides. Untrained, it gives 0."""

    def __init__(self, context: int) -> None:
        super().__init__()
        self.voxels, self.cells = Linear(_VOXEL_MEASURES, _WIDTH), Linear(_CELL_MEASURES + context, _WIDTH)
        self.head = Linear(_WIDTH, 1, gain=0)

    def forward(self, estimate: Tensor, plain: Tensor, context: Tensor) -> Tensor:
        fine, coarse = _measures(estimate.clamp(0, 3), plain.clamp(0, 3))
        slabs = []
        for start in range(0, context.shape[1], _SLAB):
            cells = torch.cat([coarse[:, start : start + _SLAB], context[:, start : start + _SLAB]], dim=-1)
            n, x, y, z, _ = cells.shape
            voxels = torch.stack([each[:, 2 * start : 2 * (start + _SLAB)] for each in fine], dim=-1)
            hidden = self.voxels(voxels).view(n, x, 2, y, 2, z, 2, -1)
            hidden += self.cells(cells)[:, :, None, :, None, :, None]
            slabs.append(self.head(hidden.relu_()).view(n, 2 * x, 2 * y, 2 * z))
        return torch.cat(slabs, dim=1).float()


def _measures(estimate: Tensor, plain: Tensor) -> tuple[list[Tensor], Tensor]:
    """Of each voxel, and of each cell's surroundings at three scales."""
    across, down, along = torch.gradient(estimate, dim=(1, 2, 3))
    slope = _level(across.square_().addcmul_(down, down).addcmul_(along, along).sqrt_())
    dissent, detail = plain - estimate, estimate - _smoothed(estimate)
    soft, disputed = functional.softsign(8 * (estimate - 1)) * 2, _level(dissent.abs())
    fine = [
        2 * estimate - 1.5,
        soft,
        (estimate + 0.03).log_(),
        slope,
        _smoothed(slope),
        disputed,
        _smoothed(disputed),
        functional.softsign(20 * dissent) * 2,
        functional.softsign(30 * detail) * 2,
        _level(detail.abs()),
        _smoothed(soft),
    ]
    cells = torch.cat(
        [functional.avg_pool3d(each[:, None], 2) for each in (*fine[:2], slope, disputed)], dim=1
    )
    scales = []
    for repeats in (1, 4, 16):
        for _ in range(repeats):
            cells = _smoothed(cells)
        scales.append(cells)
    return fine, torch.cat(scales, dim=1).movedim(1, -1)


def _level(size: Tensor) -> Tensor:
    return size.add_(_FLOOR).log_().add_(4)


def _smoothed(values: Tensor) -> Tensor:
    """The mean of 3×3×3 over the last axes. Faces repeat."""
    for axis in (-3, -2, -1):
        lines = values.movedim(axis, 0)
        total = lines.clone()
        total[1:] += lines[:-1]
        total[:-1] += lines[1:]
        total[0] += lines[0]
        total[-1] += lines[-1]
        values = total.movedim(0, axis)
    return values / 27
