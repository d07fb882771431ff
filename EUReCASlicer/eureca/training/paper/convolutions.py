"""The convolutions that stay in float32 when a CPU trains in bf16.

On a grid with a side shorter than the kernel, oneDNN's bf16 gradient of the kernel holds uninitialised memory
(seen in torch 2.13). Depthwise convolutions are also faster in float32.
"""

from collections.abc import Callable
from functools import partial

from torch import Tensor, nn

from eureca.network.ops.convolution import ViewConv, VolumeConv
from eureca.network.ops.precision import full_precision


def guard_convolutions(network: nn.Module) -> None:
    for module in network.modules():
        if isinstance(module, ViewConv | VolumeConv):
            module.forward = partial(_convolve, module, module.forward)  # type: ignore[method-assign]


def _convolve(
    module: ViewConv | VolumeConv, forward: Callable[..., Tensor], x: Tensor, *more: object, **named: object
) -> Tensor:
    """The channels of `x` are last."""
    is_short = min(x.shape[-1 - len(module.kernel_size) : -1]) < max(module.kernel_size)
    if x.device.type != "cpu" or not (is_short or module.groups > 1):
        return forward(x, *more, **named)
    with full_precision(x.device):
        return forward(x.float(), *more, **named)
