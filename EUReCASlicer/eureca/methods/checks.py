"""What is refused before any method starts, and what the user should know about a scan's geometry."""

import numpy as np

from eureca.errors import Refusal
from eureca.frames import Frames
from eureca.geometry import ConeBeam, FieldOfView, covered_arc
from eureca.geometry.field import HALF_FAN_MIN_SPAN
from eureca.geometry.machines import check_degrees, check_units
from eureca.scan import Scan
from eureca.threads import for_each
from eureca.units import MAX_LINE_INTEGRAL


def check_scan(scan: Scan) -> None:
    trimmed = scan.trimmed()
    geometry = trimmed.geometry.stood_upright()
    if len(geometry) < 2 or covered_arc(geometry.angles).span < 1e-3:
        raise Refusal(
            "The scan has one view, which shows no depth. Give at least two, from different angles."
        )
    if min(geometry.rows, geometry.columns) < 2:
        raise Refusal(f"The measured panel is {geometry.columns}×{geometry.rows} pixels. Give at least 2×2.")
    check_units(scan.geometry)
    check_degrees(geometry.angles)
    if np.abs(geometry.shift_u).max() >= geometry.columns * geometry.pixel[0] / 2:
        raise Refusal("The panel does not reach the central ray. Check its sideways shift, and the blades.")
    if isinstance(trimmed.projections, Frames):  # each frame is checked as it is decoded
        trimmed = trimmed[:: len(trimmed) // 4 + 1]
    extremes = np.empty((len(trimmed), 2))

    def measure(view: int) -> None:
        values = (
            trimmed.projections[view]
            if trimmed.mask is None
            else trimmed.projections[view][trimmed.mask[view]]
        )
        extremes[view] = values.min(), values.max()

    for_each(len(trimmed), measure)
    broken = np.flatnonzero(~np.isfinite(extremes).all(axis=1))
    if len(broken):
        raise Refusal(
            f"{len(broken)} view(s) hold NaN or infinity, the first at "
            f"{geometry.angles[broken[0]] % 360:.1f}°. "
            "Mask or repair those pixels, or leave the views out."
        )
    lowest, highest = extremes[:, 0].min(), extremes[:, 1].max()
    if highest > MAX_LINE_INTEGRAL or highest <= 0 or -lowest > max(highest, 1):
        raise Refusal(
            f"The projections range from {lowest:g} to {highest:g}, so they are not line integrals of a "
            "patient. "
            "Convert counts I to −ln(I/I₀), where I₀ is the count in air."
        )


def geometry_warnings(geometry: ConeBeam) -> list[str]:
    span, warnings = covered_arc(geometry.angles).span, []
    if len(geometry) < 8:
        warnings.append(
            f"{len(geometry)} views leave most of the anatomy undetermined. Shapes and HU are unreliable."
        )
    if span <= 180 + 1e-3:
        warnings.append(
            f"The views cover {span:.0f}°, less than half a turn plus the fan. Edges along the missing "
            "directions are blurred, and HU are unreliable."
        )
    elif _has_gap(geometry.angles, 180, 20, np.log(len(geometry)) + 2) and not geometry.is_half_fan:
        warnings.append(
            "The views leave a wide range of directions out. "
            "Edges along them are blurred, and HU are unreliable."
        )
    if geometry.is_half_fan and span < HALF_FAN_MIN_SPAN:
        warnings.append(
            f"A half fan needs a full turn, but these views cover {span:.0f}°. Only the central "
            f"{2 * FieldOfView.of(geometry).radius:.0f} mm are measured from every side."
        )
    elif geometry.is_half_fan and _has_gap(geometry.angles, 360, 5, 3):
        warnings.append(
            "A half fan needs a full turn, but these views have a gap. HU away from the axis are unreliable."
        )
    return warnings


def _has_gap(angles: np.ndarray, period: float, least: float, times_mean: float) -> bool:
    """Whether one gap is wider than `least` degrees, and than `times_mean` even gaps."""
    ordered = np.sort(angles % period)
    return bool(
        np.diff(ordered, append=ordered[0] + period).max() > max(least, times_mean * period / len(angles))
    )
