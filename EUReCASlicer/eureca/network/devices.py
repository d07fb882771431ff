"""Where torch runs, and how arrays pass between it and the projector."""

import functools
import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
import torch
from torch import Tensor

from eureca.errors import Refusal
from eureca.projector import Array, Backend

_log = logging.getLogger("eureca")


def torch_device(device: str) -> torch.device:
    """For auto, cpu or cuda. This does not depend on CuPy."""
    if device != "cpu" and torch.cuda.is_available() and _gpu_runs_kernels():
        return torch.device("cuda")
    if device == "cuda":
        raise Refusal(
            "This PyTorch finds no GPU that it can use. Install a CUDA build of it that suits the card, "
            "or use the device cpu or auto."
        )
    return torch.device("cpu")


@functools.cache
def _gpu_runs_kernels() -> bool:
    """Torch also lists cards that its build is too new or too old for."""
    try:
        torch.ones(1, device="cuda").item()
    except RuntimeError as failure:
        _log.warning("PyTorch cannot use the GPU: %s", str(failure).partition("\n")[0])
        return False
    return True


def to_tensor(array: Array, device: torch.device) -> Tensor:
    """From NumPy or CuPy. The memory is shared if the array is on that device."""
    if isinstance(array, np.ndarray):
        return torch.from_numpy(array).to(device)
    # A build of torch for the CPU cannot even take CuPy's memory over.
    return torch.from_dlpack(array) if device.type == "cuda" else torch.from_numpy(array.get())


def to_array(tensor: Tensor, backend: Backend) -> Array:
    """For the backend. The memory is shared if the tensor is on its device."""
    if tensor.is_cuda and backend.name == "cuda":
        return backend.xp.from_dlpack(tensor)
    return backend.xp.asarray(tensor.cpu().numpy())


@contextmanager
def inference(device: torch.device, precision: str) -> Iterator[None]:
    """A block that runs a network in fp32 or bf16. With TF32, cuDNN would keep ten bits of a float32."""
    with (
        refusing_a_full_gpu(),
        torch.inference_mode(),
        torch.autocast(device.type, torch.bfloat16, enabled=precision == "bf16"),
        torch.backends.cudnn.flags(enabled=True, allow_tf32=False)
        if device.type == "cuda"
        else nullcontext(),
    ):
        yield


@contextmanager
def refusing_a_full_gpu() -> Iterator[None]:
    try:
        yield
    except torch.cuda.OutOfMemoryError:
        raise Refusal("The GPU has too little free memory for the network. Use the device cpu.") from None
