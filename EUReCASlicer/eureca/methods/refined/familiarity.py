"""Whether a scan is like those that correction models learn from."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eureca.geometry import Grid, covered_arc
from eureca.geometry.field import HALF_FAN_MIN_SPAN
from eureca.methods.iterative.pyramid import Pyramid
from eureca.network.correction.folder import Description
from eureca.scan import Scan

_SAD_MM = (800, 1250)
_LEAST_SPAN = 30.0
_MOST_NOISE = 4e-4
"""As `noise_in_air` gives it: half the fewest photons of the training scans."""
_MOST_CAUTION = 2.0
_TISSUE_HU, _METAL_HU, _MOST_METAL = (-350, 250), 2500, 0.005


def account(used: bool, note: str, differences: Sequence[str] = ()) -> dict[str, Any]:
    """What the provenance says of the prior."""
    return {"prior": {"used": used, "note": note, "unfamiliar": list(differences)}}


def out_of_scope(model: Description, scan: Scan, grid: Grid) -> str:
    """Why the model must not be used at all, or nothing."""
    fewest, most = model.views
    if not fewest <= len(scan) <= most:
        return f"The model knows {fewest} to {most} views, and this scan has {len(scan)}."
    if not model.suits_voxels(grid.spacing):
        voxel = "×".join(f"{step:.3g}" for step in grid.spacing)
        return f"The model knows voxels of about {model.voxel:g} mm, and these are {voxel} mm."
    return ""


def unfamiliar(pyramid: Pyramid, hu: np.ndarray) -> list[str]:
    """The ways in which a solved scan differs from the training scans."""
    geometry, tuning = pyramid.scan.geometry, pyramid.tuning
    span, sad = covered_arc(geometry.angles).span, float(geometry.sad.mean())
    sample = hu[::2, ::2, ::2]
    solid = sample[sample > -600]
    density, metal = (np.median(solid), np.mean(solid > _METAL_HU)) if solid.size else (-1000, 0)
    found = {
        f"The source is {sad:.0f} mm from the axis, unlike a linac's.": not _SAD_MM[0] <= sad <= _SAD_MM[1],
        f"The views span only {span:.0f}°.": span < _LEAST_SPAN,
        "The half fan does not go all round.": geometry.is_half_fan and span < HALF_FAN_MIN_SPAN,
        "The projections are noisier than any in training.": tuning.noise > _MOST_NOISE,
        "The views disagree with each other, as with motion, scatter or a wrong geometry.": (
            tuning.caution > _MOST_CAUTION
        ),
        f"The object's usual value is {density:.0f} HU, unlike tissue.": (
            not _TISSUE_HU[0] <= density <= _TISSUE_HU[1]
        ),
        "The object holds much metal.": metal > _MOST_METAL,
    }
    return [sentence for sentence, holds in found.items() if holds]
