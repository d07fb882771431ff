"""A whole run: from a config and a folder of CTs to a model folder."""

import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from eureca.errors import Refusal
from eureca.network.config import Frame
from eureca.network.correction.folder import is_correction_model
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
from eureca.training.paper.convolutions import guard_convolutions
from eureca.training.paper.initialisation import deafen_to_fdk, fresh_network
from eureca.training.paper.memory import recompute
from eureca.training.paper.objective import losses, predict
from eureca.training.paper.recipe import Recipe, read_recipe
from eureca.training.paper.review import Reviewer, best_score
from eureca.training.paper.samples import Sample, Sampler
from eureca.training.paper.shortcuts import take_shortcuts
from eureca.training.paper.views import trained_views
from eureca.training.preparation import BEST_FOLDER, FIRST_FOLDER, check_run_folder, prepare_cts
from eureca.training.selection import fingerprint
from eureca.training.tables import read_config

_SHARED_WITH_FIRST = ("seed", "data", "architecture", "backbone", "zero_fdk")
"""So that both parts of a run hold out the same CTs, and train one network."""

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
    recipe, schedule_for = read_recipe(table, steps)
    team, cts = processes(), find_cts(data)
    schedule_for(1).require_shareable(team.num_processes)
    check_run_folder(output, [data, *([Path(recipe.start_from).expanduser()] if recipe.start_from else [])])
    start = recipe.start_from
    if recipe.first and not start:
        shared = {key: table[key] for key in _SHARED_WITH_FIRST if key in table}
        first = {key: x for key, x in read_config(recipe.first).items() if key not in ("kind", "first")}
        start = str(output / FIRST_FOLDER)
        output.mkdir(exist_ok=True)
        train(first | shared, data, Path(start), steps, portion(progress, 0, 0.6), consent)
        progress = portion(progress, 0.6, 1)
    with team.local_main_process_first():
        network, frame = _first_network(replace(recipe, start_from=start), consent)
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
    take_shortcuts(network)
    guard_convolutions(network)
    recompute(network, resources.view_chunk, resources.node_chunk)
    is_pretrained = start or recipe.backbone != "none"
    settings = {key: value for key, value in asdict(recipe).items() if key != "resources"}
    samples = Ahead(make, resources.workers, team.num_processes, schedule.steps * schedule.batch)
    with closing(samples), _refusing_a_full_gpu():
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


def _first_network(recipe: Recipe, consent: Consent) -> tuple[Network, Frame]:
    if recipe.start_from:
        if recipe.start_from == "bundled" or is_correction_model(Path(recipe.start_from).expanduser()):
            raise Refusal("That is a correction model. Fine-tune it with the config bundled.")
        folder = find_model(recipe.start_from)
        network, frame = load_network(folder).network, recipe.frame or folder.frame
    else:
        network, frame = fresh_network(recipe.architecture, recipe.seed), recipe.frame or Frame()
        if recipe.backbone != "none":
            load_backbone(network.encoder.backbone, find_backbone(recipe.backbone, consent))
    if recipe.zero_fdk:
        deafen_to_fdk(network)
    return network, frame


@contextmanager
def _refusing_a_full_gpu() -> Iterator[None]:
    try:
        yield
    except torch.cuda.OutOfMemoryError:
        raise Refusal(
            "The GPU ran out of memory. Lower view_chunk, node_chunk and workers under [resources], "
            "and give the same command again."
        ) from None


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
