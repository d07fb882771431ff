"""Calls that come before a reconstruction: what a scan is, which views are chosen, and what they cover."""

from dataclasses import asdict

import numpy as np

from eureca.analysis.coverage import coverage
from eureca.analysis.panel_offset import panel_offset as offset_of
from eureca.analysis.summary import describe_scan, scan_summary
from eureca.errors import require_range
from eureca.geometry import Grid, covered_arc
from eureca.geometry.trajectories import FIXED_VIEWS, trajectory_arc
from eureca.io.volumes import load_volume
from eureca.methods.checks import geometry_warnings
from eureca.scan import Scan
from eureca.volume import placement_warnings
from eureca.worker.recipes import BY_HAND, Selection
from eureca.worker.scans import selected
from eureca.worker.server import Message
from eureca.worker.session import Job

_COVERAGE_VOXELS_ACROSS = 128
_LONGEST_SHOWN_SIDE = 1024


def open_scan(job: Job, scan: Message, reference: Message | None) -> Message:
    """`signature` tells this scan from another that later takes its place on disk."""
    whole = job.scan(scan, volume := job.optional_volume(reference))
    summary, image = scan_summary(whole), _image(whole[0])
    doubts = [] if volume is None else placement_warnings(volume, whole.patient)
    summary["warnings"] = list(dict.fromkeys(summary["warnings"] + doubts))
    job.request.warnings += doubts
    bands = [band for half in np.array_split(image, 2) for band in np.array_split(half, 8, axis=1)]
    signature = [float(band.sum() / max(band.size, 1)) for band in bands]
    return {"summary": summary, "lines": describe_scan(summary), "signature": signature}


def own_reference(job: Job, scan: Message) -> Message | None:
    """The vendor's volume, if the export holds it."""
    path = job.scan(scan).reference
    job.progress(0, "Reading the vendor's volume")
    return None if path is None else job.send_volume(load_volume(path))


def panel_offset(job: Job, scan: Message) -> float:
    return offset_of(job.scan(scan))


def projection(job: Job, scan: Message, reference: Message | None, view: int) -> Message:
    """One image as the source sees it, and where its source and the corners of its panel are."""
    whole = job.scan(scan, job.optional_volume(reference))
    require_range("The index of the view", view, 0, len(whole) - 1)
    one = whole[view]
    geometry, image = one.geometry, _image(one)
    row_stride, column_stride = (-(-count // _LONGEST_SHOWN_SIDE) for count in image.shape)
    source, first, across, down = (vector[0] for vector in one.patient.as_supine(geometry).vectors())
    corners = [
        first + (u * geometry.columns - 0.5) * across + (v * geometry.rows - 0.5) * down
        for u, v in ((0, 0), (1, 0), (1, 1), (0, 1))
    ]
    return {
        "file": job.send_array(image[::row_stride, ::column_stride]),
        "pixel": (geometry.pixel[0] * column_stride, geometry.pixel[1] * row_stride),
        "brightest": float(np.percentile(image[::4, ::4], 99.9)),
        "source": _in_world(one, source[None])[0],
        "corners": _in_world(one, np.array(corners)),
    }


def plan(job: Job, scan: Message, reference: Message | None, selection: Message, quantity: str) -> Message:
    """The chosen views, and a coarse map of one `quantity` of `Coverage`, which is −1 where no ray passes."""
    whole, wanted = job.scan(scan, job.optional_volume(reference)), Selection(**selection)
    part, index = selected(whole, wanted)
    field = part.field_of_view()
    # Wider than the field, to show what only some of the views see.
    width = max(2.4 * field.radius, 100.0)
    voxel = width / _COVERAGE_VOXELS_ACROSS
    slices = int(np.clip(1.2 * (field.top - field.bottom) / voxel, 2, 2 * _COVERAGE_VOXELS_ACROSS))
    size = (_COVERAGE_VOXELS_ACROSS, _COVERAGE_VOXELS_ACROSS, slices)
    grid = Grid.centred(size, voxel, (0, 0, (field.top + field.bottom) / 2)).moved(part.patient.to_world)
    maps = coverage(part, grid=grid)
    values = {"kappa": maps.kappa, "views": maps.views, "spread": maps.spread}[quantity]
    arc = (
        covered_arc(part.geometry.angles)
        if wanted.trajectory in (BY_HAND, *FIXED_VIEWS)
        else trajectory_arc(wanted.trajectory, covered_arc(whole.geometry.angles), wanted.start, wanted.span)
    )
    return {
        "plan": {
            "indices": index,
            "start": arc.start % 360,
            "span": arc.span,
            "exposure": len(index) / len(whole),
            "warnings": geometry_warnings(part.geometry),
            **maps.summary(),
        },
        "map": {"file": job.send_array(np.where(maps.views > 0, values, -1)), "affine": grid.affine},
        "sources": _in_world(whole, whole.patient.as_supine(whole.geometry).vectors().source).round(1),
        "field": asdict(field),
        "patient": asdict(part.patient),
    }


def _image(one: Scan) -> np.ndarray:
    image = np.nan_to_num(np.asarray(one.projections[0]), nan=0, posinf=0, neginf=0)
    return image if one.mask is None else image * one.mask[0]


def _in_world(scan: Scan, points: np.ndarray) -> np.ndarray:
    to_world = scan.patient.to_world
    return points @ to_world[:3, :3].T + to_world[:3, 3]
