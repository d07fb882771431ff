"""One pass of the paper's network."""

import numpy as np

from eureca.errors import Refusal
from eureca.geometry import Grid
from eureca.methods.base import Outcome, Settings
from eureca.network import require_torch
from eureca.network.angular import uses_parker
from eureca.network.catalogue import describe_views, suitable_model
from eureca.network.framing import frame_angles, into_frame, measured_views
from eureca.network.store import find_model
from eureca.progress import Progress, portion
from eureca.scan import Scan
from eureca.units import AIR_HU
from eureca.volume import resample


def run(scan: Scan, grid: Grid, settings: Settings, progress: Progress) -> Outcome:
    outcome, own = on_own_grid(scan, settings, progress)
    warnings = outcome.warnings
    if _reaches_past(grid, own):
        extent = "×".join(f"{length:.0f}" for length in _extent(own))
        warnings += (f"The network reconstructs {extent} mm about the isocentre. Beyond that there is air.",)
    return Outcome(resample(outcome.hu, own, grid, AIR_HU), outcome.details, warnings)


def on_own_grid(scan: Scan, settings: Settings, progress: Progress) -> tuple[Outcome, Grid]:
    """Without a model in `settings`, the published one that was trained for the scan's views is used.

    A model that is named also runs on views unlike those of its training, with a warning.
    """
    require_torch()
    from eureca.network.runner import runner_for

    scan = measured_views(scan)
    angles = frame_angles(scan.geometry)
    model = find_model(_choose_model(scan, angles) if settings.model is None else settings.model)
    framed = into_frame(scan, model, portion(progress, 0, 0.01))
    runner = runner_for(model, settings.device, portion(progress, 0.01, 0.04))
    prediction = runner.predict(
        framed.views, framed.angles, model.frame, settings.precision, portion(progress, 0.04, 1)
    )

    warnings = [*runner.warnings, *framed.warnings]
    if model.trained is not None and not model.trained.include(angles):
        warnings.append(
            f"The model {model.name} was trained for {model.trained}, and this scan has "
            f"{describe_views(angles)}. The result may be poor."
        )
    details = {
        "model": model.name,
        "weights_sha256": runner.fingerprint,
        "device": runner.device.type,
        "precision": prediction.precision,
        "fdk_weighting": "parker" if uses_parker(framed.angles) else "gap",
    }
    return Outcome(prediction.hu, details, tuple(warnings)), framed.grid


def _choose_model(scan: Scan, angles: np.ndarray) -> str:
    """A half fan is refused here, so that nobody downloads a model only to learn that."""
    if scan.geometry.is_half_fan:
        raise Refusal("No published model was trained for a half-fan scan. Use the method iterative.")
    return suitable_model(angles).name


def _extent(grid: Grid) -> np.ndarray:
    return np.multiply(grid.size, grid.spacing)


def _reaches_past(grid: Grid, centred: Grid) -> bool:
    """Whether any voxel centre of `grid` lies outside a grid about the isocentre."""
    return bool((2 * np.abs(grid.centre) + _extent(grid) - grid.spacing > _extent(centred)).any())
