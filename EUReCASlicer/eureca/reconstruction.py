"""From a scan to a placed volume in HU: the one way in to every method."""

import importlib
import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from eureca import __version__
from eureca.analysis.orientation import require_same_orientation
from eureca.errors import Misoriented, Refusal
from eureca.geometry import FieldOfView, Grid
from eureca.geometry.placement import enclosing_grid, output_grid
from eureca.io.volumes import load_volume
from eureca.methods import DEFAULT_METHOD, METHODS, MODEL_METHODS
from eureca.methods.base import PRECISIONS, Method, Settings
from eureca.methods.checks import check_scan, geometry_warnings
from eureca.progress import Progress, silent
from eureca.scan import Scan
from eureca.units import AIR_HU
from eureca.volume import Reconstruction, Volume, frame_in, placement_warnings, resample

_DECODED_VALUES = 2**26
"""A scan up to this size is decoded first, so that a bad frame is refused before the work starts."""

_log = logging.getLogger("eureca")


def reconstruct(
    scan: Scan,
    method: str | None = None,
    *,
    model: str | Path | None = None,
    grid: Grid | None = None,
    size: Sequence[int] | None = None,
    voxel: ArrayLike | None = None,
    device: str = "auto",
    precision: str = "auto",
    reference: str | Path | Volume | None = None,
    progress: Progress | None = None,
) -> Reconstruction:
    """Reconstruct a volume in HU from all views of `scan`.

    Args:
        method: refined, which is the default, or iterative, fdk or network.
        model: the name of a published model, or a model folder. By default refined uses the bundled model,
            and network the published one that suits the views.
        grid: the output grid, in the coordinates of the result, such as a reference's `grid`.
        size, voxel: instead of `grid`, voxel counts and mm (one or three) about the isocentre.
        device: auto, cpu or cuda.
        precision: for a model: auto, fp32 or bf16.
        reference: the vendor's volume, in whose coordinates the result is placed.
        progress: called with the fraction done and the step. Raise from it to cancel.
    """
    began, progress = time.perf_counter(), progress or silent
    method = method or DEFAULT_METHOD
    if method not in METHODS:
        raise Refusal(f"{method!r} is not a method. Use one of {', '.join(METHODS)}.")
    if model is not None and method not in MODEL_METHODS:
        raise Refusal(f"The {method} method uses no model. Leave the model out, or use refined or network.")
    if precision not in PRECISIONS:
        raise Refusal(f"{precision!r} is not a precision. Use one of {', '.join(PRECISIONS)}.")
    if np.prod(scan.geometry.shape) <= _DECODED_VALUES:
        scan = scan.decoded()
    check_scan(scan)
    volume = None if reference is None else load_volume(reference)
    patient = scan.patient if volume is None else frame_in(volume, scan.patient)
    supine = scan.as_supine()
    measured = supine.trimmed().geometry
    field = FieldOfView.of(measured)
    grid = output_grid(supine.geometry, field, patient, grid, size, voxel)
    local = grid.moved(patient.from_world)
    working = enclosing_grid(local)

    warnings = geometry_warnings(measured)
    known = scan.history.get("warnings", ())
    if volume is not None:
        warnings += [text for text in placement_warnings(volume, scan.patient) if text not in known]
    run: Method = importlib.import_module(f"eureca.methods.{method}").run
    outcome = run(supine, working, Settings(device, model, precision), progress)
    warnings += outcome.warnings
    for warning in warnings:
        _log.warning(warning)
    result = Reconstruction(
        resample(outcome.hu, working, local, AIR_HU),
        grid,
        sources=scan.sources + (volume.sources if volume else ()),
        patient=patient,
        field_of_view=field,
        error_hu=None if outcome.error_hu is None else resample(outcome.error_hu, working, local, -AIR_HU),
        reference=scan.reference if volume is None else next(iter(volume.sources), None),
        provenance={
            "notice": "Research use only",
            "version": __version__,
            "method": method,
            **outcome.details,
            "views": len(scan),
            "angles": np.round(scan.geometry.angles % 360, 3).tolist(),
            "mu_water": float(scan.mu_water),
            "scan": dict(scan.history),
            "warnings": [*known, *warnings],
            "seconds": round(time.perf_counter() - began, 2),
        },
    )
    if volume is not None:
        try:
            require_same_orientation(result, volume)
        except Misoriented as refusal:
            _log.warning(refusal)
            noted = {"misoriented": str(refusal), "warnings": [*result.warnings, str(refusal)]}
            result = replace(result, provenance={**result.provenance, **noted})
    progress(1.0, "Done")
    return result
