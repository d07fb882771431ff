"""A whole run: from a config and a folder of CTs to a model folder."""

import logging
import math
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from eureca.errors import Refusal
from eureca.network.config import Frame
from eureca.network.folder import OPTIONS_FILE
from eureca.network.hub import Consent
from eureca.network.model import Network
from eureca.network.store import find_model
from eureca.network.weights import load_network, save_network
from eureca.progress import Progress, portion, silent
from eureca.projector import choose_backend
from eureca.training.cohort import find_cts, load_ct
from eureca.training.feeding import Ahead, CtCache, ct_for
from eureca.training.loop import fit, processes
from eureca.training.paper.backbone import find_backbone, load_backbone
from eureca.training.paper.initialisation import deafen_to_fdk, fresh_network
from eureca.training.paper.memory import recompute
from eureca.training.paper.objective import losses, predict
from eureca.training.paper.recipe import Recipe
from eureca.training.paper.review import Reviewer, best_score
from eureca.training.paper.samples import Sample, Sampler
from eureca.training.paper.views import trained_views
from eureca.training.preparation import BEST_FOLDER, check_run_folder, prepare_cts
from eureca.training.schedule import Schedule
from eureca.training.selection import fingerprint
from eureca.training.tables import from_table

_log = logging.getLogger("eureca")


def train(
    table: dict[str, Any],
    data: Path,
    output: Path,
    steps: int | None = None,
    progress: Progress = silent,
    consent: Consent = lambda notice: False,
) -> None:
    """Train, or resume, the run in `output`, and leave the model there."""
    recipe, schedule_for = _read(table, steps)
    team, cts = processes(), find_cts(data)
    schedule_for(1).require_shareable(team.num_processes)
    check_run_folder(output, [data, *([Path(recipe.start_from).expanduser()] if recipe.start_from else [])])
    with team.local_main_process_first():
        network, frame = _first_network(recipe, consent)
    parts = prepare_cts(cts, recipe.data, recipe.seed, output, portion(progress, 0, 0.01))
    training, held = list(parts["train"].values()), list(parts["validation"].values())
    schedule, resources = schedule_for(len(training)), recipe.resources

    cache = CtCache(partial(load_ct, voxel=recipe.source_voxel), resources.cache_gb * 1e9)
    save = partial(_save, recipe=recipe, frame=frame)
    reviewed = (held or training[:1])[: recipe.review_cts]
    reviewer = Reviewer(Sampler(recipe, frame), cache, reviewed, save, output / BEST_FOLDER if held else None)

    def make(index: int) -> Sample:
        _use_gpu(team.device.index)
        ct = cache[training[ct_for(index, len(training), recipe.draws_per_ct, schedule.batch, recipe.seed)]]
        sampler = Sampler(recipe, recipe.early_frame(index // schedule.batch / schedule.steps) or frame)
        return sampler.training(ct, np.random.default_rng([recipe.seed, 1, index]))

    def loss(network: Network, index: int) -> dict[str, Tensor | float]:
        asked = time.perf_counter()
        sample = samples[index]
        notes = {"data_wait_seconds": time.perf_counter() - asked, "views": len(sample.angles)}
        return {**losses(predict(network, sample), sample, recipe.loss), **notes}

    _use_gpu(team.device.index)
    recompute(network, resources.view_chunk, resources.node_chunk)
    is_pretrained = recipe.start_from or recipe.backbone != "none"
    settings = {key: value for key, value in asdict(recipe).items() if key != "resources"}
    samples = Ahead(make, resources.workers, team.num_processes, schedule.steps * schedule.batch)
    with closing(samples):
        standing = fit(
            network,
            loss,
            schedule,
            output,
            portion(progress, 0.01, 1),
            review=reviewer,
            rate_factors={"encoder.backbone.": recipe.backbone_rate} if is_pretrained else None,
            settings=settings | {"split": fingerprint(parts)},
        )
    if team.is_main_process:
        _publish(network, output, save)
        _log.info("Trained for %d steps, and skipped %d samples.", standing.step, standing.skipped)
        if held:
            _log.info("The best validation PSNR was %.2f dB.", best_score(output / BEST_FOLDER))
    team.wait_for_everyone()


def _read(table: dict[str, Any], steps: int | None) -> tuple[Recipe, Callable[[int], Schedule]]:
    """The recipe, and the schedule as a function of the number of CTs."""
    rest = dict(table)
    written = rest.pop("schedule", {})
    if not isinstance(written, dict):
        raise Refusal("The config's schedule is not a table. Write its keys under [schedule].")
    recipe = from_table(Recipe, rest)
    written = written if steps is None else {**written, "steps": steps}
    batch = from_table(Schedule, {"steps": 1, **written}, "schedule").batch

    def schedule_for(cts: int) -> Schedule:
        by_epochs = math.ceil(recipe.epochs * recipe.draws_per_ct * cts / batch)
        return from_table(Schedule, {"steps": by_epochs, **written}, "schedule")

    return recipe, schedule_for


def _first_network(recipe: Recipe, consent: Consent) -> tuple[Network, Frame]:
    if recipe.start_from:
        folder = find_model(recipe.start_from)
        network, frame = load_network(folder).network, recipe.frame or folder.frame
    else:
        network, frame = fresh_network(recipe.architecture, recipe.seed), recipe.frame or Frame()
        if recipe.backbone != "none":
            load_backbone(network.encoder.backbone, find_backbone(recipe.backbone, consent))
    if recipe.zero_fdk:
        deafen_to_fdk(network)
    return network, frame


def _use_gpu(index: int | None) -> None:
    """CuPy's current GPU is set per thread."""
    backend = choose_backend()
    if backend.name == "cuda":
        backend.xp.cuda.Device(index or 0).use()


def _save(network: Network, path: Path, recipe: Recipe, frame: Frame) -> None:
    save_network(network, frame, path, trained_views(recipe.views), recipe.augmentation.machines)


def _publish(network: Network, output: Path, save: Callable[[Network, Path], None]) -> None:
    """The options file comes last, as it makes the folder a model."""
    with tempfile.TemporaryDirectory(prefix=".eureca-", dir=output) as scratch:
        save(network, Path(scratch))
        for file in sorted(Path(scratch).iterdir(), key=lambda file: file.name == OPTIONS_FILE):
            file.replace(output / file.name)
