"""Multi-head self-attention."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from eureca.network.ops.linear import Linear, linear
from eureca.network.ops.pieces import cpu_inference

LONG_SEQUENCE = 512  # tokens from which plain oneDNN products beat torch's fused CPU attention


def _attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Scaled dot-product attention over [batch, head, token, channel]."""
    scale = query.shape[-1] ** -0.5
    if cpu_inference(query) and query.shape[-2] >= LONG_SEQUENCE:
        heads = zip(query.flatten(0, 1), key.flatten(0, 1), value.flatten(0, 1), strict=True)
        mixed = [linear(linear(q * scale, k).softmax(-1), v.T) for q, k, v in heads]
        return torch.stack(mixed).view(query.shape)
    if cpu_inference(query) and query.dtype == torch.bfloat16:  # the fused kernel is slow on short bf16 rows
        query, key, value = query.contiguous(), key.contiguous(), value.contiguous()
        return (key @ query.mT).mul_(scale).softmax(-2).mT @ value
    return functional.scaled_dot_product_attention(query, key, value)


class SelfAttention(nn.Module):
    """Attention among the tokens of [batch, token, channel], with the tensors of `nn.MultiheadAttention`."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.in_proj_weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(3 * width, width)))
        self.in_proj_bias = nn.Parameter(torch.zeros(3 * width))
        self.out_proj = Linear(width, width)
        nn.init.zeros_(self.out_proj.bias)

    def forward(self, tokens: Tensor) -> Tensor:
        projected = linear(tokens, self.in_proj_weight, self.in_proj_bias)
        query, key, value = projected.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        return self.out_proj.forward(_attend(query, key, value).transpose(1, 2).flatten(2))

    def first_token(self, tokens: Tensor) -> Tensor:
        """`forward(tokens)[:, :1]`, without forming keys or values.

        The key map moves onto the one query, where its bias cancels in the softmax. The value map follows
        the weighted sum.
        """
        query_map, key_map, value_map = self.in_proj_weight.unflatten(0, (3, self.heads, -1))
        query_bias, _, value_bias = self.in_proj_bias.chunk(3)
        query = linear(tokens[:, 0], query_map.flatten(0, 1), query_bias).unflatten(-1, (self.heads, -1))
        probe = torch.einsum("bhd,hdc->bhc", query * query.shape[-1] ** -0.5, key_map)
        mixed = (probe @ tokens.mT).softmax(-1) @ tokens
        value = torch.einsum("bhc,hdc->bhd", mixed, value_map).flatten(1) + value_bias
        return self.out_proj.forward(value[:, None])
