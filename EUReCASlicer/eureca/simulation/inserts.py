"""Lesions and metal markers put into a CT."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from eureca.geometry import Grid
from eureca.simulation.shapes import Box, solid
from eureca.units import AIR_HU
from eureca.volume import Volume

SOFT_TISSUE_HU = (-150, 150)
MARKER_MM, MARKER_HU = 3.0, 8000.0
"""A metal ball, with roughly the CT number of titanium."""


@dataclass(frozen=True)
class Insert:
    """A sphere about `centre` in LPS that adds `contrast_hu` to the tissue there."""

    centre: tuple[float, ...]
    diameter: float
    contrast_hu: float

    @classmethod
    def marker(cls, centre: Sequence[float]) -> "Insert":
        return cls(tuple(centre), MARKER_MM, MARKER_HU)

    def share(self, grid: Grid) -> tuple[Box, np.ndarray]:
        """Its bounding box on the grid, and how much of each voxel there it fills."""
        box, share = solid(grid, self.centre, self.diameter / 2)
        if self.diameter < 3 * max(grid.spacing):
            # A soft edge misjudges the volume of a sphere of a voxel or two.
            box, share = solid(grid, self.centre, np.maximum(self.diameter, grid.spacing) / 2)
            volume = np.pi / 6 * self.diameter**3 / np.prod(grid.spacing)
            share = share * np.float32(min(1.5, volume / max(share.sum(), 1e-6)))
        return box, share


def with_inserts(ct: Volume, inserts: Sequence[Insert]) -> Volume:
    hu = ct.hu.copy()
    for insert in inserts:
        box, share = insert.share(ct.grid)
        hu[box] = np.maximum(hu[box] + share * np.float32(insert.contrast_hu), AIR_HU)
    return replace(ct, hu=hu)


def soft_tissue_places(
    ct: Volume,
    rng: np.random.Generator,
    count: int,
    radius: float = 0,
    apart: float = 0,
    allowed: np.ndarray | None = None,
) -> np.ndarray:
    """Up to `count` random points in LPS, `apart` mm apart, with soft tissue `radius` mm about them.

    `allowed` is a mask on the CT's grid that they must keep to as well.
    """
    directions = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
    indices = rng.uniform(0, np.subtract(ct.grid.size, 1), (400 * count, 3))
    probes = np.rint(indices[:, None] + directions * radius / ct.grid.spacing).astype(int)
    within = ((probes >= 0) & (probes < ct.grid.size)).all(axis=(1, 2))
    voxels = tuple(probes[within].T[::-1])
    suitable = (ct.hu[voxels] > SOFT_TISSUE_HU[0]) & (ct.hu[voxels] < SOFT_TISSUE_HU[1])
    if allowed is not None:
        suitable &= allowed[voxels]
    left = indices[within][suitable.all(axis=0)] @ ct.grid.affine[:3, :3].T + ct.grid.origin
    places: list[np.ndarray] = []
    while len(left) and len(places) < count:
        places.append(left[0])
        left = left[np.linalg.norm(left - left[0], axis=1) > apart]
    return np.reshape(places, (-1, 3))


def with_random_inserts(ct: Volume, rng: np.random.Generator) -> Volume:
    """For training: up to 25 lesions of 5 to 30 mm and ±20 to ±400 HU, and one time in four some markers."""
    lesions = [
        Insert(tuple(place), rng.uniform(5, 30), rng.choice([-20, 20]) * 20 ** rng.random())
        for place in soft_tissue_places(ct, rng, int(rng.integers(26)), radius=5)
    ]
    places = soft_tissue_places(ct, rng, int(rng.integers(1, 6)) if rng.random() < 0.25 else 0)
    markers = [
        Insert(tuple(place), rng.uniform(1.5, 4), rng.uniform(0.4, 1.5) * MARKER_HU) for place in places
    ]
    return with_inserts(ct, lesions + markers)
