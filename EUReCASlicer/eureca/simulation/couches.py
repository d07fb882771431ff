"""Random couches. Their thin shells cause half of the error of a sparse scan, and CTs show only a few kinds.

Volumes are axis-aligned in LPS, so the couch lies toward +y.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from eureca.units import AIR_HU
from eureca.volume import Volume

ROOM_MM = 110.0
"""Twice the depth that most couches and their mattresses fit in."""
_SKIN_HU = -500
_THINNEST_FLESH_MM = 12.0


def without_couch(ct: Volume) -> Volume:
    """With air below the patient's back."""
    across, down = (2 * round(_THINNEST_FLESH_MM / step / 2) + 1 for step in ct.grid.spacing[:2])
    flesh = ndimage.grey_opening(ct.hu > _SKIN_HU, (1, down, across))
    above_back = np.logical_or.accumulate(flesh[:, ::-1], axis=1)[:, ::-1]
    return replace(ct, hu=np.where(ndimage.maximum_filter(above_back, (3, 3, 5)), ct.hu, np.float32(AIR_HU)))


def on_random_couch(patient: Volume, rng: np.random.Generator) -> Volume:
    """A flat top or a cradle, often with a mattress, as far as the volume has room for it."""
    x, y = (values.squeeze() for values in patient.grid.coordinates()[:2])
    solid = patient.hu > _SKIN_HU
    flesh = solid.mean(axis=0) > 0.2  # the back sinks in where it bulges
    if not flesh.any():
        return patient
    x = x - x[flesh.any(axis=0)].mean() - rng.normal(0, 10)
    half = rng.uniform(110, 260)
    across = np.abs(x) / half
    top = (
        rng.normal(0, 0.015) * x
        - rng.choice([0, 1], p=[0.3, 0.7]) * rng.uniform(0.1, 0.28) * half * across**2
    )
    top += np.where(flesh, y[:, None] - top, -np.inf).max() + 1

    def shell(height: np.ndarray, reach: float, water_mm: float) -> np.ndarray:
        blur = np.hypot(rng.uniform(0.3, 1.1), 0.4 * patient.grid.spacing[1])
        distance = (y[:, None] - height) / np.hypot(1, np.gradient(height, x))
        ends = np.clip((reach - across) * half / 2, 0, 1)
        return np.asarray(
            ends * water_mm / (blur * np.sqrt(2 * np.pi)) * np.exp(-((distance / blur) ** 2) / 2)
        )

    def filling(upper: np.ndarray, lower: np.ndarray, density: float) -> np.ndarray:
        return np.asarray(
            density * np.clip(np.minimum(y[:, None] - upper, lower - y[:, None]), 0, 1) * (across < 1)
        )

    couch = np.zeros(flesh.shape)
    if rng.random() < 0.7:
        cover, top = top, top + rng.uniform(3, 30) * (1 + rng.uniform(-0.4, 0.6) * across**2)
        couch += shell(cover, rng.uniform(0.7, 1.1), rng.uniform(0, 0.7))
        couch += filling(cover, top, rng.uniform(0, 0.06))
    for _ in range(rng.choice([1, 2], p=[0.75, 0.25])):
        bottom, wall = top + _depth(across, rng), rng.uniform(0.7, 3.8)
        couch += shell(top, 1, wall) + filling(top, bottom, rng.uniform(0, 0.11))
        couch += shell(bottom, rng.choice([1, rng.uniform(0.5, 1)]), wall * rng.uniform(0.6, 1.5))
        top = top + (bottom - top).max() + rng.uniform(0, 12)
    return replace(patient, hu=patient.hu + (1000 * couch).astype(np.float32) * ~solid)


def _depth(across: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Of a plate, a crescent or a trough."""
    plate, deep = rng.uniform(5, 35), rng.uniform(15, 65)
    crescent = deep * np.maximum(1 - across ** rng.uniform(2, 3), 0) + rng.uniform(0, 10)
    trough = deep * np.clip((1 - across) / rng.uniform(0.15, 0.55), 0, 1)
    return (np.full_like(across, plate), crescent, trough)[rng.integers(3)]
