"""Across sectors at the coarse scale: a transformer over each node's sectors. Most of the work is here."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from eureca.network.config import Architecture
from eureca.network.ops.attention import SelfAttention
from eureca.network.ops.linear import Linear
from eureca.network.ops.precision import working_dtype
from eureca.network.ops.tracking import report
from eureca.network.stages.sectors import SectorAggregator, SectorViews, sector_directions, sum_by_sector

DROPOUT = 0.1


class _Layer(nn.Module):
    """A post-norm transformer layer."""

    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.self_attn = SelfAttention(width, heads)
        self.linear1, self.linear2 = Linear(width, hidden), Linear(hidden, width)
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = nn.Dropout(DROPOUT)

    def forward(self, tokens: Tensor, first_only: bool = False) -> Tensor:
        if first_only:
            x = self.norm1(tokens[:, :1] + self.dropout(self.self_attn.first_token(tokens)))
        else:
            x = self.norm1(tokens + self.dropout(self.self_attn(tokens)))
        return self.norm2(x + self.dropout(self.linear2(self.dropout(self.linear1(x, gelu=True)))))


class _Transformer(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int, depth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(_Layer(width, heads, hidden) for _ in range(depth))

    def forward(self, tokens: Tensor) -> Tensor:
        """The class token after the last layer, which therefore need not update the others."""
        tokens = tokens.to(working_dtype(tokens))
        for layer in self.layers:
            report()
            tokens = layer(tokens, first_only=layer is self.layers[-1])
        return tokens[:, 0]


class SectorTransformer(SectorAggregator):
    """Every sector is a token, an empty one too, and a class token collects them."""

    bin_dir: Tensor

    def __init__(self, architecture: Architecture) -> None:
        width = architecture.scale_widths[-1]
        super().__init__(width, architecture.sectors)
        self.register_buffer("bin_dir", sector_directions(architecture.sectors))
        self.empty_embed = nn.Parameter(torch.zeros(1, 1, width))
        self.cls_token = nn.Parameter(torch.zeros(1, 1, width))
        self.ray_proj = nn.Sequential(Linear(6, width), nn.GELU(), Linear(width, width))
        self.transformer = _Transformer(
            width, architecture.sector_heads, architecture.sector_hidden, architecture.sector_layers
        )

    def vectors_per_node(self, views: int) -> int:
        return max(super().vectors_per_node(views), 2 * self.sectors)

    def pool(self, views: SectorViews) -> Tensor:
        features = sum_by_sector(views.share[..., None] * views.samples, views.sector, self.sectors)
        features = torch.where(views.seen_by[..., None] > 0, features, self.empty_embed)
        position = views.position[:, None]
        direction = functional.normalize(position - self.bin_dir, dim=-1)
        rays = torch.cat([direction, torch.linalg.cross(position, direction)], -1)
        tokens = features + self.geom_proj(views.code) + self.ray_proj(rays)
        return self.transformer(torch.cat([self.cls_token.expand(len(tokens), -1, -1), tokens], 1))
