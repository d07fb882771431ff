"""Changes made to a CT, to see whether a method shows what is there and only that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any

import numpy as np
from scipy import ndimage

from eureca.analysis.metrics import body_mask
from eureca.errors import Refusal, require_range
from eureca.geometry import Grid
from eureca.simulation.inserts import Insert, soft_tissue_places, with_inserts
from eureca.simulation.shapes import solid
from eureca.volume import Volume, resample

LESIONS = {f"{mm} mm, {hu:+} HU": (mm, hu) for mm, hu in product((10, 20), (50, -50, 200, -200))}
ALL_LESIONS, _MARKER, _RIB = "all lesions", "metal marker", "piece of rib"
KINDS = (ALL_LESIONS, *LESIONS, _MARKER, _RIB)
"""In the order of the tables."""
_APART_MM = 32.0
_BONE_HU, _MUSCLE_HU, _FAT_HU = 150, 30, -100
_RIB_PIECE_MM, _RIB_FROM_MIDLINE_MM = 40.0, 65.0


@dataclass(frozen=True)
class Change:
    """`weights`, on a part of the CT's grid, says how much of each voxel it concerns."""

    kind: str
    removed: bool
    weights: Volume

    def measure(
        self, truths: Sequence[np.ndarray], results: Sequence[np.ndarray], grid: Grid
    ) -> dict[str, Any]:
        """From the volumes without and with the changes, on `grid`.

        `recovered` is the share of the true change that the results differ by. `came_back` is the share of a
        removed structure's contrast that the result shows although it was not there.
        """
        box, _ = solid(grid, self.weights.grid.centre, np.ptp(self.weights.grid.bounds, axis=0) / 2, "box")
        start, size = np.array([(part.start, part.stop - part.start) for part in box[::-1]]).T
        weights = resample(self.weights.hu, self.weights.grid, grid.window(start, size), 0)
        plain, changed, seen_plain, seen_changed = (
            float(np.sum(weights * hu[box], dtype=np.float64)) for hu in (*truths, *results)
        )
        row = {
            "change": self.kind,
            **dict(zip("LPS", self.weights.grid.centre.round(1).tolist(), strict=True)),
        }
        if changed == plain:  # it fell between coarse voxels
            return row
        row["recovered"] = (seen_changed - seen_plain) / (changed - plain)
        return row | ({"came_back": (seen_changed - changed) / (plain - changed)} if self.removed else {})


@dataclass(frozen=True)
class Changes:
    """How many of each to make in a CT. All go into one copy of it.

    Attributes:
        lesions: of each size and contrast.
        ribs: pieces of rib that become muscle.
        spheres: L, P, S and diameter in mm of parts that become fat.
    """

    lesions: int = 0
    markers: int = 0
    ribs: int = 0
    spheres: tuple[tuple[float, ...], ...] = ()

    def __post_init__(self) -> None:
        for name in ("lesions", "markers", "ribs"):
            require_range(f"The number of {name}", getattr(self, name), 0, 50)
        for *centre, diameter in self.spheres:
            require_range("The diameter to remove", diameter, 4, 200, "mm")
            require_range(
                "The distance of its centre from the origin", float(np.linalg.norm(centre)), 0, 1e5, "mm"
            )

    def __bool__(self) -> bool:
        return bool(self.lesions or self.markers or self.ribs or self.spheres)

    def apply(self, ct: Volume, allowed: np.ndarray, rng: np.random.Generator) -> tuple[Volume, list[Change]]:
        """The changed copy of an axis-aligned CT. There are fewer changes if `allowed` has no room."""
        hu, free, changes = ct.hu.copy(), allowed.copy(), []

        def reserve(centre: Sequence[float], diameter: float) -> None:
            box, share = solid(ct.grid, centre, diameter / 2 + 10)
            free[box] &= share == 0

        for *centre, diameter in self.spheres:
            box, share = solid(ct.grid, centre, diameter / 2)
            if not (allowed[box] & (share > 0.5)).any():
                raise Refusal(
                    "The sphere to remove lies outside the CT, grid or field. Give its centre in LPS."
                )
            hu[box] += share * (_FAT_HU - hu[box])
            changes.append(Change(f"{diameter:g} mm sphere", True, _part(ct.grid, box, share)))
            reserve(centre, diameter)
        for centre, box, piece in islice(_rib_pieces(ct, free, rng), self.ribs):
            whole = ndimage.binary_dilation(piece, iterations=round(2 / min(ct.grid.spacing)) or 1)
            hu[box] = np.where(whole, np.minimum(hu[box], _MUSCLE_HU), hu[box])
            changes.append(Change(_RIB, True, _part(ct.grid, box, piece)))
            reserve(centre, 1.5 * _RIB_PIECE_MM)

        # In turn, so that a small body still gets some of each.
        rounds = [[*LESIONS] * (n < self.lesions) + [_MARKER] * (n < self.markers) for n in range(50)]
        kinds = [kind for each in rounds for kind in each]
        places = soft_tissue_places(ct, rng, 4 * len(kinds), 10, _APART_MM, free)
        inserts = []
        for kind, place in zip(kinds, places, strict=False):
            insert = Insert(tuple(place), *LESIONS[kind]) if kind in LESIONS else Insert.marker(place)
            changes.append(Change(kind, False, _part(ct.grid, *insert.share(ct.grid))))
            inserts.append(insert)
        return with_inserts(replace(ct, hu=hu), inserts), changes


def _part(grid: Grid, box: tuple[slice, ...], weights: np.ndarray) -> Volume:
    return Volume(weights, grid.window([part.start for part in box[::-1]], weights.shape[::-1]))


def _rib_pieces(
    ct: Volume, free: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[list[float], tuple[slice, ...], np.ndarray]]:
    """Bone beside a lung and away from the spine: its centre, a box about it, and its voxels there."""
    body, (x, _, _) = body_mask(ct.hu), ct.grid.coordinates()
    bone = body & (ct.hu > _BONE_HU)
    if not bone.any():
        return
    midline = np.median(np.broadcast_to(x, body.shape)[body])
    seeds = np.argwhere(bone & (ct.hu > 2 * _BONE_HU) & (np.abs(x - midline) > _RIB_FROM_MIDLINE_MM))
    for seed in rng.permutation(seeds)[:1000]:
        centre = ct.grid.affine[:3] @ [*seed[::-1], 1]
        box, share = solid(ct.grid, centre, _RIB_PIECE_MM / 2)
        within = share > 0.5
        lung = body[box] & (ct.hu[box] < -500) & (ct.hu[box] > -950)
        if not free[box][within].all() or lung[within].mean() < 0.15:
            continue
        labels, _ = ndimage.label(bone[box] & within)
        piece = labels == labels[tuple(seed - [part.start for part in box])]
        if 700 < piece.sum() * np.prod(ct.grid.spacing) < 6000:  # mm³: neither a speck nor a shoulder
            yield centre.tolist(), box, piece
