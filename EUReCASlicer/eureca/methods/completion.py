"""Estimates of rays that were not measured, so that FDK's filter meets no false edge."""

import numpy as np

from eureca.projector import Array, Backend
from eureca.scan import Scan

MAX_EXTENSION = 250.0
"""mm at the isocentre."""
_SLOPE_SPAN = 10.0
"""mm at the isocentre over which the slope at an edge is taken."""


def filled(scan: Scan) -> np.ndarray:
    """The projections, with each masked ray replaced by the nearest measured one."""
    if scan.mask is None:
        return scan.projections
    from scipy import ndimage

    images = np.array(scan.projections)
    for image, mask in zip(images, scan.mask, strict=True):
        if not mask.all():
            nearest = ndimage.distance_transform_edt(~mask, return_distances=False, return_indices=True)
            image[...] = image[tuple(nearest)]
    return images


def overhang(edge_values: np.ndarray, mu_water: float) -> float:
    """How far, in mm at the isocentre, `continuation` can reach past an edge with these line integrals."""
    return float(np.clip(edge_values.max() / (2 * mu_water), 0, MAX_EXTENSION))


def continuation(rows: Array, count: int, pitch: float, mu_water: float, backend: Backend) -> Array:
    """`count` further columns for rows that end inside the patient.

    They are the shadow of the water cylinder that meets the last column in value and slope (Hsieh and
    others, 2004). That shadow p has a parabola for its square: p² = p₀² + 2·p₀·p₀′·d − (2μ·d)².
    """
    xp = backend.xp
    span = int(np.clip(_SLOPE_SPAN / pitch, 1, max(rows.shape[-1] // 4, 1)))
    offsets = (np.arange(span + 1) - span / 2) * pitch
    slope = rows[..., -span - 1 :] @ xp.asarray(offsets / (offsets**2).sum(), dtype=np.float32)
    slope, edge = xp.minimum(slope, 0)[..., None], xp.maximum(rows[..., -1:], 0)
    distance = xp.asarray(np.arange(1, count + 1) * pitch, dtype=np.float32)
    square = edge * (edge + 2 * slope * distance) - (np.float32(2 * mu_water) * distance) ** 2
    return xp.sqrt(xp.maximum(square, 0, out=square), out=square)
