"""Scores and slices of CTs that are not trained on, and the best model so far."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from eureca.io.outputs import atomically
from eureca.network.model import Network
from eureca.training.feeding import CtCache
from eureca.training.loop import Findings
from eureca.training.paper.objective import predict
from eureca.training.paper.samples import Sampler

SCORE_FILE = "score.json"


@dataclass(frozen=True)
class Reviewer:
    """Each CT gets the same views at every review. Without `best`, no model is kept."""

    sampler: Sampler
    cts: CtCache
    paths: Sequence[Path]
    save: Callable[[Network, Path], object]
    best: Path | None

    def __call__(self, network: Network) -> Findings:
        scores, pictures = [], {}
        for number, path in enumerate(self.paths):
            rng = np.random.default_rng([self.sampler.recipe.seed, 2, number])
            sample = self.sampler.review(self.cts[path], rng)
            volume = predict(network, sample).clamp(0, 1).cpu().numpy()
            scores.append(-10 * math.log10(np.mean(np.square(volume - sample.target)) + 1e-8))
            if number < 3:
                pictures[f"fdk_prediction_target_{number + 1}"] = _slices(sample.fdk, volume, sample.target)
        psnr = fmean(scores)
        if self.best and psnr > best_score(self.best):
            with atomically(self.best) as draft:
                self.save(network, draft)
                (draft / SCORE_FILE).write_text(json.dumps({"eureca_score": 1, "psnr_db": psnr}) + "\n")
        return {"psnr_db": psnr, **pictures}


def best_score(folder: Path) -> float:
    path = folder / SCORE_FILE
    return float(json.loads(path.read_text())["psnr_db"]) if path.exists() else -math.inf


def _slices(*volumes: np.ndarray) -> np.ndarray:
    """Side by side: the middle axial slice of each above its coronal one, anterior and superior up."""
    _, y, z = (count // 2 for count in volumes[0].shape)
    return np.hstack([np.vstack([volume[:, :, z].T, volume[:, y, ::-1].T]) for volume in volumes])
