"""The scores of one result, and how well its error map tells its true error."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from eureca.analysis.coverage import coverage
from eureca.analysis.metrics import body_mask, score, shared_region
from eureca.analysis.trust import assess
from eureca.errors import Refusal
from eureca.scan import Scan
from eureca.training.evaluation.cases import Subject
from eureca.volume import Reconstruction

_RANKED_VOXELS = 200_000


def scored(
    results: Sequence[Reconstruction], scan: Scan, subject: Subject, region: str, device: str
) -> dict[str, Any]:
    """`results` has one for each of the subject's truths. The first, made from `scan`, is scored."""
    result, truth = results[0], subject.on_grid[0]
    valid = shared_region(result, subject.truths[0])
    if not valid.any():
        raise Refusal("The result and the reference do not overlap. Check that they are of the same scan.")
    scores = score(result.hu, truth, valid if region == "valid" else None).as_dict()
    del scores["hu_fit"]
    seen = [each.hu for each in results]
    return {
        **scores,
        **error_map_scores(result, scan, truth, valid),
        **assess(result, subject.whole or scan, device=device).as_dict(),
        "device": result.provenance.get("device"),
        "message": " ".join(result.warnings),
        "changes": [change.measure(subject.on_grid, seen, subject.grid) for change in subject.changes],
    }


def error_map_scores(
    result: Reconstruction, scan: Scan, truth: np.ndarray, valid: np.ndarray
) -> dict[str, float]:
    """Over the `valid` voxels of the true body. Empty without an error map.

    `within_interval` is the share whose truth the interval holds. The others are Spearman correlations with
    the absolute error: of the interval's width, and, in whichever sign suits them, of two simple rivals.
    """
    if result.error_hu is None or len(body := np.flatnonzero(body_mask(truth) & valid)) < 2:
        return {}
    error = np.abs(result.hu.flat[body] - truth.flat[body])
    sample = np.random.default_rng(0).permutation(len(body))[:_RANKED_VOXELS]

    def correlation(values: np.ndarray) -> float:
        ranked = values.flat[body[sample]]
        is_flat = np.ptp(ranked) == 0 or np.ptp(error[sample]) == 0
        return 0.0 if is_flat else float(stats.spearmanr(ranked, error[sample]).statistic)

    steepness = sum(np.square(slope) for slope in np.gradient(result.hu, *result.grid.spacing[::-1]))
    return {
        "within_interval": float(np.mean(error <= result.error_hu.flat[body])),
        "spearman_width": correlation(result.error_hu),
        "spearman_coverage": abs(correlation(coverage(scan, grid=result.grid).kappa)),
        "spearman_gradient": abs(correlation(np.asarray(steepness))),
    }
