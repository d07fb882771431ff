"""The patients of a run, and the cases drawn from them."""

from collections.abc import Sequence
from fnmatch import fnmatch
from functools import lru_cache
from pathlib import Path

import numpy as np

from eureca.errors import Refusal
from eureca.methods.refined.state import Step
from eureca.progress import Progress
from eureca.simulation.anatomy import random_body
from eureca.training.cohort import find_cts, load_ct, split_cases
from eureca.training.correction.cases import Case
from eureca.training.correction.config import Config
from eureca.training.correction.scenes import draw_scene, pick

_CACHED_CTS = 32


class Supply:
    """Case i of a level depends on the seed and i alone."""

    def __init__(self, config: Config, data: Path) -> None:
        self._config, paths = config, find_cts(data)
        held = [name for name in paths if any(fnmatch(name, pattern) for pattern in config.held_out)]
        self.held_out = held or split_cases(paths, config.seed, 0.15, 0)["validation"] or list(paths)[-1:]
        self.shares = {
            name: next((weight for pattern, weight in config.weights.items() if fnmatch(name, pattern)), 1.0)
            for name in paths
            if name not in self.held_out
        }
        if not self.shares:
            raise Refusal(f"No CT of {data} is left to train on, as some must be held out. Give two or more.")
        self._load = lru_cache(_CACHED_CTS)(lambda name: load_ct(paths[name]))

    def cases(
        self, count: int, depth: int, steps: Sequence[Step], progress: Progress, held_out: bool = False
    ) -> list[Case]:
        config, cases = self._config, []
        for index in range(count):
            progress(index / count, "Simulating and solving")
            rng = np.random.default_rng([config.seed, depth, held_out, index])
            if held_out:
                ct = self._load(self.held_out[index % len(self.held_out)])
            elif rng.random() < config.procedural:
                ct = random_body(rng, config.voxel * (0.75 if depth == 0 else 1.5))
            else:
                ct = self._load(pick(self.shares, rng))
            scan, patient = draw_scene(ct, config, config.tiers[-1 - depth], depth, rng)
            cases.append(Case.of(scan, patient, config.voxel, depth, steps))
        return cases
