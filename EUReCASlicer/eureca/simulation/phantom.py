"""A procedural torso. Left differs from right, front from back and head from foot, so a mirror shows."""

import numpy as np

from eureca.simulation.shapes import Canvas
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
    canvas = Canvas.of_air((360, 252, 300), voxel)
    for centre, radii, value in _ORGANS.values():
        canvas.paint(centre, radii, value)
    for level in np.arange(-140.0, 150, 28):
        canvas.paint((0, 66, level), (20, 17, 13), 650)
        canvas.paint((0, 66, level), (16, 13, 10), 230)
        canvas.paint((0, 93, level - 8), (4, 11, 7), 600)
        if level > -90:
            # A rib is a chain of beads that falls toward the front.
            for turn in np.radians([*range(-140, -14, 2), *range(16, 142, 2)]):
                centre = (145 * np.sin(turn), 93 * np.cos(turn), level - 16 * abs(turn))
                canvas.paint(centre, (5, 5, 6.5), 560)
    return canvas.volume()
