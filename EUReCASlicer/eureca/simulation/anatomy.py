"""Seeded procedural bodies and physics phantoms, to widen a small set of training CTs."""

import numpy as np

from eureca.errors import Refusal
from eureca.simulation.body_parts import CanvasFor, head, pelvis, torso
from eureca.simulation.couches import ROOM_MM, on_random_couch
from eureca.simulation.shapes import Canvas, Shape, random_turn
from eureca.volume import Volume

# Air, lung foam, polymethylpentene, polyethylene, polystyrene, water, acrylic, acetal, bone, PTFE, aluminium.
_MATERIALS = (-1000, -1000, -700, -200, -100, -35, 0, 20, 120, 340, 700, 990, 1900)


def random_body(rng: np.random.Generator, voxel: float = 2.0, kind: str | None = None) -> Volume:
    """A "torso", "pelvis", "head" or "phantom" in HU, about the origin and up to 300 mm long.

    Without `kind`, a third are phantoms. Half lie on a couch.
    """
    kinds = {"torso": torso, "pelvis": pelvis, "head": head, "phantom": _phantom}
    kind = kind or str(rng.choice(list(kinds), p=[1 / 3, 1 / 6, 1 / 6, 1 / 3]))
    if kind not in kinds:
        raise Refusal(f"There is no body called {kind!r}. Choose from {', '.join(kinds)}.")
    on_couch = rng.random() < 0.5

    def canvas_for(width: float, depth: float, length: float) -> Canvas:
        couch_width = max(width, rng.uniform(260, 440)) if on_couch else width
        return Canvas.of_air((couch_width + 8, depth + 8 + on_couch * ROOM_MM, length), voxel)

    body = kinds[kind](rng, canvas_for).volume()
    return on_random_couch(body, rng) if on_couch else body


def _phantom(rng: np.random.Generator, canvas_for: CanvasFor) -> Canvas:
    """A block of water or plastic with rods, spheres, slabs, holes and beads."""
    shapes: tuple[Shape, ...] = ("cylinder", "box", "ellipsoid")
    shape = shapes[rng.choice(3, p=[0.65, 0.25, 0.1])]
    width = rng.uniform(40, 165)
    radii = np.array([width, width * rng.choice([1, rng.uniform(0.55, 1)]), rng.uniform(40, 146)])
    canvas = canvas_for(2 * radii[0], 2 * radii[1], min(300, 2 * radii[2] + 24))
    if rng.random() < 0.5:
        canvas.paint((0, 0, 0), radii, rng.choice([120, 340, 990]), shape)
        radii -= rng.uniform(2, 10)
    base = rng.choice([0, 0, 120, rng.uniform(-120, 200)])
    canvas.paint((0, 0, 0), radii, base, shape)

    def material() -> float:
        return float(rng.choice(_MATERIALS) if rng.random() < 0.7 else base + rng.uniform(-80, 80))

    for _ in range(rng.integers(3)):
        level, half = rng.uniform(-0.8, 0.8) * radii[2], rng.uniform(3, 25)
        slab = (*radii[:2] * rng.uniform(0.5, 0.95), half)
        canvas.paint((0, 0, level), slab, material(), "box" if shape == "box" else "cylinder", inside=True)
    for _ in range(rng.integers(4)):
        count, ring, size = rng.integers(1, 10), rng.uniform(0.2, 0.75), rng.uniform(2, 0.14 * width + 2)
        level, half = rng.uniform(-0.6, 0.6) * radii[2], rng.choice([rng.uniform(8, 40), 300])
        for angle in rng.uniform(0, 7) + np.arange(count) * 2 * np.pi / count:
            centre = (ring * radii[0] * np.cos(angle), ring * radii[1] * np.sin(angle), level)
            canvas.paint(centre, (size, size, half), material(), "cylinder", inside=True)
    for _ in range(rng.integers(12)):
        solid = shapes[rng.integers(3)]
        sizes = rng.uniform(2, 0.2 * width, 1 if solid == "ellipsoid" else 3)
        turn = random_turn(rng, rng.choice([0, 90]))
        canvas.paint(rng.uniform(-0.6, 0.6, 3) * radii, sizes, material(), solid, turn, inside=True)
    beads = rng.uniform(-0.55, 0.55, (rng.choice([0, int(rng.integers(1, 16))]), 3)) * radii
    canvas.beads(beads, rng.uniform(0.8, 2.5), rng.uniform(1000, 4000))
    return canvas
