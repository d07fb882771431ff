"""Across sectors at the mid and fine scales: a softmax over the occupied sectors."""

import torch
from torch import Tensor

from eureca.network.ops.linear import Linear
from eureca.network.ops.precision import full_precision
from eureca.network.stages.sectors import SectorAggregator, SectorViews, sum_by_sector


class SectorPooling(SectorAggregator):
    """A sector's token is its pooled samples plus `geom_proj` of its code.

    Scoring and summing tokens are both linear, so the tokens are never formed: the result is one weighted sum
    of the samples plus `geom_proj` of one weighted sum of the codes.
    """

    def __init__(self, width: int, sectors: int) -> None:
        super().__init__(width, sectors)
        self.score_bin = Linear(width, 1, bias=False)

    def pool(self, views: SectorViews) -> Tensor:
        occupied = views.seen_by > 0
        with full_precision(views.samples.device):
            by_view = views.share * self.score_bin(views.samples)[..., 0]
            by_code = views.code @ (self.score_bin.weight[0] @ self.geom_proj.weight)  # its bias would cancel
            scores = sum_by_sector(by_view, views.sector, self.sectors) + by_code
            weight = scores.masked_fill(~occupied, torch.finfo(scores.dtype).min).softmax(1)
            features = (weight[:, views.sector] * views.share)[:, None] @ views.samples
            pooled = features + self.geom_proj(weight[:, None] @ views.code)
        return pooled[:, 0] * occupied.any(1, keepdim=True)
