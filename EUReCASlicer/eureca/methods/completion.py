"""Estimates of unmeasured rays: masked ones, and those beside a panel too narrow for the patient."""

import math
from dataclasses import replace

import numpy as np

from eureca.scan import Scan
from eureca.threads import split

MAX_EXTENSION = 250.0
"""mm at the isocentre."""
_SLOPE_SPAN = 10.0
"""mm at the isocentre over which the slope at an edge is taken."""


def completed(scan: Scan) -> Scan:
    """Without a mask, on a panel wide enough for the patient's estimated shadow.

    A masked ray takes the value of the nearest measured one. A half fan is not extended on its short
    side, which the opposite views measure.
    """
    geometry, images = scan.geometry, _filled(scan)
    pitch, columns = geometry.pixel_at_isocentre[0], geometry.columns
    reach = np.clip(images[..., [0, -1]].max(axis=(0, 1)) / (2 * scan.mu_water), 0, MAX_EXTENSION)
    if geometry.is_half_fan:
        reach[int(geometry.shift_u.mean() < 0)] = 0
    before, after = (math.ceil(length / pitch) for length in reach)
    if before == after == 0:
        return replace(scan, projections=images, mask=None)
    wide = geometry.window(range(geometry.rows), range(-before, columns + after))
    extended = np.empty(wide.shape, np.float32)

    def work(start: int, stop: int) -> None:
        for image, out in zip(images[start:stop], extended[start:stop], strict=True):
            out[:, :before] = _continuation(image[:, ::-1], before, pitch, scan.mu_water)[:, ::-1]
            out[:, before : before + columns] = image
            out[:, before + columns :] = _continuation(image, after, pitch, scan.mu_water)

    split(len(scan), work)
    return replace(scan, projections=extended, geometry=wide, mask=None)


def _filled(scan: Scan) -> np.ndarray:
    if scan.mask is None:
        return np.asarray(scan.projections)
    from scipy import ndimage

    images = np.array(scan.projections)
    for image, mask in zip(images, scan.mask, strict=True):
        if mask.any() and not mask.all():
            nearest = ndimage.distance_transform_edt(~mask, return_distances=False, return_indices=True)
            image[...] = image[tuple(nearest)]
    return images


def _continuation(rows: np.ndarray, count: int, pitch: float, mu_water: float) -> np.ndarray:
    """`count` further columns for rows that end inside the patient.

    They are the shadow of the water cylinder that meets the last column in value and slope. That shadow p
    has a parabola for its square: p² = p₀² + 2·p₀·p₀′·d − (2μ·d)², at a distance d past the edge.
    """
    span = int(np.clip(_SLOPE_SPAN / pitch, 1, max(rows.shape[1] // 4, 1)))
    offsets = (np.arange(span + 1, dtype=np.float32) - span / 2) * pitch
    slope = np.minimum((rows[:, -span - 1 :] * offsets).sum(axis=1, keepdims=True) / (offsets**2).sum(), 0)
    edge, distance = np.maximum(rows[:, -1:], 0), np.arange(1, count + 1, dtype=np.float32) * pitch
    square = edge * (edge + 2 * slope * distance) - (2 * mu_water * distance) ** 2
    return np.asarray(np.sqrt(np.maximum(square, 0)))
