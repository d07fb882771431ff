"""Views are binned as pixels are, once they are denser than the voxels can use."""

from dataclasses import replace

import numpy as np

from eureca.frames import Frames
from eureca.geometry import ConeBeam, FieldOfView, covered_arc
from eureca.scan import Scan

_FEWEST = 200
"""At least this many views remain."""


def merged(scan: Scan, voxel: float) -> Scan:
    """With the mean of each run of views whose rays stay within `voxel` mm of each other in the field.

    A ray is the mean of its measured parts, and counts as measured if at least half of them were.
    Nothing is decoded yet.
    """
    geometry, masks = scan.geometry, scan.distinct_masks()
    groups = _groups(geometry, voxel, len(scan) // _FEWEST)
    if len(groups) == len(scan):
        return scan

    def mean(index: int) -> np.ndarray:
        views = groups[index]
        if len(masks) == 1:
            return np.asarray(sum(scan.projections[view] for view in views) / np.float32(len(views)))
        total = sum(np.where(masks[view], scan.projections[view], 0) for view in views)
        return np.asarray(total / np.maximum(masks[views].sum(axis=0, dtype=np.float32), 1))

    arc, mask = covered_arc(geometry.angles), None if scan.mask is None else masks[0]
    if len(masks) > 1:
        mask = np.array([masks[views].mean(axis=0) >= 0.5 for views in groups])
    poses = {name: getattr(geometry, name) for name in ("sad", "sdd", "shift_u", "shift_v", "turn")}
    poses["angles"] = arc.start + arc.along(geometry.angles)
    return replace(
        scan,
        projections=Frames(mean, np.arange(len(groups)), geometry.shape[1:]),
        geometry=geometry.replace(**{name: [each[g].mean() for g in groups] for name, each in poses.items()}),
        mask=mask,
    )


def _groups(geometry: ConeBeam, voxel: float, most: int) -> list[list[int]]:
    """The views in order of angle, in runs of at most `most`."""
    along = covered_arc(geometry.angles).along(geometry.angles)
    radius, scale = FieldOfView.of(geometry).radius, geometry.sad / geometry.sdd
    # About how far each of a view's settings moves a ray at the rim of the field, in mm.
    relative = [np.radians(along), np.radians(geometry.turn), np.log(geometry.sad), np.log(geometry.sdd)]
    places = np.transpose(
        [*np.multiply(relative, radius), geometry.shift_u * scale, geometry.shift_v * scale]
    )
    groups: list[list[int]] = []
    for view in np.argsort(along, kind="stable").tolist():
        if groups and len(groups[-1]) < most and np.abs(places[view] - places[groups[-1][0]]).max() <= voxel:
            groups[-1].append(view)
        else:
            groups.append([view])
    return groups
