"""The training loop for any model, on one CPU or on many GPUs and nodes.

Sample i is a function of i alone, and step s takes the samples from s · batch on. So the result does not
depend on the number of processes, and resuming needs no state but the weights and the optimiser's.
"""

import logging
import math
import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import broadcast
from torch import Tensor, nn

from eureca.errors import Refusal
from eureca.network.ops.precision import gains_from_bf16
from eureca.progress import Progress, silent
from eureca.training.checkpoint import Checkpoint, Standing
from eureca.training.curves import Curves
from eureca.training.optimiser import Optimiser
from eureca.training.schedule import Schedule

CHECKPOINT_FILE, CURVES_FOLDER = "checkpoint.safetensors", "tensorboard"
_HOPELESS_STEPS = 25
"""This many skipped steps in a row end the run."""
_FREE_TO_CHANGE = ("checkpoint_every", "log_every", "precision")

Model = TypeVar("Model", bound=nn.Module)
Findings = Mapping[str, float | np.ndarray]

_log = logging.getLogger("eureca")


def processes() -> Accelerator:
    """This process's place among those that `accelerate launch` or `torchrun` started, and its device."""
    return Accelerator(cpu=not torch.cuda.is_available())


def fit(
    model: Model,
    loss: Callable[[Model, int], Mapping[str, Tensor | float]],
    schedule: Schedule,
    folder: Path,
    progress: Progress = silent,
    *,
    review: Callable[[Model], Findings] | None = None,
    rate_factors: Mapping[str, float] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Standing:
    """Train `model` in place, from the checkpoint in `folder` if there is one. It is left in eval mode.

    Args:
        loss: the scalars of one sample, of which "loss" is minimised. It runs under autocast, and the model
            is on `processes().device`.
        review: numbers and pictures for TensorBoard. It runs at each checkpoint, without gradients.
        rate_factors: for the learning rate of the parameters whose names start with a key.
        settings: whatever else decides the result, as JSON values. A checkpoint with others is refused.
    """
    team = processes()
    schedule.require_shareable(team.num_processes)
    model.to(team.device)
    broadcast(list(model.state_dict().values()))
    optimiser = Optimiser(model, schedule, rate_factors or {})
    decisive = {key: value for key, value in asdict(schedule).items() if key not in _FREE_TO_CHANGE}
    checkpoint = Checkpoint(folder / CHECKPOINT_FILE, model, optimiser, {**decisive, **(settings or {})})
    standing = checkpoint.restore()
    if standing.step == schedule.steps:
        model.eval().zero_grad()
        return standing
    with ExitStack() as stack:
        curves = None
        if team.is_main_process:
            folder.mkdir(parents=True, exist_ok=True)
            for draft in folder.glob(".eureca-*"):  # of a checkpoint whose writer was killed
                shutil.rmtree(draft)
            curves = stack.enter_context(closing(Curves(folder / CURVES_FOLDER, standing.step)))
            if standing.step:
                _log.info("Resuming after step %d of %d.", standing.step, schedule.steps)
        stepper = _Stepper(model.train(), loss, schedule, optimiser, team)
        while standing.step < schedule.steps:
            scalars = stepper.advance(standing)
            if curves is None:
                continue
            step, last = standing.step, standing.step == schedule.steps
            curves.add(scalars)
            if last or step % schedule.log_every == 0:
                curves.write(step)
            if last or step % schedule.checkpoint_every == 0:
                if review:
                    with torch.no_grad(), stepper.autocast():
                        curves.review(review(model.eval()), step)
                    model.train()
                checkpoint.save(standing)
            progress(step / schedule.steps, f"Step {step}, loss {scalars.get('loss', math.nan):.4g}")
    model.eval().zero_grad()
    team.wait_for_everyone()
    return standing


class _Stepper:
    """One process's part in each step."""

    def __init__(
        self,
        model: Model,
        loss: Callable[[Model, int], Mapping[str, Tensor | float]],
        schedule: Schedule,
        optimiser: Optimiser,
        team: Accelerator,
    ) -> None:
        self._loss = lambda index: loss(model, index)
        self._schedule, self._optimiser, self._team = schedule, optimiser, team
        self._bf16 = {"auto": gains_from_bf16(team.device), "bf16": True, "fp32": False}[schedule.precision]
        self._skipped_in_a_row = 0
        self._gradient = optimiser.gradient

    def autocast(self) -> torch.autocast:
        return torch.autocast(self._team.device.type, torch.bfloat16, enabled=self._bf16)

    def advance(self, standing: Standing) -> dict[str, float]:
        """Do one step, and return its scalars."""
        started, batch = time.perf_counter(), self._schedule.batch
        scalars, finite = self._accumulate(range(standing.step * batch, (standing.step + 1) * batch))
        norm = float(self._gradient.square().sum()) ** 0.5 / max(finite, 1)
        rate = self._schedule.rate(standing.step)
        used = finite if math.isfinite(norm) else 0
        if used:
            self._gradient.mul_(min(1.0, self._schedule.clip / (norm + 1e-6)) / used)
            self._optimiser.step(rate)
            scalars["gradient_norm"] = norm
        standing.step += 1
        standing.skipped += batch - used
        self._report_skipped(standing.step, used)
        seconds = time.perf_counter() - started
        return scalars | {"learning_rate": rate, "skipped": standing.skipped, "step_seconds": seconds}

    def _accumulate(self, indices: range) -> tuple[dict[str, float], int]:
        """Sum the gradients of the samples with a finite loss. Returns their mean scalars and number."""
        team = self._team
        self._gradient.zero_()
        sums: Any = 0
        for index in indices[team.process_index :: team.num_processes]:
            torch.manual_seed(index)
            with self.autocast():
                scalars = self._loss(index)
            row = torch.tensor([1.0, *(torch.as_tensor(value).item() for value in scalars.values())])
            total = torch.as_tensor(scalars["loss"])
            if total.isfinite():
                total.backward()  # not through the team, whose launcher may ask for fp16 loss scaling
            else:
                row.zero_()
            sums = sums + row
        if team.num_processes > 1:
            self._gradient.copy_(team.reduce(self._gradient, "sum"))
            sums = team.reduce(sums.to(team.device), "sum")
        finite, *totals = sums.tolist()
        return {name: x / finite for name, x in zip(scalars, totals, strict=True) if finite}, round(finite)

    def _report_skipped(self, step: int, used: int) -> None:
        batch = self._schedule.batch
        self._skipped_in_a_row = 0 if used else self._skipped_in_a_row + 1
        if used < batch:
            _log.warning(
                "Step %d skipped %d of %d samples: the loss or its gradient is not finite.",
                *(step, batch - used, batch),
            )
        if self._skipped_in_a_row == min(_HOPELESS_STEPS, self._schedule.steps):
            raise Refusal(
                f"Training stopped at step {step}, as no loss was finite for {self._skipped_in_a_row} steps. "
                "Start again with a lower learning_rate, or with precision fp32."
            )
