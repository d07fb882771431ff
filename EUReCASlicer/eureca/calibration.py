"""Fitting an HU calibration to a phantom scan."""

import datetime
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from eureca.analysis.metrics import shared_region
from eureca.analysis.orientation import require_same_orientation
from eureca.errors import Refusal, require_range
from eureca.io.calibrations import Calibration, save_calibration
from eureca.io.corrections.options import Corrections
from eureca.io.scans import load
from eureca.io.volumes import load_volume
from eureca.progress import Progress, silent
from eureca.reconstruction import reconstruct
from eureca.volume import Reconstruction, Volume

_STRENGTHS = (0.0, 1.0, 2.0, 3.5, 6.0)
_VIEWS, _VOXELS_ACROSS = 90, 96
_MOST_ERROR_HU = 80


def calibrate(
    path: str | Path,
    machine: str,
    *,
    hu: float = 0.0,
    reference: str | Path | Volume | None = None,
    corrections: Corrections | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Calibration:
    """Fit the scatter strength and water's attenuation to a phantom, and save them for this mode.

    Args:
        hu: of the phantom, which must be uniform in the central 20 mm along the axis.
        reference: instead, a volume with the right HU of any phantom.
        corrections, options: as for `load`.
    """
    progress, corrections = progress or silent, corrections or Corrections()
    require_range("The phantom's HU", hu, -300, 500)
    if not machine.strip():
        raise Refusal("Give the machine a name to save its calibration under.")
    truth = None if reference is None else load_volume(reference)
    if truth is None:
        options["position"] = options.get("position") or "HFS"  # a uniform phantom reads the same in any

    def fit(strength: float) -> tuple[float, float, dict[str, Any]]:
        """The RMS error that is left, the attenuation of water that leaves it, and the scan's history."""
        progress(len(tried) / (len(_STRENGTHS) + 2), "Fitting")
        scan = load(
            path,
            reference=truth,
            corrections=replace(corrections, scatter=strength, calibration=None),
            **options,
        )
        voxel = 2 * scan.field_of_view().radius / _VOXELS_ACROSS
        result = reconstruct(scan.select(min(len(scan), _VIEWS)), "fdk", voxel=voxel)
        values, wanted = _smooth_places(result, truth, hu)
        gain = (values @ wanted) / (values @ values)
        return (
            float(np.sqrt(np.mean((gain * values - wanted) ** 2))),
            scan.mu_water / float(gain),
            dict(scan.history),
        )

    tried: dict[float, tuple[float, float, dict[str, Any]]] = {}
    for strength in _STRENGTHS:
        tried[strength] = fit(strength)
    for _ in range(2):  # the squared error is nearly a parabola about its least
        near = sorted(tried, key=lambda strength: tried[strength][0])[:3]
        curve = np.polyfit(near, [tried[strength][0] ** 2 for strength in near], 2)
        if (
            curve[0] > 0
            and (strength := round(float(np.clip(-curve[1] / (2 * curve[0]), 0, 10)), 2)) not in tried
        ):
            tried[strength] = fit(strength)
    strength, (error, mu_water, history) = min(tried.items(), key=lambda item: item[1][0])
    if error > _MOST_ERROR_HU:
        raise Refusal(
            f"The phantom still differs from its HU by {error:.0f} RMS, so nothing was saved. "
            "Scan a phantom that is uniform at the isocentre, or give a reference."
        )
    hardening = any(step.startswith("beam hardening") for step in history["corrections"])
    today = datetime.date.today().isoformat()
    calibration = Calibration(
        machine.strip(), history["mode"], round(mu_water, 6), strength, hardening, round(error, 1), today
    )
    save_calibration(calibration)
    progress(1.0, "Done")
    return calibration


def _smooth_places(result: Reconstruction, truth: Volume | None, hu: float) -> tuple[np.ndarray, np.ndarray]:
    """HU + 1000 as found and as wanted, inside the phantom and away from its edges."""
    from scipy import ndimage

    found = ndimage.uniform_filter(result.hu, 3) + 1000
    if truth is None:
        height = result.grid.moved(result.patient.from_world).coordinates()[2]
        wanted, usable = np.where(found > 400, hu + 1000, 0.0), result.measured() & (np.abs(height) <= 10)
    else:
        require_same_orientation(result, truth)
        wanted, usable = ndimage.uniform_filter(truth.on(result.grid), 3) + 1000, shared_region(result, truth)
    flat = ndimage.maximum_filter(wanted, 5) - ndimage.minimum_filter(wanted, 5) < 100
    usable &= flat & (wanted > 500)
    if usable.sum() < 200:
        raise Refusal(
            "No large uniform part of a phantom lies at the isocentre. Scan a phantom of 15 cm or more."
        )
    return found[usable].astype(np.float64), wanted[usable].astype(np.float64)
