"""Refinement of the paper's network: its volume is scaled to the rays, made to agree with them, and then
trusted as far as it helps to predict views that were left out."""

from dataclasses import replace

import numpy as np

from eureca.geometry import Grid
from eureca.methods import network
from eureca.methods.base import Outcome, Settings
from eureca.methods.iterative.domain import regridded
from eureca.methods.iterative.level import Level
from eureca.methods.iterative.pyramid import STEPS, Pyramid
from eureca.methods.refined.familiarity import account
from eureca.progress import Progress, portion
from eureca.projector import Array
from eureca.scan import Scan
from eureca.units import to_attenuation
from eureca.volume import Volume, resample

_MOST_MISFIT = 0.2
"""A prior whose projections miss the measured ones by more than this share is not of this patient."""
_SCALES = (0.25, 4.0)
_HOLD_OUT_EVERY = 5


def run(scan: Scan, grid: Grid, settings: Settings, progress: Progress) -> Outcome:
    proposed, own = network.on_own_grid(scan, settings, portion(progress, 0, 0.7))
    outcome = fused(scan, grid, Volume(proposed.hu, own), settings.device, portion(progress, 0.7, 1))
    prior = outcome.details["prior"]
    prior["unfamiliar"] += proposed.warnings
    warnings = proposed.warnings if prior["used"] else (*proposed.warnings, prior["note"])
    return replace(outcome, details=outcome.details | proposed.details, warnings=warnings)


def fused(scan: Scan, grid: Grid, proposal: Volume, device: str, progress: Progress) -> Outcome:
    """The best that the rays and any volume about the isocentre give together."""
    pyramid = Pyramid(scan, grid, device, portion(progress, 0, 0.25))
    *_, (level, plain) = pyramid
    given = resample(to_attenuation(proposal.hu, scan.mu_water), proposal.grid, level.grid, outside=-1)
    given = level.backend.xp.asarray(np.ascontiguousarray(given.T))
    prior, beyond = given * (given >= 0), plain * (given < 0)
    scale, misfit = _best_step(level, beyond, prior)
    if not (misfit <= _MOST_MISFIT and _SCALES[0] <= scale <= _SCALES[1]):
        note = f"The model's volume misses the measurements by {misfit:.0%}, so the solver's alone is given."
        return _with(pyramid.outcome(plain, level), False, note)
    prior = beyond + np.float32(scale) * prior
    share = _share(pyramid, level, prior, grid, device, portion(progress, 0.25, 0.75))
    reconciled = level.reconciled(prior, STEPS, portion(progress, 0.75, 1))
    note = (
        f"The model's volume was scaled by {scale:.3f}, made to agree with the rays, and weighs {share:.0%}."
    )
    return _with(pyramid.outcome(plain + np.float32(share) * (reconciled - plain), level), share > 0, note)


def _share(
    pyramid: Pyramid, level: Level, prior: Array, grid: Grid, device: str, progress: Progress
) -> float:
    """Solve with and without the prior on most of the views, and mix the two to fit the other views best."""
    count = len(pyramid.scan)
    if count < _HOLD_OUT_EVERY:
        return 1.0  # no view can be spared, and the solver alone is then poor
    held = np.arange(count) % _HOLD_OUT_EVERY == _HOLD_OUT_EVERY // 2
    *_, (fewer, plain) = Pyramid(pyramid.scan[~held], grid, device, portion(progress, 0, 0.5))
    prior = regridded(prior, level.grid, fewer.grid, level.backend)
    reconciled = fewer.reconciled(prior, STEPS, portion(progress, 0.5, 1))
    share, _ = _best_step(replace(fewer, scan=level.scan[held]), plain, reconciled - plain)
    return float(np.clip(share, 0, 1))


def _best_step(level: Level, start: Array, direction: Array) -> tuple[float, float]:
    """The multiple of `direction` that fits the rays best when added to `start`, and the relative misfit."""
    solver = level.solver(STEPS)
    empty, before, after = (
        solver.residual(level.coefficients(volume)) for volume in (0 * start, start, start + direction)
    )
    slope = after - before
    step = -float((before * slope).sum()) / max(float((slope**2).sum()), 1e-20)
    return step, float(((before + step * slope) ** 2).sum() / max(float((empty**2).sum()), 1e-20)) ** 0.5


def _with(outcome: Outcome, used: bool, note: str) -> Outcome:
    return replace(outcome, details=outcome.details | account(used, note))
