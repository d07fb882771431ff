"""The volume transformer: attention among all nodes of the coarse grid."""

import torch
from torch import Tensor, nn

from eureca.network.config import Architecture
from eureca.network.ops.attention import SelfAttention
from eureca.network.ops.linear import Linear
from eureca.network.ops.tracking import report


class _RotaryCode(nn.Module):
    """Turns a third of the channels with the node's index along each axis: once, before the first block."""

    inv_freq: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        pairs = width // 6
        self.register_buffer("inv_freq", torch.tensor([10000 ** (-pair / pairs) for pair in range(pairs)]))

    def forward(self, grid: Tensor) -> Tensor:
        axes = (torch.arange(n, device=grid.device) for n in grid.shape[:3])
        turn = torch.stack(torch.meshgrid(*axes, indexing="ij"), -1)[..., None] * self.inv_freq
        cos, sin = turn.cos(), turn.sin()
        a, b = grid.reshape(*grid.shape[:3], 3, 2, -1).unbind(-2)
        return torch.stack([a * cos - b * sin, b * cos + a * sin], -2).flatten(3)


class _Block(nn.Module):
    """A pre-norm transformer block."""

    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.norm_q1, self.norm_q3 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.self_attn_q = SelfAttention(width, heads)
        self.ff = nn.ModuleDict({"0": Linear(width, hidden), "2": Linear(hidden, width)})

    def forward(self, tokens: Tensor) -> Tensor:
        x = tokens + self.self_attn_q(self.norm_q1(tokens))
        return x + self.ff["2"](self.ff["0"](self.norm_q3(x), gelu=True))


class VolumeTransformer(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width = architecture.scale_widths[-1]
        self.rope = _RotaryCode(width)
        self.blocks = nn.ModuleList(
            _Block(width, architecture.volume_heads, architecture.volume_hidden)
            for _ in range(architecture.volume_layers)
        )

    def forward(self, grid: Tensor) -> Tensor:
        tokens = self.rope(grid).flatten(0, 2)[None]
        for done, block in enumerate(self.blocks):
            report(done / len(self.blocks))
            tokens = block(tokens)
        return tokens.view(grid.shape)
