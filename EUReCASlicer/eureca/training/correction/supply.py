"""The patients of a run, and the cases drawn from them."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import numpy as np

from eureca.errors import Refusal
from eureca.methods.refined.state import Step
from eureca.progress import Progress
from eureca.simulation.anatomy import random_body
from eureca.simulation.couches import without_couch
from eureca.training.cohort import find_cts, load_ct, split_cases
from eureca.training.correction.cases import Case
from eureca.training.correction.config import Config
from eureca.training.correction.scenes import draw_scene, pick
from eureca.training.feeding import CtCache

_CACHE_BYTES = 1e9
_FINEST_VOXEL = 0.625
"""Of a CT, as a share of the model's."""


class Supply:
    """Case i of a level depends on the seed and i alone."""

    def __init__(self, config: Config, data: Path) -> None:
        self._config, paths = config, find_cts(data)
        held = [name for name in paths if any(fnmatch(name, pattern) for pattern in config.held_out)]
        held = held or split_cases(paths, config.seed, 0.15, 0)["validation"] or list(paths)[-1:]
        self.split = {
            "train": {name: path for name, path in paths.items() if name not in held},
            "validation": {name: paths[name] for name in held},
        }
        if not self.split["train"]:
            raise Refusal(f"No CT of {data} is left to train on, as some must be held out. Give two or more.")
        self._shares = {
            name: next((weight for pattern, weight in config.weights.items() if fnmatch(name, pattern)), 1.0)
            for name in self.split["train"]
        }
        self._cts = CtCache(partial(load_ct, voxel=_FINEST_VOXEL * config.voxel), _CACHE_BYTES)
        self._bare = CtCache(lambda path: without_couch(self._cts[path]), _CACHE_BYTES)

    def cases(
        self, count: int, depth: int, steps: Sequence[Step], progress: Progress, held_out: bool = False
    ) -> list[Case]:
        config, cases, held = self._config, [], list(self.split["validation"].values())
        for index in range(count):
            progress(index / count, "Simulating and solving")
            rng = np.random.default_rng([config.seed, depth, held_out, index])
            add_couch = False
            if held_out:
                ct = self._cts[held[index % len(held)]]
            elif rng.random() < config.procedural:
                ct = random_body(rng, config.voxel * (0.75 if depth == 0 else 1.5))
            else:
                add_couch = rng.random() < config.couches
                ct = (self._bare if add_couch else self._cts)[self.split["train"][pick(self._shares, rng)]]
            tier = config.tiers[-1 - depth]
            scan, patient = draw_scene(ct, config, tier, depth, rng, add_couch)
            cases.append(Case.of(scan, patient, config.voxel, depth, steps, tier.cone_ends))
        return cases


class Pool:
    """Cases that are drawn and advanced only when read, so a resumed run skips what it no longer needs."""

    def __init__(self, draw: Callable[[], list[Case]]) -> None:
        self._draw, self._cases, self._pending = draw, list[Case](), list[Step]()

    @property
    def is_drawn(self) -> bool:
        return bool(self._cases)

    def advance(self, step: Step) -> None:
        self._pending.append(step)

    def cases(self) -> list[Case]:
        self._cases = self._cases or self._draw()
        while self._pending:
            step = self._pending.pop(0)
            for index, case in enumerate(self._cases):
                self._cases[index] = case.after(step.take)
        return self._cases
