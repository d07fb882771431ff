"""Training a correction model: one U-Net after another, each on what those before it leave."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from eureca.methods.refined.bridge import ask
from eureca.methods.refined.state import Step
from eureca.network.correction.model import CorrectionModel
from eureca.network.ops.precision import gains_from_bf16
from eureca.progress import Progress, portion
from eureca.training.correction.calibration import calibration
from eureca.training.correction.cases import Case
from eureca.training.correction.config import Config
from eureca.training.correction.objectives import correction_loss, error_loss, gains
from eureca.training.correction.supply import Supply
from eureca.training.loop import fit, processes
from eureca.training.schedule import Schedule
from eureca.training.tables import from_table

_log = logging.getLogger("eureca")


def train(table: Mapping[str, Any], data: Path, output: Path, steps: int | None, progress: Progress) -> None:
    """`steps` replaces the number of steps of every U-Net."""
    _Run(from_table(Config, table), data, output, steps, progress).finish()


class _Cases:
    """Drawn and advanced only when they are read, so a resumed run skips the work for what it has done."""

    def __init__(self, draw: Callable[[], list[Case]]) -> None:
        self._draw, self._cases = draw, list[Case]()
        self.pending: list[Step] = []

    def current(self) -> list[Case]:
        self._cases = self._cases or self._draw()
        while self.pending:
            step = self.pending.pop(0)
            for index, case in enumerate(self._cases):
                self._cases[index] = case.after(step.take)
        return self._cases


class _Run:
    def __init__(
        self, config: Config, data: Path, output: Path, steps: int | None, progress: Progress
    ) -> None:
        self._config, self._output, self._steps = config, output, steps
        self._supply, self._progress, self._fitted = Supply(config, data), progress, 0
        self._precision = "bf16" if gains_from_bf16(processes().device) else "fp32"
        torch.manual_seed(config.seed)
        self._model = CorrectionModel(config.description())

    def finish(self) -> None:
        config, model, taken = self._config, self._model, list[Step]()
        for depth, tier in zip(reversed(range(len(config.tiers))), config.tiers, strict=True):
            draw = partial(self._supply.cases, depth=depth, steps=tuple(taken), progress=self._waiting)
            cases = _Cases(partial(draw, tier.scans))
            held_out = _Cases(partial(draw, tier.held_out_scans, held_out=True))
            for turn in tier.passes:
                stage = model.correctors[len(taken)]
                if taken:
                    stage.load_state_dict(model.correctors[len(taken) - 1].state_dict())
                fresh = self._fit(
                    f"pass{len(taken) + 1}", stage, correction_loss, cases, tier.patch, turn.schedule
                )
                taken.append(Step(depth, partial(ask, stage, self._precision), turn.solver_steps))
                cases.pending.append(taken[-1])
                held_out.pending.append(taken[-1])
                if fresh:
                    _log.info("Pass %d on held-out patients: %s.", len(taken), gains(held_out.current()))
        self._fit("errors", model.errors, error_loss, cases, tier.patch, config.errors.schedule)
        factors = calibration(held_out.current(), partial(ask, model.errors, self._precision))
        model.description = replace(model.description, calibration=factors)
        if processes().is_main_process:
            model.save(self._output)

    def _fit(self, name, stage, objective, cases: _Cases, patch: Sequence[int], schedule: Schedule) -> bool:
        config, count = self._config, len(self._model.correctors) + 1
        drawn = []

        def loss(stage, index: int) -> dict[str, Tensor]:
            drawn.append(index)
            with torch.autocast("cpu", enabled=False):
                current = cases.current()
            return objective(stage, current, patch, np.random.default_rng([config.seed, self._fitted, index]))

        fit(
            stage,
            loss,
            replace(schedule, steps=self._steps or schedule.steps),
            self._output / name,
            portion(self._progress, self._fitted / count, (self._fitted + 1) / count),
            settings={"seed": config.seed, "data": sorted(self._supply.shares)},
        )
        self._fitted += 1
        return bool(drawn)

    def _waiting(self, fraction: float, step: str) -> None:
        self._progress(self._fitted / (len(self._model.correctors) + 1), f"{step}, {fraction:.0%}")
