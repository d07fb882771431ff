"""Pooling of a node's samples within fixed sectors of source angle, which all three scales share."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from eureca.network.ops.linear import Linear, keeping_weights_packed
from eureca.network.ops.pieces import assemble
from eureca.network.ops.precision import full_precision
from eureca.network.ops.tracking import report
from eureca.network.stages.lifting import Lifting


class SectorViews(NamedTuple):
    """What some nodes know of the views, sorted into sectors."""

    samples: Tensor  # [node, view, channel]
    sector: Tensor  # [view]
    share: Tensor  # [node, view]: the weight of a view within its sector; 0 if it does not see the node
    seen_by: Tensor  # [node, sector]: the views that see the node
    code: Tensor  # [node, sector, 4]: direction, log count, and whether it or its opposite is occupied
    position: Tensor  # [node, 3], in source distances


def sector_of(angles: Tensor, sectors: int) -> Tensor:
    """The sector of each angle. Sectors are fixed to the frame, and the first begins at 0°."""
    return (angles.double() / (360 / sectors)).floor().long() % sectors


def sector_directions(sectors: int, device: torch.device | None = None) -> Tensor:
    """The unit vector towards the source at the centre of each sector: [sector, 3]."""
    centres = [(sector + 0.5) * 2 * math.pi / sectors for sector in range(sectors)]
    return torch.tensor([(math.cos(centre), math.sin(centre), 0.0) for centre in centres], device=device)


def sum_by_sector(values: Tensor, sector: Tensor, sectors: int) -> Tensor:
    """[node, view, …] → [node, sector, …]."""
    return values.new_zeros(len(values), sectors, *values.shape[2:]).index_add(1, sector, values)


def softmax_by_group(scores: Tensor, valid: Tensor, group: Tensor, groups: int) -> Tensor:
    """The softmax of [node, item] over the valid items of each group, and 0 for the others."""
    scores = scores.masked_fill(~valid, torch.finfo(scores.dtype).min)
    top = scores.new_zeros(len(scores), groups)
    top = top.scatter_reduce(1, group.expand_as(scores), scores.detach(), "amax", include_self=False)
    weights = (scores - top[:, group]).exp()
    return valid * weights / sum_by_sector(weights, group, groups)[:, group]


class SectorAggregator(nn.Module):
    """Turns feature maps into three vectors per node. Subclasses say how the sectors are combined."""

    def __init__(self, width: int, sectors: int) -> None:
        super().__init__()
        self.sectors = sectors
        self.score_view = Linear(width, 1, bias=False)
        self.geom_proj = Linear(4, width)
        self.fc = nn.Sequential(Linear(width, width), nn.LayerNorm(width), nn.ReLU())

    def pool(self, views: SectorViews) -> Tensor:
        """One vector per node."""
        raise NotImplementedError

    def vectors_per_node(self, views: int) -> int:
        """Sets the size of a piece. Pooling takes many short steps, so its pieces may be large."""
        return -(-views // 2)

    def sort_into_sectors(self, maps: Tensor, sector: Tensor, lifting: Lifting, nodes: slice) -> SectorViews:
        row, column = lifting.coordinates(nodes)
        samples, seen = lifting.sample(maps, row, column), lifting.sees(row, column)
        with full_precision(maps.device):
            share = softmax_by_group(self.score_view(samples)[..., 0], seen, sector, self.sectors)
        count = sum_by_sector(seen.to(maps.dtype), sector, self.sectors)
        paired = (count + count.roll(self.sectors // 2, 1)).clamp(max=1)
        cos, sin, _ = sector_directions(self.sectors, maps.device).to(maps.dtype).T
        code = torch.stack(torch.broadcast_tensors(sin, cos, count.log1p(), paired), -1)
        position = (lifting.positions[nodes] / lifting.source_distance).to(maps.dtype)
        return SectorViews(samples, sector, share, count, code, position)

    def forward(self, maps: Tensor, angles: Tensor, lifting: Lifting) -> tuple[Tensor, Tensor]:
        """The learned vector of each node, and the mean and maximum of its samples over all views."""
        maps, sector, width = maps.contiguous(), sector_of(angles, self.sectors), maps.shape[-1]

        def aggregate(nodes: slice) -> Tensor:
            report(nodes.start / lifting.count)
            views = self.sort_into_sectors(maps, sector, lifting, nodes)
            learned = self.fc(self.pool(views)).to(maps.dtype)
            return torch.cat([learned, views.samples.mean(1), views.samples.amax(1)], -1)

        with keeping_weights_packed():
            table = assemble(aggregate, lifting.count, self.vectors_per_node(len(maps)) * width, maps.device)
        grid = table.view(*lifting.shape, -1)
        return grid[..., :width], grid[..., width:]
