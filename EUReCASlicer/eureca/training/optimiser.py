"""A model's gradient as one vector, and the rule that updates its weights."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from eureca.training.schedule import Schedule


class Optimiser:
    """Every parameter's gradient is a view of `gradient`, so one operation sums or clips them all.

    `factors` scale the learning rate of the parameters whose names start with a key.
    """

    def __init__(self, model: nn.Module, schedule: Schedule, factors: Mapping[str, float]) -> None:
        named = {name: p for name, p in model.named_parameters() if p.requires_grad}
        sizes = [p.numel() for p in named.values()]
        self.gradient = next(iter(named.values())).new_zeros(sum(sizes))
        muon: dict[float, list[Tensor]] = {}
        adam: dict[float, list[Tensor]] = {}
        for (name, p), piece in zip(named.items(), self.gradient.split(sizes), strict=True):
            p.grad = piece.as_strided(p.shape, p.stride())
            factor = next((factor for start, factor in factors.items() if name.startswith(start)), 1.0)
            if schedule.optimiser == "muon" and (p.ndim == 2 or (p.ndim > 2 and len(p) > 1)):
                muon.setdefault(factor, []).append(_as_matrix(p))
            else:
                adam.setdefault(factor, []).append(p)
        decay = schedule.weight_decay
        self._rules: list[torch.optim.Optimizer] = []
        if muon:
            self._rules += [
                torch.optim.Muon(_groups(muon), weight_decay=decay, adjust_lr_fn="match_rms_adamw")
            ]
        if adam:
            self._rules += [
                torch.optim.AdamW(_groups(adam), betas=schedule.betas, weight_decay=decay, fused=True)
            ]
        self._slots = [
            (rule, p) for rule in self._rules for group in rule.param_groups for p in group["params"]
        ]

    def step(self, rate: float) -> None:
        for rule in self._rules:
            for group in rule.param_groups:
                group["lr"] = rate * group["factor"]
            rule.step()

    def state(self) -> dict[str, Tensor]:
        return {
            f"{n}/{key}": x for n, (rule, p) in enumerate(self._slots) for key, x in rule.state[p].items()
        }

    def load(self, state: Mapping[str, Tensor]) -> None:
        for name, x in state.items():
            slot, key = name.split("/")
            rule, p = self._slots[int(slot)]
            # The fused rule needs its moments in the parameter's memory layout, and its count on that device.
            rule.state[p][key] = (torch.empty_like(p) if x.ndim else p.new_empty(())).copy_(x)


def _groups(by_factor: dict[float, list[Tensor]]) -> list[dict[str, Any]]:
    return [{"params": parameters, "factor": factor} for factor, parameters in by_factor.items()]


def _as_matrix(parameter: Tensor) -> Tensor:
    """A kernel's memory and its gradient's as [output, the rest], which is all that Muon takes."""
    if parameter.ndim == 2:
        return parameter
    assert parameter.grad is not None
    rest = parameter[0].numel()
    matrix, gradient = (x.detach().as_strided((len(x), rest), (rest, 1)) for x in (parameter, parameter.grad))
    matrix.grad = gradient
    return matrix
