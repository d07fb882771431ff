"""How long and how fast a model is trained."""

import math
from dataclasses import dataclass
from typing import Literal

from eureca.errors import Refusal, require_range


@dataclass(frozen=True)
class Schedule:
    """A linear warm-up and a cosine decay.

    Attributes:
        steps: updates of the weights.
        batch: samples in a step, over all processes. A process with several accumulates their gradients.
        warmup: the fraction of the steps over which the rate rises.
        final_rate: where the cosine ends.
        stairs: how many different rates there are, such as one per epoch. With 0, one per step.
        optimiser: muon applies to matrices and kernels, at AdamW's scale, and leaves the rest to AdamW.
        clip: the largest gradient norm.
        precision: auto is bf16 where the device has it in hardware.
        checkpoint_every, log_every: in steps.
    """

    steps: int
    batch: int = 1
    learning_rate: float = 2e-4
    warmup: float = 0.0
    final_rate: float = 0.0
    stairs: int = 0
    optimiser: Literal["adamw", "muon"] = "adamw"
    betas: tuple[float, float] = (0.9, 0.95)
    weight_decay: float = 0.01
    clip: float = 1.0
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    checkpoint_every: int = 500
    log_every: int = 10

    def __post_init__(self) -> None:
        for name in ("steps", "batch", "checkpoint_every", "log_every"):
            require_range(name, getattr(self, name), 1, 1e9)
        require_range("learning_rate", self.learning_rate, 1e-9, 1)
        require_range("final_rate", self.final_rate, 0, self.learning_rate)
        require_range("warmup", self.warmup, 0, 0.9)
        require_range("stairs", self.stairs, 0, 1e9)
        require_range("weight_decay", self.weight_decay, 0, 10)
        require_range("clip", self.clip, 1e-9, 1e9)
        for beta in self.betas:
            require_range("One of betas", beta, 0, 0.99999)

    def require_shareable(self, processes: int) -> None:
        if self.batch % processes:
            raise Refusal(
                f"A batch of {self.batch} cannot be shared by {processes} processes. "
                "Set batch under [schedule] to a multiple of their number."
            )

    def rate(self, step: int) -> float:
        """The learning rate of a step, counted from 0."""
        stairs = min(self.stairs or self.steps, self.steps)
        stair, rising = step * stairs // self.steps, int(self.warmup * stairs + 1e-9)
        if stair < rising:
            return self.learning_rate * (stair + 1) / rising
        height = (1 + math.cos(math.pi * (stair - rising) / (stairs - rising))) / 2
        return self.final_rate + (self.learning_rate - self.final_rate) * height
