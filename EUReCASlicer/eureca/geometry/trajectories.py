"""Which source angles a trajectory asks for, and which views of a scan stand for them."""

import numpy as np
from numpy.typing import ArrayLike

from eureca.errors import Refusal, require_range
from eureca.geometry.arcs import Arc, covered_arc, separation
from eureca.geometry.cone import MAX_VIEWS
from eureca.geometry.machines import check_degrees
from eureca.geometry.patient import PatientFrame

TRAJECTORIES = {
    "uniform": "Evenly over the whole scan",
    "half-scan": "211° half scan, stratified random draws",
    "arc120": "Evenly over 120°",
    "arc90": "Evenly over 90°",
    "arc": "Evenly over any arc",
    "four": "Four fixed views",
    "two": "Two orthogonal views",
    "random": "At random over the whole scan",
}

_SPANS = {"half-scan": 211.0, "arc120": 120.0, "arc90": 90.0, "four": 134.0, "two": 90.0}
FIXED_VIEWS = {"four": (0.0, 44.0, 90.0, 134.0), "two": (0.0, 90.0)}
_USUAL_STARTS = {"half-scan": -126.0, "arc120": 0.0, "arc90": 0.0, "four": 90.0, "two": 0.0}

TOLERANCE = 2.5
"""Degrees by which a view may always miss the angle that it stands for."""


def trajectory_arc(
    trajectory: str, within: Arc, start: float | None = None, span: float | None = None
) -> Arc:
    """The arc of a trajectory. Without `start` it begins where the paper's does, if that fits `within`."""
    if trajectory not in TRAJECTORIES:
        raise Refusal(f"{trajectory!r} is not a trajectory. Use one of {', '.join(TRAJECTORIES)}.")
    if trajectory in _SPANS:
        if span is not None and span != _SPANS[trajectory]:
            raise Refusal(
                f"The {trajectory} trajectory spans {_SPANS[trajectory]:g}°. For another span use arc."
            )
        span = _SPANS[trajectory]
        if trajectory == "half-scan" and within.span >= 180:
            span = min(span, within.span)  # other machines' short scans are about 200°
    elif span is None:
        if trajectory == "arc":
            raise Refusal("The arc trajectory needs a span in degrees.")
        span = (
            within.span
            if start is None or within.is_full
            else within.span - float(within.along(start, TOLERANCE))
        )
        if span <= 0:
            raise Refusal(f"The scan has no views at {start:g}°: {_describe(within)}. Choose another start.")
    else:
        require_range("The span", span, 10, 360, "degrees")
    if start is None:
        start = _USUAL_STARTS.get(trajectory, within.start)
        if not _fits(Arc(start, span), within, 1e-3):
            start = within.start
    require_range("The start angle", start, -720, 720, "degrees")
    return Arc(start, span)


def four_view_start(patient: PatientFrame, within: Arc) -> float | None:
    """Where the four views begin so that they meet this patient as the paper's do, if that fits `within`."""
    ends = patient.source_angles(_USUAL_STARTS["four"] + np.array([0, _SPANS["four"]]))
    return float(ends.min()) if _fits(Arc(ends.min(), _SPANS["four"]), within, 1e-3) else None


def trajectory_angles(trajectory: str, arc: Arc, views: int | None, seed: int = 0) -> np.ndarray:
    """Source angles in degrees, rising from the start of the arc."""
    if trajectory in FIXED_VIEWS:
        fixed = FIXED_VIEWS[trajectory]
        if views not in (None, len(fixed)):
            raise Refusal(
                f"The {trajectory} trajectory has {len(fixed)} views, not {views}. Leave the count out."
            )
        return arc.start + np.array(fixed)
    if views is None or views != int(views):
        raise Refusal(f"The {trajectory} trajectory needs a whole number of views.")
    require_range("The number of views", views, 2, MAX_VIEWS)
    require_range("The seed", seed, 0, 2**63)
    views, random = int(views), np.random.default_rng(seed)
    if trajectory == "half-scan":
        # Twice as many strata as views; a coin picks the even or the odd ones, and each gives one view.
        fractions = (2 * np.arange(views) + random.integers(2) + random.random(views)) / (2 * views)
    elif trajectory == "random":
        fractions = np.sort(random.random(views))
    else:
        fractions = np.linspace(0, 1, views, endpoint=not arc.is_full)
    return arc.start + arc.span * fractions


def choose_views(
    available: ArrayLike,
    views: int | None = None,
    trajectory: str = "uniform",
    seed: int = 0,
    start: float | None = None,
    span: float | None = None,
) -> np.ndarray:
    """Indices of distinct views that follow a trajectory, in the order of acquisition.

    Without `views`, all the views on the trajectory's arc.
    """
    angles = np.asarray(available, dtype=np.float64)
    covered = covered_arc(angles)
    arc, reach = trajectory_arc(trajectory, covered, start, span), _reach(angles)
    if not _fits(arc, covered, reach):
        raise Refusal(
            f"The trajectory needs {arc.span:g}° from {arc.start % 360:g}°, but {_describe(covered)}. "
            "Choose a start and a span within that."
        )
    if trajectory in FIXED_VIEWS:
        return views_at(angles, trajectory_angles(trajectory, arc, views))
    slack = _half_step(angles) if views else 1e-3  # a view just outside may be the nearest to an end
    along = arc.along(angles, slack)
    candidates = np.flatnonzero(along <= arc.span + slack)
    if views is None:
        return candidates
    wanted = trajectory_angles(trajectory, arc, views, seed) - arc.start
    if views > len(candidates):
        raise Refusal(
            f"{views} views were asked for, but the scan has {len(candidates)} there. Ask for fewer."
        )
    candidates = candidates[np.argsort(along[candidates], kind="stable")]
    positions = along[candidates]
    nearest = np.searchsorted((positions[1:] + positions[:-1]) / 2, wanted)
    # Where two angles want the same view, the later one moves on; at the end of the arc they move back.
    rank = np.arange(len(wanted))
    distinct = np.minimum(np.maximum.accumulate(nearest - rank), len(candidates) - len(wanted)) + rank
    return np.sort(candidates[distinct])


def views_at(available: ArrayLike, wanted: ArrayLike) -> np.ndarray:
    """Indices of the view nearest to each wanted angle, in the order of acquisition."""
    angles, targets = np.asarray(available, dtype=np.float64), np.ravel(wanted).astype(np.float64)
    require_range("The number of angles", len(targets), 1, len(angles))
    check_degrees(targets)
    chosen: dict[int, float] = {}
    reach = _reach(angles)
    for target in targets:
        misses = separation(angles, target)
        view = int(np.argmin(misses))
        if not misses[view] <= reach:
            raise Refusal(
                f"The scan has no view at {target:g}°: {_describe(covered_arc(angles))}. "
                "Choose another angle."
            )
        if view in chosen:
            raise Refusal(
                f"{chosen[view]:g}° and {target:g}° are the same view of this scan. List each view once."
            )
        chosen[view] = target
    return np.array(sorted(chosen))


def _half_step(angles: np.ndarray) -> float:
    steps = np.diff(np.sort(angles % 360))
    return min(float(np.median(steps)) / 2 + 1e-6, 10) if len(steps) else 0.0


def _reach(angles: np.ndarray) -> float:
    """How far a view may be from the angle that it stands for."""
    return max(_half_step(angles), TOLERANCE)


def _fits(arc: Arc, within: Arc, slack: float) -> bool:
    return within.is_full or float(within.along(arc.start, slack)) + arc.span <= within.span + slack


def _describe(arc: Arc) -> str:
    return (
        "its views go all round"
        if arc.is_full
        else f"its views cover {arc.span:.0f}° from {arc.start % 360:.0f}°"
    )
