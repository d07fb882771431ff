"""Random torsos, pelvises and heads. They have the contrasts and scales of anatomy, not its detail."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from eureca.simulation.shapes import Canvas, random_turn

CanvasFor = Callable[[float, float, float], Canvas]
"""Makes a canvas for a body of that width, depth and length."""

_LONG = 900.0
_SIDES = (-1, 1)


def torso(rng: Generator, canvas_for: CanvasFor) -> Canvas:
    """Chest and upper abdomen, sometimes with the arms down."""
    a, b, fat = rng.uniform(125, 170), rng.uniform(82, 118), rng.uniform(4, 28)
    arm = rng.uniform(32, 44) if rng.random() < 0.25 else 0
    canvas = canvas_for(2 * (a + fat) + 3.6 * arm, 2 * (b + fat), rng.uniform(220, 300))
    muscle, blood, dome = rng.uniform(35, 60), rng.choice([45, rng.uniform(90, 300)]), rng.uniform(-110, 90)
    _trunk(canvas, rng, a, b, fat, muscle)
    for side in _SIDES if arm else ():
        centre = (side * (a + fat + 0.8 * arm), rng.uniform(0, 30), 0)
        for radius, value in ((arm, -100), (0.78 * arm, muscle), (11, 1100), (6, 30)):
            canvas.paint(centre, (radius, radius, _LONG), value, "cylinder")
    _bowel(canvas, rng, (0, -0.2 * b, dome - 170), (0.55 * a, 0.4 * b, 70))
    lung = rng.uniform(-880, -700)
    for side in _SIDES:
        middle, radii = np.array([side * 0.44 * a, 0.04 * b, dome + 40]), (0.39 * a, 0.72 * b, 150)
        canvas.paint(np.add(middle, (0, 0, 25)), np.multiply(radii, (1, 1, rng.uniform(0.7, 0.9))), lung)
        _vessels(canvas, rng, middle - (side * 0.25 * a, 0, -20), side, blood)
        kidney = (side * 0.45 * a, 0.36 * b, dome - rng.uniform(115, 145))
        _organ(canvas, rng, kidney, (25, 27, 52), 0.7 * blood)
        _organ(canvas, rng, np.multiply(kidney, (0.85, 0.9, 1)), (12, 9, 20), -60)
    _organ(canvas, rng, (-0.3 * a, -0.04 * b, dome - 55), (0.5 * a, 0.68 * b, 72), 45 + 0.2 * blood)
    _organ(canvas, rng, (0.56 * a, 0.3 * b, dome - 55), (27, 36, 48), 35 + 0.3 * blood)
    _organ(canvas, rng, (0.34 * a, -0.2 * b, dome - 48), (42, 40, 48), rng.uniform(0, 40))
    _organ(
        canvas, rng, (0.34 * a, -0.2 * b - 16, dome - 44), rng.uniform(5, 26) * np.array([1, 0.6, 1]), -1000
    )
    heart = np.array([0.12 * a, -0.28 * b, dome + 45])
    _organ(canvas, rng, heart, (62, 50, 56), -80)
    _organ(canvas, rng, heart, (56, 45, 50), 30 + 0.25 * blood)
    for _ in range(4):
        _organ(canvas, rng, heart + rng.uniform(-20, 20, 3), rng.uniform(14, 26, 3), blood)
    canvas.paint((rng.uniform(10, 26), 0.62 * b - 32, 0), (12, 12, _LONG), blood, "cylinder")
    canvas.paint((0, 0, dome + 250), (9, 8, 140), -1000, "cylinder")
    canvas.paint((0, -0.9 * b, dome + 100), (16, 6, 85), rng.uniform(250, 500))
    levels = _spine(canvas, rng, 0.62 * b, rng.uniform(16, 21))
    _ribs(canvas, rng, levels[levels > dome - 100], 0.89 * a, 0.86 * b)
    return canvas


def pelvis(rng: Generator, canvas_for: CanvasFor) -> Canvas:
    a, b, fat = rng.uniform(135, 175), rng.uniform(80, 110), rng.uniform(6, 34)
    canvas = canvas_for(2 * (a + fat), 2 * (b + fat), rng.uniform(200, 300))
    muscle, hip, cortex = rng.uniform(35, 60), rng.uniform(-80, 10), rng.uniform(600, 1100)
    _trunk(canvas, rng, a, b, fat, muscle, cavity=0.62)
    _bowel(canvas, rng, (0, -0.25 * b, hip + 130), (0.45 * a, 0.35 * b, 60))
    _organ(canvas, rng, (0, -0.25 * b, hip + 25), rng.uniform(22, 48, 3), rng.choice([10, 10, 250]))
    _organ(canvas, rng, (0, 0, hip - 25), (22, 18, 20), 45)
    _organ(canvas, rng, (0, 0.38 * b, hip), (17, 16, 70), 30)
    _organ(canvas, rng, (0, 0.38 * b, hip + rng.uniform(-20, 30)), rng.uniform(4, 14, 3), -1000)
    for side in _SIDES:
        x = side * 0.56 * a
        canvas.paint((0.4 * x, 0.1 * b, hip + 150), (19, 21, 130), muscle)
        wing = random_turn(rng, 5) @ np.array([[0.75, 0.66 * side, 0], [-0.66 * side, 0.75, 0], [0, 0, 1]]).T
        along = np.linspace(0, 1, 40)[:, None]
        neck = (x, 0, hip) + along * (side * 40, 8, -38)
        shaft = neck[-1] + np.linspace(0, 1, 70)[:, None] * (-side * 14, 0, -200)
        ramus = (0.8 * x, -12, hip) + along * (-0.74 * x, -0.5 * b, -24)
        for wall, value in ((0, cortex), (3, rng.uniform(100, 280))):
            canvas.paint((x, 0.2 * b, hip + 80), np.subtract((62, 9, 64), wall), value, turn=wing.T)
            canvas.paint((x, 0, hip), 31 - wall, value)
            canvas.beads(np.vstack([neck[::2], shaft]), 15 - 1.5 * wall, value)
            canvas.beads(ramus, 9 - wall, value)
        canvas.paint((x, 0, hip), 25, 90)
        canvas.paint((x, 0, hip), 22, rng.uniform(250, 420) if rng.random() < 0.95 else 3000)
    _spine(canvas, rng, 0.55 * b, rng.uniform(20, 25), lowest=hip + 60)
    return canvas


def head(rng: Generator, canvas_for: CanvasFor) -> Canvas:
    """Head and neck, with sinuses, jaw and teeth."""
    radii = np.array([rng.uniform(68, 82), rng.uniform(88, 104), rng.uniform(72, 88)])
    a, b, c = radii
    shoulders = rng.uniform(150, 210) if rng.random() < 0.4 else 0
    canvas = canvas_for(2 * max(a + 4, shoulders), 2 * b + 24, 300)
    top, muscle, bone = rng.uniform(30, 140 - c), rng.uniform(35, 60), rng.uniform(800, 1500)
    neck = rng.uniform(48, 64)
    for skin, value in ((0, -90), (rng.uniform(3, 7), muscle)):
        canvas.paint((0, 18, -150), (neck - skin, neck - skin, 150 + top), value, "cylinder")
        canvas.paint((0, -0.33 * b, top - 72), np.subtract((0.8 * a, 0.64 * b, 72), skin), value)
        canvas.paint((0, -b + 2, top - 55), np.subtract((13, 16, 26), skin), value)
        canvas.paint((0, 0, top), radii - skin, value)
        if shoulders:
            canvas.paint((0, 25, top - 235), np.subtract((shoulders, 72, 80), skin), value)
    _spine(canvas, rng, 22, 11, highest=top - c)
    skull = rng.uniform(5, 9)
    for depth, value in ((0, bone), (0.35 * skull, 0.5 * bone), (0.65 * skull, bone), (skull, 15)):
        canvas.paint((0, 0, top), radii - 6 - depth, value)
    canvas.paint((0, 0, top), radii - 9 - skull, rng.uniform(28, 42))
    for side in _SIDES:
        _organ(canvas, rng, (side * 11, 0, top + 8), (7, 32, 11), 6)
        for centre, size, value in (
            ((side * 31, -0.74 * b, top - 30), (18, 21, 17), -80),
            ((side * 25, -0.62 * b, top - 66), rng.uniform(10, 18, 3), rng.choice([-1000, -1000, 25])),
            ((side * 6, -0.6 * b, top - 58), (4, 34, 18), -1000),
            ((side * 0.66 * a, 0.15 * b, top - 0.66 * c), (10, 12, 12), -500),
        ):
            canvas.paint(centre, np.add(size, 2.5), 0.6 * bone, inside=True)
            canvas.paint(centre, size, value)
        canvas.paint((side * 31, -0.8 * b, top - 30), 12, 15)
    canvas.paint((0, -10, top - 200), (rng.uniform(7, 14), rng.uniform(5, 9), 125), -1000, "cylinder")
    turn = np.linspace(-1.5, 1.5, 90)
    jaw = np.column_stack(
        [0.6 * a * np.sin(turn), -0.2 * b - 0.55 * b * np.cos(turn), top - 118 + 9 * turn**2]
    )
    canvas.beads(jaw, 7, bone)
    for level in (-92, -103):
        canvas.beads(jaw[12:-12:5] * (0.75, 1, 0) + (0, 0, top + level), 4.5, rng.uniform(1500, 2600))
    return canvas


def _trunk(
    canvas: Canvas, rng: Generator, a: float, b: float, fat: float, muscle: float, cavity: float = 0.84
) -> None:
    """Fat under the skin, a wall of separate muscles, and fat within."""
    adipose = rng.uniform(-120, -85)
    canvas.paint((0, 0, 0), (a + fat, b + fat, _LONG), rng.uniform(-40, 30), "cylinder")
    canvas.paint((0, 0, 0), (a + fat - 2, b + fat - 2, _LONG), adipose, "cylinder")
    canvas.paint((0, 0, rng.uniform(-80, 80)), (a, b, _LONG), muscle)
    canvas.paint((0, -4, 0), (cavity * a, 0.8 * b, _LONG), rng.choice([adipose, adipose, 10]), "cylinder")
    for angle in rng.uniform(0, 2 * np.pi, 24):
        sine, cosine = np.sin(angle), np.cos(angle)
        depth = rng.uniform(cavity, 1)
        centre = (depth * a * cosine, depth * b * sine, rng.uniform(-150, 150))
        turn = np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])
        is_fat = rng.random() < 0.5
        radii = (
            rng.uniform(1, 3) if is_fat else rng.uniform(4, 6 + fat / 3),
            *rng.uniform((12, 30), (34, 80)),
        )
        canvas.paint(centre, radii, adipose if is_fat else muscle, turn=turn, inside=True)


def _organ(canvas: Canvas, rng: Generator, centre: ArrayLike, radii: ArrayLike, value: float) -> None:
    size = np.multiply(radii, rng.uniform(0.88, 1.08, 3))
    turn = random_turn(rng, 12) if size.max() < 60 else None
    canvas.paint(np.add(centre, rng.normal(0, 2, 3)), size, value, turn=turn)


def _bowel(canvas: Canvas, rng: Generator, centre: ArrayLike, reach: ArrayLike) -> None:
    """Loops that hold fluid, contrast or gas."""
    along = np.linspace(0, 1, 36)[:, None]
    for _ in range(rng.integers(5, 11)):
        loop = np.add(
            centre, np.sin(rng.uniform(0, 7, 3) + along * rng.uniform(-3, 3, 3)) * np.asarray(reach)
        )
        radius = rng.uniform(7, 13)
        canvas.beads(loop, radius, rng.uniform(25, 80))
        content = rng.choice([-1000, -1000, -300, 10, 250])
        canvas.beads(loop[rng.integers(25) :][:16], radius - rng.uniform(2, 5), content)


def _vessels(canvas: Canvas, rng: Generator, root: np.ndarray, side: int, value: float) -> None:
    """A tree that branches from the hilum into the lung."""
    starts, headings = np.tile(root, (12, 1)), rng.normal((0.8 * side, 0, 0), (0.4, 0.8, 1.1), (12, 3))
    for radius, length in ((3.4, 28), (2.3, 24), (1.6, 20), (1.1, 18), (0.7, 16)):
        headings /= np.linalg.norm(headings, axis=1, keepdims=True)
        points = starts + np.linspace(0, length, 14)[:, None, None] * headings
        canvas.beads(points.reshape(-1, 3), radius, value, within=(-900, -300))
        starts = np.repeat(points[-1], 2, axis=0)
        headings = rng.normal(np.repeat(headings, 2, axis=0), 0.5)


def _spine(
    canvas: Canvas, rng: Generator, y: float, radius: float, lowest: float = -170, highest: float = 170
) -> np.ndarray:
    """Returns the levels of the vertebrae."""
    pitch, cortex, marrow = radius * rng.uniform(1.3, 1.6), rng.uniform(450, 900), rng.uniform(100, 300)
    levels, phase = np.arange(lowest + rng.uniform(0, pitch), highest, pitch), rng.uniform(0, 7)
    for z in levels:
        body = np.array([3 * np.sin(z / 70 + 2 * phase), y - 6 + 6 * np.sin(z / 110 + phase), z])
        canal, size = np.add(body, (0, 1.25 * radius, 0)), np.array([radius, 0.85 * radius, 0.4 * pitch])
        canvas.paint(body, (*size[:2], 0.6 * pitch), 80, "cylinder")
        canvas.paint(np.add(canal, (0, 4, 0)), (1.7 * radius, 5, 0.25 * pitch), cortex)
        canvas.paint(
            np.add(canal, (0, 0.7 * radius, -4)), (4, 0.7 * radius, 0.3 * pitch), cortex, inside=True
        )
        canvas.paint(canal, (12, 12, 0.3 * pitch), cortex, "cylinder")
        canvas.paint(canal, (7.5, 7.5, pitch), 25, "cylinder")
        canvas.paint(body, size, cortex, "cylinder")
        canvas.paint(body, size - 2, marrow, "cylinder")
    return levels


def _ribs(canvas: Canvas, rng: Generator, levels: np.ndarray, a: float, b: float) -> None:
    half = np.linspace(0.25, rng.uniform(2.2, 2.7), 80)
    turn = np.concatenate([-half, half])
    rib = np.column_stack([a * np.sin(turn), b * np.cos(turn), -rng.uniform(10, 28) * np.abs(turn)])
    points, radius = (rib + levels[:, None, None] * (0, 0, 1)).reshape(-1, 3), rng.uniform(4, 5.9)
    canvas.beads(points, radius, rng.uniform(450, 900))
    canvas.beads(points, radius - 2.2, rng.uniform(120, 320))
