"""The same rays on another panel: binned, stood upright, or resampled."""

from dataclasses import replace
from functools import partial

import numpy as np

from eureca.geometry import ConeBeam
from eureca.progress import Progress, silent
from eureca.scan import Scan
from eureca.threads import for_each

_VIEWS_PER_REPORT = 32


def binned(scan: Scan, pitch: tuple[float, float], progress: Progress = silent) -> Scan:
    """Average as many whole pixels as keep their width and height at the isocentre within `pitch`.

    A binned ray is the mean of its measured parts, and counts as measured if at least half of it was.
    Frames are decoded one at a time, and the result is in memory.
    """
    geometry = scan.geometry
    columns = _bins(geometry.columns, pitch[0] / geometry.pixel_at_isocentre[0])
    rows = _bins(geometry.rows, pitch[1] / geometry.pixel_at_isocentre[1])
    if rows.step == columns.step == 1:
        return scan.decoded()
    geometry = geometry.window(rows, columns)
    projections, masks = np.empty(geometry.shape, np.float32), scan.distinct_masks()
    shares = (
        None
        if scan.mask is None
        else np.array([_mean(mask.astype(np.float32), rows, columns) for mask in masks])
    )

    def work(first: int, step: int) -> None:
        view = first + step
        image = scan.projections[view]
        if shares is None:
            projections[view] = _mean(image, rows, columns)
        else:
            total = _mean(np.where(masks[view % len(masks)], image, 0), rows, columns)
            projections[view] = total / np.maximum(shares[view % len(masks)], 1e-6)

    for first in range(0, len(scan), _VIEWS_PER_REPORT):
        progress(first / len(scan), "Reading")
        for_each(min(_VIEWS_PER_REPORT, len(scan) - first), partial(work, first))
    mask = None if shares is None else np.broadcast_to(shares >= 0.5, geometry.shape)
    return replace(scan, projections=projections, geometry=geometry, mask=mask)


def upright(scan: Scan) -> Scan:
    """With the panel's columns parallel to the rotation axis."""
    return scan if scan.geometry.is_upright else resampled(scan, scan.geometry.stood_upright())


def resampled(scan: Scan, target: ConeBeam) -> Scan:
    """Interpolate linearly onto another panel that faces the same sources, at any distance from them.

    Rays that fall off the panel or on masked pixels come out masked and 0. Bin first to shrink.
    """
    from scipy import ndimage

    maps = np.linalg.inv(_pixel_to_slope(scan.geometry)) @ _pixel_to_slope(target)
    projections, mask = np.empty(target.shape, np.float32), np.empty(target.shape, bool)
    shape = target.shape[1:]

    def work(view: int) -> None:
        lit = np.ones(scan.geometry.shape[1:], bool) if scan.mask is None else scan.mask[view]
        total, share = (
            ndimage.affine_transform(values, maps[view], output_shape=shape, order=1, mode="grid-constant")
            for values in (np.where(lit, scan.projections[view], 0), lit.astype(np.float32))
        )
        mask[view] = share >= 0.5
        projections[view] = np.where(mask[view], total / np.maximum(share, 0.5), 0)

    for_each(len(scan), work)
    return replace(scan, projections=projections, geometry=target, mask=None if mask.all() else mask)


def _bins(count: int, ratio: float) -> range:
    factor = int(np.clip(ratio + 1e-6, 1, max(count // 8, 1)))
    start = count % factor // 2
    return range(start, start + count // factor * factor, factor)


def _mean(image: np.ndarray, rows: range, columns: range) -> np.ndarray:
    """Adds strided slices, which is several times faster than a mean over short axes."""
    lines = sum(image[rows.start + n : rows.stop : rows.step] for n in range(rows.step))
    total = sum(
        np.asarray(lines)[:, columns.start + n : columns.stop : columns.step] for n in range(columns.step)
    )
    return np.asarray(total) * np.float32(1 / (rows.step * columns.step))


def _pixel_to_slope(geometry: ConeBeam) -> np.ndarray:
    """[view, 3, 3], from (row, column, 1) to (u/SDD, v/SDD, 1)."""
    cos, sin = np.cos(np.radians(geometry.turn)), np.sin(np.radians(geometry.turn))
    per_row, per_column = geometry.pixel[1] * np.array([sin, -cos]), geometry.pixel[0] * np.array([cos, sin])
    first = np.array([geometry.shift_u, geometry.shift_v])
    first -= (geometry.rows - 1) / 2 * per_row + (geometry.columns - 1) / 2 * per_column
    maps = np.tile(np.eye(3), (len(geometry), 1, 1))
    maps[:, :2] = (np.array([per_row, per_column, first]) / geometry.sdd).T
    return maps
