"""Work on large tensors piece by piece, so that temporaries stay in the CPU's cache or fit a small GPU."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from eureca.network.ops.tracking import report

TUNED_DEVICE = "cpu"
"""The kind of device that takes the routes tuned for a CPU. With another, a CPU takes those of a GPU."""
CPU_PIECE = 1 << 21  # elements
GPU_PIECE = 1 << 27
CARD_BYTES_PER_ELEMENT = 128


def cpu_inference(x: Tensor) -> bool:
    """Whether operations on `x` may take the routes that are tuned for a CPU and have no gradient."""
    return x.device.type == TUNED_DEVICE and not torch.is_grad_enabled()


def piece_size(device: torch.device) -> int:
    """In elements. A card with less than 16 GiB gets smaller pieces."""
    if device.type == "cuda":
        memory = torch.cuda.get_device_properties(device).total_memory
        return int(min(GPU_PIECE, memory // CARD_BYTES_PER_ELEMENT))
    return CPU_PIECE if device.type == TUNED_DEVICE else GPU_PIECE


def pieces(count: int, item_size: int, device: torch.device) -> Iterator[slice]:
    """Split `count` items, each with temporaries of `item_size` elements. Autograd gets them whole."""
    fitting = max(1, piece_size(device) // item_size)
    # A power of two divides evenly among threads and among the blocks of a product.
    step = max(count, 1) if torch.is_grad_enabled() else 1 << (fitting.bit_length() - 1)
    for start in range(0, count, step):
        report()
        yield slice(start, min(start + step, count))


def allocate(shape: Sequence[int], like: Tensor) -> Tensor:
    """An uninitialised tensor. NumPy asks the system for huge pages, which fill several times faster."""
    if like.device.type != "cpu":
        return like.new_empty(shape)
    memory = np.empty(math.prod(shape) * like.element_size(), np.uint8)
    return torch.from_numpy(memory).view(like.dtype).view(*shape)


def assemble(
    compute: Callable[[slice], Tensor],
    count: int,
    item_size: int,
    device: torch.device,
    reuse: Tensor | None = None,
) -> Tensor:
    """Join the results of `compute` for every piece along the first axis.

    `reuse` is a tensor of the result's shape that may be overwritten, each piece after it has been computed.
    It is passed over if it is in another format.
    """
    whole = reuse
    for piece in pieces(count, item_size, device):
        part = compute(piece)
        if len(part) == count:
            return part
        if whole is None or whole.dtype != part.dtype:
            whole = allocate((count, *part.shape[1:]), part)
        whole[piece] = part
    assert whole is not None
    return whole


def per_position(
    function: Callable[..., Tensor], *volumes: Tensor, width: int, overwrite: bool = False
) -> Tensor:
    """Apply a function of the channels alone, whose widest temporary has `width` channels.

    With `overwrite`, the result may take the place of the first volume.
    """
    tables = [volume.reshape(-1, volume.shape[-1]) for volume in volumes]
    first = tables[0]
    result = assemble(
        lambda piece: function(*(table[piece] for table in tables)),
        len(first),
        width,
        first.device,
        reuse=first if overwrite else None,
    )
    return result.view(*volumes[0].shape[:-1], -1)
