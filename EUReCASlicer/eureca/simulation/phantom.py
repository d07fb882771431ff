"""A procedural torso. Left differs from right, front from back and head from foot, so a mirror shows."""

import numpy as np

from eureca.geometry import Grid
from eureca.units import AIR_HU
from eureca.volume import Volume

Triple = tuple[float, float, float]

# Ellipsoids, each painted over the earlier ones: centre (L, P, S) and semi-axes in mm, and HU.
_ORGANS: dict[str, tuple[Triple, Triple, float]] = {
    "fat": ((0, 0, 0), (168, 116, 900), -100),
    "muscle": ((0, 0, 0), (156, 104, 900), 45),
    "right lung": ((-72, 4, 48), (60, 76, 118), -820),
    "left lung": ((76, 10, 40), (54, 70, 122), -820),
    "liver": ((-52, -4, -92), (86, 76, 66), 70),
    "liver cyst": ((-76, -14, -84), (13, 13, 13), 0),
    "stomach": ((62, -22, -98), (44, 38, 42), 15),
    "stomach gas": ((64, -38, -88), (24, 14, 20), -1000),
    "spleen": ((98, 42, -96), (30, 30, 44), 55),
    "pericardial fat": ((24, -30, -2), (62, 54, 56), -80),
    "heart": ((24, -30, -2), (56, 48, 50), 50),
    "left ventricle": ((42, -30, -6), (24, 22, 28), 220),
    "aorta": ((22, 40, 0), (13, 13, 900), 220),
    "trachea": ((-2, 2, 130), (9, 8, 80), -1000),
    "tumour": ((-84, 18, 26), (14, 12, 15), 30),
    "sternum": ((0, -96, 46), (15, 6, 82), 420),
}


def torso_phantom(voxel: float = 1.5) -> Volume:
    """A 336 × 232 × 300 mm torso about the origin, with a tumour in the right lung."""
    grid = Grid.centred([round(length / voxel) for length in (360, 252, 300)], voxel)
    hu = np.full(grid.shape, AIR_HU, np.float32)
    for centre, radii, value in _ORGANS.values():
        _paint(hu, grid, centre, radii, value)
    for level in np.arange(-140.0, 150, 28):
        _paint(hu, grid, (0, 66, level), (20, 17, 13), 650)
        _paint(hu, grid, (0, 66, level), (16, 13, 10), 230)
        _paint(hu, grid, (0, 93, level - 8), (4, 11, 7), 600)
        if level > -90:
            # A rib is a chain of beads that falls toward the front.
            for turn in np.radians([*range(-140, -14, 2), *range(16, 142, 2)]):
                centre = (145 * np.sin(turn), 93 * np.cos(turn), level - 16 * abs(turn))
                _paint(hu, grid, centre, (5, 5, 6.5), 560)
    return Volume(hu, grid)


def _paint(hu: np.ndarray, grid: Grid, centre: Triple, radii: Triple, value: float) -> None:
    """Blend an ellipsoid in, with an edge about one voxel wide."""
    middle, reach = np.subtract(centre, grid.origin) / grid.spacing, np.divide(radii, grid.spacing) + 2
    start, stop = (np.clip(bound, 0, grid.size).astype(int) for bound in (middle - reach, middle + reach + 1))
    if (stop <= start).any():
        return
    offsets = [
        axis - np.float32(at)
        for axis, at in zip(grid.window(start, stop - start).coordinates(), centre, strict=True)
    ]
    level = np.sqrt(sum((offset / radius) ** 2 for offset, radius in zip(offsets, radii, strict=True)))
    share = np.clip(0.5 + (1 - level) * min(radii) / grid.spacing[0], 0, 1)
    box = hu[start[2] : stop[2], start[1] : stop[1], start[0] : stop[0]]
    box += share * (value - box)
