"""Which number format the products run in. bf16 is torch's autocast, as in the authors' training."""

from contextlib import AbstractContextManager

import torch
from torch import Tensor


def working_dtype(x: Tensor) -> torch.dtype:
    """The format in which a product or convolution of `x` is computed."""
    empty = x.new_empty(0, 0)
    return (empty @ empty).dtype  # the functions that ask autocast directly differ between torch versions


def full_precision(device: torch.device) -> AbstractContextManager[object]:
    """A block that stays out of bf16."""
    return torch.autocast("cuda" if device.type == "cuda" else "cpu", enabled=False)


def gains_from_bf16(device: torch.device) -> bool:
    """Whether the device multiplies bf16 in hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    has_instructions = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    return torch.backends.mkldnn.is_available() and bool(has_instructions())


def chosen_precision(precision: str, device: torch.device) -> str:
    """fp32 or bf16, for either of those or auto."""
    if precision != "auto":
        return precision
    return "bf16" if gains_from_bf16(device) else "fp32"
