"""Where the solver works. It must model all that the rays cross, which can be more than the output grid."""

from types import ModuleType

import numpy as np

from eureca.geometry import ConeBeam, FieldOfView, Grid
from eureca.projector import LINE_MULTIPLE, Array, Backend, Projector, to_panels
from eureca.projector.panel import binned
from eureca.scan import Scan

Box = tuple[np.ndarray, np.ndarray]
"""The lowest and the highest corner, in mm."""

_FAINT = 0.1
"""Outside the field of view, less than this share of water's attenuation counts as air."""
_EMPTY_RAY = 0.5
"""A ray is empty if it crosses less than this many mm of water, noise aside."""
_PLANES_AT_ONCE = 16


def irradiated_box(geometry: ConeBeam) -> Box:
    """All that the beams cross, within the circle that the panel's outer edge sweeps."""
    scale = (geometry.sad / geometry.sdd)[:, None]
    radius = min(np.abs(geometry.u() * scale).max(), 0.6 * geometry.sad.min())
    heights = (geometry.v() * scale)[..., None] * (1 + np.array([-1, 1]) * radius / geometry.sad.min())
    return np.array([-radius, -radius, heights.min()]), np.array([radius, radius, heights.max()])


def shadows_of(scan: Scan, noise: float) -> Scan:
    """Some of the views, as 1 where a ray is not known to be empty."""
    sample = scan[:: max(len(scan) // 24, 1)]
    limit = _EMPTY_RAY * scan.mu_water + 5 * np.sqrt(noise / np.prod(scan.geometry.pixel_at_isocentre))
    filled = (np.asarray(sample.projections) > limit) | ~sample.distinct_masks()
    return Scan(filled, sample.geometry, sample.patient)


def fits_the_beams(shadows: Scan) -> bool:
    """Whether every view shows air on both sides of the patient."""
    return not np.asarray(shadows.projections)[..., [0, 1, -2, -1]].any()


def occupied_box(shadows: Scan, coarse: Array, grid: Grid, backend: Backend) -> Box:
    """The part of a coarse solution's grid that is not air. The solution is in units of water.

    In the field of view only an empty ray shows that a voxel is air, so no small object is lost.
    """
    in_field = FieldOfView.of(shadows.geometry).mask(grid).T
    kept = backend.xp.asarray(in_field) | (coarse > _FAINT)
    if fits_the_beams(shadows):
        kept &= backend.xp.asarray(within_all_fans(shadows.geometry, grid))
    shadows = binned(shadows, (1.5 * grid.spacing[0], 1.5 * grid.spacing[2]))
    for view in range(len(shadows)):
        # Bordered by rays that are not known to be empty, so that a voxel off the panel is kept.
        image = np.pad(
            shadows.projections[view : view + 1] > 0, ((0, 0), (1, 1), (0, 0)), constant_values=True
        )
        geometry = shadows.geometry[view : view + 1].window(
            range(-1, image.shape[1] - 1), range(image.shape[2])
        )
        projector, panels = Projector(geometry, grid, backend), to_panels(image, backend)
        kept &= (projector.backproject(panels) > 0) | (projector.backproject(1 - panels) == 0)
    kept = backend.to_host(kept)
    if not kept.any():
        return grid.bounds
    spans = [np.flatnonzero(kept.any(axis=others))[[0, -1]] for others in ((1, 2), (0, 2), (0, 1))]
    low, high = np.array(grid.origin) + (np.transpose(spans) + np.array([[-1], [1]])) * grid.spacing
    return low, high


def within_all_fans(geometry: ConeBeam, grid: Grid) -> np.ndarray:
    """A mask [x, y, 1] of the lines of voxels that no view has beside its panel."""
    x, y, _ = (values.T.astype(np.float64) for values in grid.coordinates())
    edges = geometry.u()[:, [0, -1]] + np.array([-1, 1]) * geometry.pixel[0] / 2
    within = np.ones((*grid.size[:2], 1), bool)
    for angle, sad, sdd, (low, high) in zip(
        np.radians(geometry.angles), geometry.sad, geometry.sdd, edges, strict=True
    ):
        sin, cos = np.sin(angle), np.cos(angle)
        u = sdd * (cos * x + sin * y) / (sad - sin * x + cos * y)
        within &= (u >= low) & (u <= high)
    return within


def covering(box: Box, lattice: Grid, factor: int, snap: int = 1) -> Grid:
    """Voxels `factor` times the lattice's that cover a box, with their faces on those of the lattice.

    The box is first widened to multiples of `snap` voxels. Lines along z suit the kernels.
    """
    spacing, corner = np.multiply(lattice.spacing, factor), lattice.bounds[0]
    start = np.floor((box[0] - corner) / (spacing * snap) + 1e-6) * snap
    size = np.maximum(np.ceil((box[1] - corner) / (spacing * snap) - 1e-6) * snap - start, 2 * snap).astype(
        int
    )
    spare = -size[2] % LINE_MULTIPLE
    size[2] += spare
    start[2] -= spare // (2 * snap) * snap
    return Grid(tuple(size), tuple(spacing), tuple(corner + (start + 0.5) * spacing))


def regridded(volume: Array, source: Grid, target: Grid, backend: Backend) -> Array:
    """Linear interpolation between axis-aligned grids, with 0 outside the source."""
    result, xp = backend.zeros(target.size), backend.xp
    (cells, shares), along_y, along_z = (_neighbours(source, target, axis) for axis in range(3))
    for first in range(0, len(result), _PLANES_AT_ONCE):
        planes = slice(first, first + _PLANES_AT_ONCE)
        low, high = cells[:, planes].min(), cells[:, planes].max()
        slab = _blended(_blended(volume[low : high + 1], 2, *along_z, xp), 1, *along_y, xp)
        result[planes] = _blended(slab, 0, cells[:, planes] - low, shares[:, planes], xp)
    return result


def _neighbours(source: Grid, target: Grid, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """[2, voxel]: the source's voxels below and above each of the target's, and their shares."""
    centres = target.origin[axis] + target.spacing[axis] * np.arange(target.size[axis])
    last = source.size[axis] - 1
    position = np.round((centres - source.origin[axis]) / source.spacing[axis], 6)
    inside = np.abs(position - last / 2) <= (last + 1) / 2
    below, share = np.divmod(np.clip(position, 0, last), 1)
    cells = np.array([below, np.minimum(below + 1, last)], int)
    return cells, (inside * np.array([1 - share, share])).astype(np.float32)


def _blended(volume: Array, axis: int, cells: np.ndarray, shares: np.ndarray, xp: ModuleType) -> Array:
    shape = [-1 if other == axis else 1 for other in range(3)]
    blend = volume.take(xp.asarray(cells[0]), axis)
    blend *= xp.asarray(shares[0].reshape(shape))
    if shares[1].any():
        above = volume.take(xp.asarray(cells[1]), axis)
        above *= xp.asarray(shares[1].reshape(shape))
        blend += above
    return blend
