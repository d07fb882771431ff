"""Refinement by a correction model: its U-Nets and the solver take turns, from coarse voxels to fine ones."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from eureca.analysis.coverage import coverage
from eureca.geometry import Grid
from eureca.methods import iterative
from eureca.methods.base import Outcome, Settings
from eureca.methods.iterative.pyramid import Pyramid
from eureca.methods.refined.familiarity import account, out_of_scope, unfamiliar
from eureca.methods.refined.state import Step, alternate
from eureca.network import require_torch
from eureca.network.correction.folder import BUNDLED, Description
from eureca.progress import Progress, portion
from eureca.scan import Scan

_UNMEASURED_ERROR_HU = 1000.0
_AIR_ERROR_HU = 5.0
"""Where empty rays show that there is nothing."""


def run(scan: Scan, grid: Grid, settings: Settings, progress: Progress) -> Outcome:
    folder = BUNDLED if settings.model is None else Path(settings.model).expanduser().absolute()
    if reason := out_of_scope(Description.read(folder), scan, grid):
        outcome = iterative.run(scan, grid, settings, progress)
        return replace(outcome, details=outcome.details | account(False, f"{reason} The solver ran alone."))

    require_torch()
    from eureca.methods.refined.bridge import ask
    from eureca.network.correction.model import CorrectionModel
    from eureca.network.devices import torch_device
    from eureca.network.ops.precision import chosen_precision

    device = torch_device(settings.device)
    model, precision = CorrectionModel.load(folder).to(device), chosen_precision(settings.precision, device)
    steps = []
    for number, (depth, solver_steps) in enumerate(model.description.passes, 1):
        prior = partial(ask, model.correctors[number - 1], precision, thoroughly=True)
        step = Step(depth, prior, solver_steps, number == len(model.correctors))
        steps += [step] * (1 + (number in model.description.repeated))
    pyramid = Pyramid(scan, grid, settings.device, portion(progress, 0, 0.5))
    state = alternate(pyramid, steps, portion(progress, 0.5, 0.85))
    level, xp = state.level, pyramid.backend.xp

    progress(0.85, "Estimating the error")
    error = xp.exp(ask(model.errors, precision, state)) * (1000 * model.description.error_factor(len(scan)))
    error_hu = np.maximum(pyramid.on_grid(error, level), _AIR_ERROR_HU)
    error_hu[coverage(pyramid.scan, grid=grid.moved(scan.patient.to_world)).views == 0] = _UNMEASURED_ERROR_HU

    # With many views the solver's own volume is nearly right, and a U-Net can make edges too sharp.
    share = float(np.interp(np.log1p(pyramid.tuning.views), np.log1p([20, 100]), [0, 0.5]))
    mixed = state.estimate + share * (state.plain - state.estimate)
    outcome = pyramid.outcome(mixed * np.float32(scan.mu_water), level)
    details = {"model": folder.name, "weights_sha256": model.fingerprint, "precision": precision}
    note = f"The model {folder.name} and the solver took {len(steps)} turns each."
    details |= account(True, note, unfamiliar(pyramid, outcome.hu))
    return replace(outcome, details=outcome.details | details, error_hu=error_hu)
