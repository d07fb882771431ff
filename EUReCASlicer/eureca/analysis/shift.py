"""The rigid shift between a volume and its reference: the couch correction that the volume would ask for."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from eureca.analysis.metrics import aligned, overlap
from eureca.errors import Refusal
from eureca.geometry import Grid
from eureca.io.volumes import load_volume
from eureca.progress import Progress, silent
from eureca.volume import Volume

_FINEST_VOXELS = 1_200_000
"""The volumes are binned to about this many voxels, and to an eighth and a 64th for the first passes."""
_MOST_POINTS, _FEWEST_POINTS = 30_000, 200
_LEAST_EDGE_HU = 10.0
"""Per voxel. Flatter places say nothing about position."""
_LEAST_CORRELATION = 0.5
_STEPS, _SETTLED_MM = 40, 0.003


@dataclass(frozen=True)
class Shift:
    """The motion that takes the reference's anatomy to where the volume shows it.

    Attributes:
        translation: of the point at the isocentre, in mm along L, P and S.
        rotation: degrees about L, then P, then S, through the isocentre, as in `simulate`.
    """

    translation: tuple[float, ...]
    rotation: tuple[float, ...]

    @property
    def distance(self) -> float:
        return math.hypot(*self.translation)

    @property
    def angle(self) -> float:
        """Of the whole rotation about its own axis, in degrees."""
        return math.degrees(Rotation.from_euler("xyz", self.rotation, degrees=True).magnitude())

    def as_dict(self) -> dict[str, float]:
        return {
            "shift_mm": self.distance,
            "rotation_deg": self.angle,
            **{f"shift_{axis}_mm": value for axis, value in zip("lps", self.translation, strict=True)},
            **{f"rotation_{axis}_deg": value for axis, value in zip("lps", self.rotation, strict=True)},
        }


def rigid_shift(
    volume: str | Path | Volume, reference: str | Path | Volume, progress: Progress = silent
) -> Shift:
    """Register the two where both were measured. A gain and an offset in HU are allowed for."""
    volume, reference = aligned(load_volume(volume), load_volume(reference))
    shared = overlap(volume, reference)
    (box,) = ndimage.find_objects(shared.astype(np.uint8))
    grid = volume.grid.window([part.start for part in box[::-1]], shared[box].shape[::-1])
    images = [np.clip(volume.hu[box], -1000, 1000), np.clip(reference.on(grid), -1000, 1000), shared[box]]
    centre = np.array(volume.isocentre or grid.centre)

    finest = float(np.cbrt(np.prod(np.multiply(grid.size, grid.spacing)) / _FINEST_VOXELS))
    levels = [_binned(images, grid, np.maximum(np.rint(finest / np.array(grid.spacing)), 1).astype(int))]
    while len(levels) < 3 and min(levels[-1][1].size) >= 20:
        levels.append(_binned(*levels[-1], np.full(3, 2)))
    motion, correlation = np.eye(4), 0.0
    for done, (level, its_grid) in enumerate(reversed(levels)):
        progress(done / len(levels), "Measuring the shift")
        motion, correlation = _refine(level, its_grid, centre, motion)
    if not correlation >= _LEAST_CORRELATION:
        raise Refusal(
            "The volume and the reference share too few edges to measure a shift. "
            "Use more views, and check that they are of the same scan."
        )
    angles = Rotation.from_matrix(motion[:3, :3]).as_euler("xyz", degrees=True)
    return Shift(tuple(motion[:3, 3].tolist()), tuple(angles.tolist()))


def _binned(images: list[np.ndarray], grid: Grid, factors: np.ndarray) -> tuple[list[np.ndarray], Grid]:
    """Means over blocks of `factors` voxels along i, j and k."""
    factors = np.minimum(factors, grid.size)
    size = np.array(grid.size) // factors
    origin = grid.affine[:3] @ [*((factors - 1) / 2), 1]
    means = []
    for image in images:
        total = np.zeros(size[::-1], np.float32)
        for i, j, k in np.ndindex(*factors):
            total += image[k :: factors[2], j :: factors[1], i :: factors[0]][: size[2], : size[1], : size[0]]
        means.append(total / np.float32(factors.prod()))
    return means, Grid(tuple(size), tuple(factors * grid.spacing), tuple(origin), grid.direction)


def _refine(
    images: list[np.ndarray], grid: Grid, centre: np.ndarray, motion: np.ndarray
) -> tuple[np.ndarray, float]:
    """Gauss–Newton steps on the reference's edges. Returns the motion, and how well the two then agree."""
    moving, fixed, inside = (ndimage.gaussian_filter(image, 1.0, mode="constant") for image in images)
    if min(grid.size) < 2:
        return motion, 0.0
    slopes = np.gradient(fixed)[::-1]
    edges = np.flatnonzero((inside > 0.995) & (sum(slope**2 for slope in slopes) > _LEAST_EDGE_HU**2))
    if len(edges) < _FEWEST_POINTS:
        return motion, 0.0
    edges = np.sort(np.random.default_rng(0).permutation(edges)[:_MOST_POINTS])
    to_space = grid.affine
    to_space[:3, 3] -= centre
    to_index = np.linalg.inv(to_space)
    points = to_space @ np.vstack([*np.unravel_index(edges, grid.shape)[::-1], np.ones(len(edges))])
    gradients = np.column_stack([slope.ravel()[edges] for slope in slopes]) @ to_index[:3, :3]
    # Rotations are solved for as arcs at this radius, so that all six unknowns are in mm.
    radius = float(np.sqrt(np.square(points[:3]).sum(axis=0).mean()))
    truth = fixed.ravel()[edges].astype(np.float64)
    scale = np.abs(gradients).mean()
    design = np.column_stack([
        gradients, np.cross(points[:3].T, gradients) / radius,
        scale * (truth - truth.mean()) / max(truth.std(), 1), np.full(len(edges), scale),
    ])  # fmt: skip
    spline, weights = ndimage.spline_filter(moving, output=np.float32), np.ones(len(edges))
    for _ in range(_STEPS):
        where = (to_index @ motion @ points)[2::-1]
        seen = ndimage.map_coordinates(inside, where, order=1) > 0.99
        if np.count_nonzero(seen) < _FEWEST_POINTS:
            return motion, 0.0
        values = ndimage.map_coordinates(spline, where, prefilter=False)
        weighted = design.T * (weights * seen)
        # The cut-off leaves alone what the anatomy does not fix, such as the roll of a cylinder.
        step = np.linalg.lstsq(weighted @ design, weighted @ (truth - values), rcond=1e-5)[0]
        misfit = np.abs(truth - values - design @ step)
        weights = 1 / (1 + (misfit / (4 * np.median(misfit[seen]) + 1)) ** 2)
        change = np.eye(4)
        change[:3, :3], change[:3, 3] = Rotation.from_rotvec(step[3:6] / radius).as_matrix(), step[:3]
        motion = motion @ change
        if np.abs(step[:6]).max() < _SETTLED_MM:
            break
    flat = min(values[seen].std(), truth[seen].std()) < 1e-3
    return motion, 0.0 if flat else float(np.corrcoef(values[seen], truth[seen])[0, 1])
