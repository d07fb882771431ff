"""Linear maps of the channels.

Torch sends float32 products to MKL, which runs at half speed on AMD processors. Without autograd they go to
oneDNN here, which also applies the GELU while the result is in registers.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from eureca.network.ops.pieces import cpu_inference
from eureca.network.ops.precision import working_dtype

# By address, shape and format: a weight, held so that its address stays unique, and its packed form.
_Packed = dict[tuple[int, torch.Size, torch.dtype], tuple[Tensor, Tensor]]
_kept: ContextVar[_Packed | None] = ContextVar("packed_weights", default=None)


@cache
def _has_onednn(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available() or not hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        return False
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return False
    return dtype == torch.float32 or (
        dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


@contextmanager
def keeping_weights_packed() -> Iterator[None]:
    """Pack each weight for oneDNN only once inside this block, in which weights must not change."""
    token = _kept.set({})
    try:
        yield
    finally:
        _kept.reset(token)


def _packed(weight: Tensor, dtype: torch.dtype) -> Tensor:
    kept = _kept.get()
    if kept is None:
        kept = {}
    key = (weight.data_ptr(), weight.shape, dtype)
    if key not in kept:
        kept[key] = weight, torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype).contiguous())
    return kept[key][1]


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None, gelu: bool = False) -> Tensor:
    """`x · weightᵀ + bias` over the last axis, and the exact GELU of that if asked."""
    dtype = working_dtype(x)
    if not (cpu_inference(x) and _has_onednn(dtype)):
        y = functional.linear(x, weight, bias)
        return functional.gelu(y) if gelu else y
    activation: tuple[object, ...] = ("gelu", [], "none") if gelu else ("none", [], "")
    bias = None if bias is None else bias.to(dtype)
    y = torch.ops.mkldnn._linear_pointwise(
        x.to(dtype).contiguous(), _packed(weight, dtype), bias, *activation
    )
    return y


class Linear(nn.Linear):
    """A linear layer. With `spatial_axes`, its weight has the shape of a 1×1 or 1×1×1 convolution's."""

    def __init__(self, inputs: int, outputs: int, spatial_axes: int = 0, bias: bool = True) -> None:
        super().__init__(inputs, outputs, bias)
        self.weight = nn.Parameter(self.weight.detach().view(outputs, inputs, *[1] * spatial_axes))

    def forward(self, input: Tensor, gelu: bool = False) -> Tensor:
        return linear(input, self.weight.flatten(1), self.bias, gelu)
