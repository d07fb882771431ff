"""Training a correction model: one U-Net after another, each on what those before it leave."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from eureca.errors import Refusal
from eureca.io.outputs import check_writable
from eureca.methods.refined.bridge import ask
from eureca.methods.refined.state import Step
from eureca.network.correction.folder import BUNDLED
from eureca.network.correction.model import CorrectionModel
from eureca.network.correction.stages import Stage
from eureca.network.ops.precision import chosen_precision
from eureca.progress import Progress, portion, silent
from eureca.training.correction.calibration import calibration
from eureca.training.correction.config import Config, Tier
from eureca.training.correction.objectives import correction_loss, error_loss, gains
from eureca.training.correction.supply import Pool, Supply
from eureca.training.loop import fit, processes
from eureca.training.schedule import Schedule
from eureca.training.selection import fingerprint
from eureca.training.tables import from_table

_NOT_COMMON = ("tiers", "errors", "repeated")
_RATE_FACTORS = {"texture.": 8.0}
_log = logging.getLogger("eureca")


def train(
    table: Mapping[str, Any], data: Path, output: Path, steps: int | None = None, progress: Progress = silent
) -> None:
    """Train, or resume, the run in `output`. `steps` replaces the number of steps of every U-Net."""
    config = from_table(Config, table)
    check_writable(output, [data, *([_start_folder(config.start_from)] if config.start_from else [])])
    if output.is_file() or (any(output.glob("[!.]*")) and not (output / "pass1").is_dir()):
        raise Refusal(f"{output} exists and is not a training run. Name a new or empty folder.")
    _Run(config, data, output, steps, progress).finish()


class _Run:
    def __init__(
        self, config: Config, data: Path, output: Path, steps: int | None, progress: Progress
    ) -> None:
        self._config, self._output, self._steps, self._progress = config, output, steps, progress
        self._model, self._supply = _first_model(config), Supply(config, data)
        self._precision = chosen_precision("auto", processes().device)
        self._taken: list[Step] = []
        # All that has decided the run so far. A checkpoint that was made with anything else is refused.
        common = {key: value for key, value in asdict(config).items() if key not in _NOT_COMMON}
        self._history = common | {"data": fingerprint(self._supply.split)}

    def finish(self) -> None:
        config, model = self._config, self._model
        for depth, tier in zip(reversed(range(len(config.tiers))), config.tiers, strict=True):
            draw = partial(self._supply.cases, depth=depth, steps=tuple(self._taken), progress=self._waiting)
            pool, held_out = (
                Pool(partial(draw, tier.scans)),
                Pool(partial(draw, tier.held_out_scans, held_out=True)),
            )
            self._history[f"tier at depth {depth}"] = {**asdict(tier), "passes": None}
            for turn in tier.passes:
                number = len(self._taken) + 1
                stage = model.correctors[number - 1]
                follows = config.chained and turn is not tier.passes[0] if config.start_from else number > 1
                if follows:
                    stage.load_state_dict(model.correctors[number - 2].state_dict())
                self._fit(f"pass{number}", stage, correction_loss, pool, tier, turn.schedule)
                self._history[f"pass{number}"] = asdict(turn)
                prior, is_last = partial(ask, stage, self._precision), stage is model.correctors[-1]
                self._taken.append(Step(depth, prior, turn.solver_steps, is_last))
                pool.advance(self._taken[-1])
                held_out.advance(self._taken[-1])
                if pool.is_drawn:
                    _log.info("Pass %d on held-out patients: %s.", number, gains(held_out.cases()))
        self._fit("errors", model.errors, error_loss, pool, tier, config.errors.schedule)
        factors = calibration(held_out.cases(), partial(ask, model.errors, self._precision))
        model.description = replace(model.description, calibration=factors)
        if processes().is_main_process:
            model.save(self._output)

    def _fit(
        self, name: str, stage: Stage, objective: Callable[..., dict[str, Tensor]], pool: Pool, tier: Tier,
        schedule: Schedule,
    ) -> None:  # fmt: skip
        def loss(stage: Stage, index: int) -> dict[str, Tensor]:
            rng = np.random.default_rng([self._config.seed, len(self._taken), index])
            return objective(stage, pool.cases(), tier.patch, rng)

        schedule = replace(schedule, steps=self._steps or schedule.steps)
        folder = self._output / name
        fit(stage, loss, schedule, folder, self._share(), rate_factors=_RATE_FACTORS, settings=self._history)

    def _share(self) -> Progress:
        done, count = len(self._taken), len(self._model.correctors) + 1
        return portion(self._progress, done / count, (done + 1) / count)

    def _waiting(self, fraction: float, step: str) -> None:
        self._share()(0, f"{step}, {fraction:.0%} done")


def _start_folder(name: str) -> Path:
    return BUNDLED if name == "bundled" else Path(name).expanduser()


def _first_model(config: Config) -> CorrectionModel:
    torch.manual_seed(config.seed)
    model = CorrectionModel(config.description())
    if config.start_from:
        start = CorrectionModel.load(_start_folder(config.start_from))
        try:
            model.load_state_dict(start.state_dict())
        except RuntimeError:
            raise Refusal(
                "The model to start from has other widths or another number of passes than the config. "
                "Extend the config that it was trained with."
            ) from None
    return model
