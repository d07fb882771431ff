"""The published network's targets on a CPU, at 20 views.

A yardstick is the CPU time of a 4096³ float32 matrix product in torch, in the same process. The authors' code
takes 127 of them in float32, and 71 in bf16.
"""

import contextlib
import statistics

from harness import Unavailable, alone, cost_of, record
from inputs import PAPER, random_model

import eureca
from eureca.network import require_torch

TARGET_YARDSTICKS = {"fp32": 42, "bf16": 24}
TARGET_GB = 4


class _Encoded(Exception):
    """Ends a reconstruction once its views are encoded."""


def network(precision):
    cost, yardstick, encoded = alone(_measure, random_model(), precision)
    count, target = cost.cpu / yardstick, TARGET_YARDSTICKS[precision]
    record(
        f"network, {precision}",
        f"{cost}: {count:.1f} yardsticks of {yardstick:.2f} CPU s, target {target} and {TARGET_GB} GB",
        count <= target and cost.peak_gb < TARGET_GB,
    )
    record(f"network, {precision}, 5 views added to 20", f"{encoded} encoded, target 5", encoded == 5)


def _measure(model, precision):
    require_torch()
    import torch

    from eureca.network.ops.precision import gains_from_bf16
    from eureca.network.runner import runner_for
    from eureca.network.store import find_model

    def yardsticks():
        matrix, product = torch.rand(4096, 4096), torch.zeros(4096, 4096)
        return [cost_of(lambda: torch.mm(matrix, matrix, out=product)).cpu for _ in range(2)]

    def reconstruct(views, progress=None):
        eureca.reconstruct(
            views, "network", model=model, device="cpu", precision=precision, progress=progress
        )

    def stop_after_encoding(fraction, step):
        if step == "Encoding the FDK volume":
            raise _Encoded

    if precision == "bf16" and not gains_from_bf16(torch.device("cpu")):
        raise Unavailable("this processor has no bf16 instructions")
    scan, encoded = PAPER.open(), []
    first = scan[::5].decoded()
    eureca.reconstruct(first, "fdk", size=(16, 16, 16), device="cpu")  # loads the back-projector
    runner, before = runner_for(find_model(model), "cpu"), yardsticks()
    cost = cost_of(lambda: reconstruct(first))
    yardstick = statistics.median(before + yardsticks())
    runner.network.encoder.register_forward_hook(lambda _, views, maps: encoded.append(len(maps.fine)))
    with contextlib.suppress(_Encoded):
        reconstruct(scan[[*range(0, 100, 5), *range(2, 100, 20)]], stop_after_encoding)
    return cost, yardstick, sum(encoded)
