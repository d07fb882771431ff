"""HU within a box and along a line. Voxels that were not measured are left out."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from eureca.errors import Refusal
from eureca.volume import Volume

_MOST_SAMPLES = 4000


@dataclass(frozen=True)
class RegionStatistics:
    """In HU, over the volume's own voxels."""

    mean: float
    deviation: float
    minimum: float
    maximum: float
    voxels: int
    volume_ml: float


def region_statistics(volume: Volume, box: ArrayLike) -> RegionStatistics | None:
    """None if the box holds no measured voxel.

    Args:
        box: 4×4, from the cube that reaches from −1 to 1 to LPS in mm.
    """
    matrix = np.asarray(box, dtype=np.float64)
    if matrix.shape != (4, 4) or not np.isfinite(matrix).all() or abs(np.linalg.det(matrix)) < 1e-9:
        raise Refusal("The region has no volume. Give it a size along all three axes.")
    to_index = np.linalg.inv(volume.grid.affine) @ matrix
    corners = to_index[:3] @ np.array([(*signs, 1) for signs in itertools.product((-1, 1), repeat=3)]).T
    start = np.clip(np.floor(corners.min(axis=1)), 0, volume.grid.size).astype(int)
    stop = np.clip(np.ceil(corners.max(axis=1)) + 1, 0, volume.grid.size).astype(int)
    window = tuple(map(slice, start[::-1], stop[::-1]))
    k, j, i = np.ogrid[window]
    inside = volume.measured()[window].copy()
    for row in np.linalg.inv(to_index)[:3]:
        inside &= np.abs(row[0] * i + row[1] * j + row[2] * k + row[3]) <= 1 + 1e-9
    values = volume.hu[window][inside].astype(np.float64)
    if not values.size:
        return None
    return RegionStatistics(
        float(values.mean()),
        float(values.std()),
        float(values.min()),
        float(values.max()),
        values.size,
        values.size * math.prod(volume.grid.spacing) / 1000,
    )


def line_profile(volume: Volume, start: ArrayLike, stop: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Distances from `start` in mm, and the HU there: two samples per voxel, interpolated linearly."""
    ends = np.array([start, stop], dtype=np.float64)
    length = float(np.linalg.norm(ends[1] - ends[0]))
    if not 0 < length < math.inf:
        raise Refusal("The line has no length. Move its ends apart.")
    count = min(math.ceil(2 * length / min(volume.grid.spacing)) + 1, _MOST_SAMPLES)
    points = np.column_stack([np.linspace(ends[0], ends[1], count), np.ones(count)])
    where = (np.linalg.inv(volume.grid.affine) @ points.T)[2::-1]
    nearest = np.rint(where).astype(int)
    kept = ((nearest >= 0) & (nearest < np.array(volume.grid.shape)[:, None])).all(axis=0)
    kept[kept] = volume.measured()[tuple(nearest[:, kept])]
    values = ndimage.map_coordinates(volume.hu, where[:, kept], order=1, mode="nearest")
    return np.linspace(0, length, count)[kept], values
