"""How far a result's projections are from the measured ones, and how far noise and voxels would put them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from eureca.analysis.surroundings import Surroundings
from eureca.geometry import ConeBeam, FieldOfView, Grid
from eureca.methods.iterative.noise import MAX_DEPTH, noise_in_air
from eureca.projector import Projector, choose_backend, to_images
from eureca.projector.panel import binned, upright
from eureca.scan import Scan
from eureca.simulation.scanner import on_device
from eureca.volume import Reconstruction

_SHADOW_MM = 2.0
"""Of water. A ray that crosses less, noise aside, is empty."""
_BLUR_VOXELS = 0.8
"""Detail finer than a Gaussian of this width is more than the grid can hold."""
_SAMPLING_VOXELS = 0.15
"""Where the projections are smooth, sampling still leaves this many voxels' length of water."""
_OUTSIDE_ERROR = 0.1
"""Of what is fitted beside the result, this share is left to its coarse cells."""
_LEAST_RAYS = 100


@dataclass(frozen=True)
class Residual:
    """Over the rays through the patient, in mm of water. A ray counts by its inverse expected variance.

    Attributes:
        views: how many were sampled.
        expected_mm: what noise, the voxel size and the parts beside the result would leave of a true volume.
        percent: `rms_mm` against the mean measured ray.
        outside_mm, outside_share: what was put down to parts beside the result: its RMS, and its share of the
            measured attenuation.
    """

    views: int
    rms_mm: float
    expected_mm: float
    percent: float
    outside_mm: float
    outside_share: float


def residuals(
    result: Reconstruction, scan: Scan, groups: Sequence[np.ndarray], device: str = "auto"
) -> list[Residual | None]:
    """One for each group of views. It is None if too few of their rays stay within the result's length."""
    backend, grid = choose_backend(device), result.grid.moved(result.patient.from_world)
    across, along = _voxel_sizes(grid)
    sample = upright(binned(scan[np.concatenate(groups)].as_supine().trimmed(), (across, along)))
    beam, per_mm = sample.geometry, np.float32(result.provenance["mu_water"])
    lit = np.broadcast_to(sample.distinct_masks(), beam.shape)
    depth = np.where(lit, sample.projections, np.float32(0))
    in_air = np.float32(noise_in_air(sample) / np.prod(beam.pixel_at_isocentre) / per_mm**2)
    measured = depth / per_mm
    blur = _BLUR_VOXELS * np.maximum(np.divide((along, across), beam.pixel_at_isocentre[::-1]), 1)
    smooth = _smoothed(measured, lit, blur)
    variance = in_air * np.exp(np.clip(smooth * per_mm, 0, MAX_DEPTH))
    variance += _smoothed((measured - smooth) ** 2, lit, blur)
    variance += np.float32(_SAMPLING_VOXELS * max(across, along)) ** 2

    # Values below air are kept, as clipping them would bias a noisy result.
    density, lattice = on_device(result.hu, grid, lambda hu: hu / np.float32(1000) + 1, backend)
    projected = to_images(Projector(beam, lattice, backend).forward(density), backend)
    faintest = _SHADOW_MM + 3 * np.sqrt(in_air)
    shadows = replace(sample, projections=(smooth > faintest) | ~lit, mask=None)
    judged = lit & _within_length(beam, grid, result.field_of_view)[:, :, None]
    stray = judged & (smooth > 2 * faintest) & (ndimage.maximum_filter(projected, (1, 5, 5)) < _SHADOW_MM)
    surroundings = Surroundings(shadows, grid, result.field_of_view.radius, bool(stray.any()))
    difference = replace(sample, projections=measured - projected, mask=judged)

    def of(views: slice) -> Residual | None:
        rays = judged[views] & (np.maximum(smooth[views], projected[views]) > faintest)
        if np.count_nonzero(rays) < _LEAST_RAYS:
            return None
        outside = surroundings.explain(difference[views])[rays]
        weights = 1 / (variance[views][rays] + (_OUTSIDE_ERROR * outside) ** 2).astype(np.float64)
        rms, beside = (
            float(np.sqrt(np.average(values**2, weights=weights)))
            for values in (difference.projections[views][rays] - outside, outside)
        )
        path = max(float(measured[views][rays].mean()), _SHADOW_MM)
        share = min(float(outside.mean()) / path, 1.0)
        return Residual(len(rays), rms, float(weights.mean() ** -0.5), 100 * rms / path, beside, share)

    ends = np.cumsum([len(group) for group in groups])
    return [
        of(slice(end - len(group), end)) if len(group) else None
        for end, group in zip(ends, groups, strict=True)
    ]


def _smoothed(images: np.ndarray, lit: np.ndarray, width: np.ndarray) -> np.ndarray:
    """A Gaussian mean over the measured rays."""

    def gaussian(values: np.ndarray) -> np.ndarray:
        return np.asarray(ndimage.gaussian_filter(values, (0, *width), output=np.float32, truncate=2.5))

    return gaussian(images) if lit.all() else gaussian(images * lit) / np.maximum(gaussian(lit), 1e-6)


def _voxel_sizes(grid: Grid) -> tuple[float, float]:
    """Across and along the rotation axis."""
    *across, along = np.array(grid.spacing)[np.argsort(np.abs(grid.axes[2]))]
    return float(max(across)), float(along)


def _within_length(beam: ConeBeam, grid: Grid, field: FieldOfView) -> np.ndarray:
    """[view, row]: the rays that cross the result without leaving through its ends."""
    reaches = np.abs(grid.affine[2, :3]) * (np.array(grid.size) - 1) / 2
    half = 2 * reaches.max() - reaches.sum()  # a tilt shortens what is covered all the way across
    low, high = max(grid.centre[2] - half, field.bottom), min(grid.centre[2] + half, field.top)
    radius = min(field.radius, np.hypot(*np.abs(grid.bounds).max(axis=0)[:2]))
    heights = [beam.v() * ((beam.sad + side * radius) / beam.sdd)[:, None] for side in (-1, 1)]
    return np.asarray((np.minimum(*heights) >= low) & (np.maximum(*heights) <= high))
