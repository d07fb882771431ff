"""Depthwise convolutions stay in float32 when a CPU trains in bf16.

In bf16, oneDNN's gradient of their kernels holds uninitialised memory on a grid smaller than the kernel
(seen in torch 2.13). Float32 is also faster there.
"""

from collections.abc import Callable
from functools import partial

from torch import Tensor, nn

from eureca.network.ops.precision import full_precision


def keep_depthwise_in_float32(network: nn.Module) -> None:
    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.Conv3d) and module.groups > 1:
            module.forward = partial(_convolve, module.forward)  # type: ignore[method-assign]


def _convolve(convolution: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    if x.device.type != "cpu":
        return convolution(x)
    with full_precision(x.device):
        return convolution(x.float())
