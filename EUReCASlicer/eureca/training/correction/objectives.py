"""What the U-Nets minimise, and how they are judged on held-out patients."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from eureca.network.correction.stages import Corrector, ErrorEstimator, Evidence, Stage, seen_voxels
from eureca.training.correction.cases import Case, softened

_LEAST_ERROR = 0.012
"""Of water. A case that is already better than this weighs no more."""
_BEYOND_ERROR, _NO_ERROR = 0.25, 0.003
_VIEW_CLASSES = (2, 4, 8, 16, 32, 64, 10_000)


def correction_loss(
    stage: Corrector, cases: Sequence[Case], size: Sequence[int], rng: np.random.Generator
) -> dict[str, Tensor]:
    """The square error as a share of the case's own, so that a decibel counts the same at any view count."""
    case, evidence, truth, field = _sample(stage, cases, size, rng)
    square = (softened(stage(evidence)) - softened(truth)).square()
    inside = (field * square).mean() / (case.square_error + _LEAST_ERROR**2)
    # Beyond the field of view the errors are far larger, and matter only through the rays that cross them.
    beyond = ((1 - field) * seen_voxels(evidence.maps, truth.shape) * square).mean()
    return {"loss": inside + beyond / (_BEYOND_ERROR**2 + 5 * case.square_error), "inside": inside.detach()}


def error_loss(
    stage: ErrorEstimator, cases: Sequence[Case], size: Sequence[int], rng: np.random.Generator
) -> dict[str, Tensor]:
    """Least squares on the error's logarithm, which ranks better than a quantile. Air counts little."""
    _, evidence, truth, field = _sample(stage, cases, size, rng)
    excess = ((evidence.estimate - truth).abs() + _NO_ERROR).log() - stage(evidence)
    weight = (0.1 + field) * torch.where(truth > 0.05, 1, 0.04)
    return {"loss": (weight * excess.square()).mean()}


def gains(cases: Sequence[Case]) -> str:
    """The PSNR that the estimates have gained over the solver alone, by view count."""
    found: dict[int, list[float]] = {}
    for case in cases:
        plain, ours = (case.error_of(volume) + 1e-9 for volume in (case.state.plain, case.state.estimate))
        most = next(most for most in _VIEW_CLASSES if len(case.state.level.scan) <= most)
        found.setdefault(most, []).append(10 * np.log10(plain / ours))
    return ", ".join(
        f"{np.mean(values):+.2f} dB with {f'up to {most}' if most < _VIEW_CLASSES[-1] else 'more'} views"
        for most, values in sorted(found.items())
    )


def _sample(
    stage: Stage, cases: Sequence[Case], size: Sequence[int], rng: np.random.Generator
) -> tuple[Case, Evidence, Tensor, Tensor]:
    case, device = cases[int(rng.integers(len(cases)))], stage.net.head.weight.device
    evidence, truth, field = case.patch(size, rng)
    return case, Evidence(*(part.to(device) for part in evidence)), truth.to(device), field.to(device)
