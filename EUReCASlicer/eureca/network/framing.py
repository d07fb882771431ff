"""Bringing a scan into a model's frame, order and detector."""

from typing import NamedTuple

import numpy as np

from eureca.errors import Refusal
from eureca.geometry import ConeBeam, Grid
from eureca.network.angular import arc_order
from eureca.network.catalogue import TrainedViews
from eureca.network.config import SOURCE_ANGLE_AT_THETA_0, Frame
from eureca.network.folder import ModelFolder
from eureca.network.unmeasured import complete_views, field_warnings
from eureca.progress import Progress, silent
from eureca.projector.panel import binned, resampled
from eureca.scan import Scan

MAX_ZOOM = 0.15  # by which another source distance may change the size of the anatomy that the model sees
MAX_WOBBLE = 0.01  # of the source distance, between views
SAME_PIXEL = 0.05  # of a pixel, anywhere on the detector
VIEWS_AT_ONCE = 16
MAX_VIEWS = 256  # the feature maps of all views are in memory together


class FramedScan(NamedTuple):
    views: np.ndarray  # [view, row, column] on the model's detector, in arc order
    angles: np.ndarray  # θ in degrees
    grid: Grid  # where the model's voxels lie in the patient
    warnings: tuple[str, ...]


def measured_views(scan: Scan) -> Scan:
    """Without the views in which every ray is masked."""
    lit = np.ones(len(scan), bool) if scan.mask is None else scan.mask.any(axis=(1, 2))
    if not lit.any():
        raise Refusal("Every ray of the scan is masked. Check the blade positions.")
    return scan if lit.all() else scan[lit]


def frame_angles(geometry: ConeBeam) -> np.ndarray:
    """θ of each view. Rounding keeps an angle that lies on the edge of a sector from slipping across it."""
    return (np.round(geometry.angles - SOURCE_ANGLE_AT_THETA_0, 6) % 360).astype(np.float32)


def into_frame(scan: Scan, model: ModelFolder, progress: Progress = silent) -> FramedScan:
    """The views of a head-first supine scan as the model expects them, or a refusal with the reason."""
    if len(scan) > MAX_VIEWS:
        raise Refusal(
            f"The scan has {len(scan)} views, and the network takes at most {MAX_VIEWS}. "
            "Choose fewer, for example with --views 100, or use the method iterative."
        )
    frame = model.frame
    zoom = _zoom(scan.geometry, frame)
    angles = frame_angles(scan.geometry)
    order = arc_order(angles)
    shape = (len(scan), frame.rows, frame.columns)
    views, mask = np.empty(shape, np.float32), np.empty(shape, bool)
    for start in range(0, len(scan), VIEWS_AT_ONCE):
        progress(start / len(scan), "Fitting the views to the model")
        batch = slice(start, start + VIEWS_AT_ONCE)
        fitted = _on_detector(scan[order[batch]], frame, zoom)
        views[batch], mask[batch] = fitted.projections, True if fitted.mask is None else fitted.mask
    complete_views(views, mask)
    warnings = (
        [] if model.knows_panel(scan.geometry) else field_warnings(views, mask, scan.geometry.is_half_fan)
    )
    if abs(zoom - 1) > MAX_WOBBLE:
        warnings.append(
            f"The source is {scan.geometry.sad.mean():.0f} mm from the axis, "
            f"not {frame.source_distance:.0f} mm, so the model sees the anatomy at {1 / zoom:.0%} of its "
            "size. The result is at true size."
        )
    angles = _in_trained_sectors(angles[order], model.trained, model.architecture.sectors)
    return FramedScan(views, angles, Grid.centred(frame.size, frame.voxel * zoom), tuple(warnings))


def _zoom(geometry: ConeBeam, frame: Frame) -> float:
    """Millimetres in the patient per millimetre of the frame. Scaling all lengths alike keeps every ray."""
    distance = float(geometry.sad.mean())
    if np.ptp(geometry.sad) > MAX_WOBBLE * distance:
        raise Refusal(
            f"The source moves between {geometry.sad.min():.0f} and {geometry.sad.max():.0f} mm from the "
            "axis, and the network knows only a circle. Use the method iterative."
        )
    if abs(distance / frame.source_distance - 1) > MAX_ZOOM:
        raise Refusal(
            f"The source is {distance:.0f} mm from the axis, and the model was trained for "
            f"{frame.source_distance:.0f} mm. Use the method iterative, or a model trained for this machine."
        )
    return distance / frame.source_distance


def _on_detector(scan: Scan, frame: Frame, zoom: float) -> Scan:
    scan = binned(scan, (frame.pixel * zoom,) * 2)
    detector = frame.cone_beam(scan.geometry.angles - SOURCE_ANGLE_AT_THETA_0)
    return scan if _has_same_rays(scan.geometry, detector) else resampled(scan, detector)


def _has_same_rays(panel: ConeBeam, detector: ConeBeam) -> bool:
    if panel.shape != detector.shape or not panel.is_upright:
        return False
    scale = (detector.sdd / panel.sdd)[:, None]
    misses = (panel.u() * scale - detector.u(), panel.v() * scale - detector.v())
    return all(np.abs(miss).max() <= SAME_PIXEL * detector.pixel[0] for miss in misses)


def _in_trained_sectors(angles: np.ndarray, trained: TrainedViews | None, sectors: int) -> np.ndarray:
    """A model of fixed views has never seen the other sectors, into which a slight miss would put a view."""
    if trained is None or not trained.fixed or not trained.include(angles):
        return angles
    fixed, width = np.array(trained.fixed, np.float32), 360 / sectors
    return np.where(angles // width == fixed // width, angles, fixed)
