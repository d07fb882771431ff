"""Scaling the error estimate so that it holds the truth nine times in ten, on held-out patients."""

from collections.abc import Callable, Sequence

import numpy as np

from eureca.analysis.metrics import body_mask
from eureca.methods.refined.state import State
from eureca.projector import Array
from eureca.training.correction.cases import Case

_COVERED = 0.9


def calibration(
    cases: Sequence[Case], log_error: Callable[[State], Array]
) -> tuple[tuple[float, float], ...]:
    """The factor at the fewest and at the most views, from a line through each case's own, in logarithms."""
    views, factors = [], []
    for case in cases:
        truth = case.truth.astype(np.float32)
        body = body_mask(1000 * truth.T - 1000).T & case.within
        if body.any():
            estimated = np.exp(case.state.level.backend.to_host(log_error(case.working_state())))
            ratios = np.abs(case.state.estimate - truth)[body] / estimated[body]
            views.append(len(case.state.level.scan))
            factors.append(np.log(np.clip(np.quantile(ratios, _COVERED), 0.01, 100)))
    line = np.polyfit(np.log(views), factors, int(len(set(views)) > 3))
    return tuple(
        (float(count), round(float(np.exp(np.polyval(line, np.log(count)))), 3))
        for count in sorted({min(views), max(views)})
    )
