"""The panel's sideways offset, from the projections alone."""

import numpy as np

from eureca.errors import Refusal
from eureca.geometry import covered_arc
from eureca.projector.panel import binned, upright
from eureca.scan import Scan

_SEARCH_MM = 12.0
_MOST_VIEWS = 240
_BAND_MM = 6.0


def panel_offset(scan: Scan) -> float:
    """The mm to add to the panel's sideways shift, at the panel. It is 0 if the geometry is right.

    In the plane of the source, the ray at source angle φ and fan angle γ is measured again at
    φ + 180° − 2γ and −γ. The offset is the one at which these pairs agree best.
    """
    from scipy import interpolate

    arc = covered_arc(scan.geometry.angles)
    if arc.span < 190 or len(scan) < 30:
        raise Refusal(
            "The panel's offset can be checked only with at least 30 views over more than 190°. "
            "Use the whole scan."
        )
    scan = scan.select(min(len(scan), _MOST_VIEWS)).trimmed()
    pitch = max(scan.geometry.pixel_at_isocentre[0], scan.field_of_view().radius / 256)
    scan = upright(binned(scan, (pitch, pitch)))
    geometry, u = scan.geometry, scan.geometry.u()
    band = (np.abs(geometry.v()) <= max(_BAND_MM * scan.field_of_view().radius / 250, geometry.pixel[1]))[
        ..., None
    ] & scan.distinct_masks()
    with np.errstate(invalid="ignore"):
        lines = np.where(band, scan.projections, 0).sum(axis=1) / band.sum(axis=1)
    # One row of the sinogram per angle, on the mean panel: the true one sags a little from view to view.
    along, first = np.unique(arc.along(geometry.angles), return_index=True)
    common, sdd = u.mean(axis=0), geometry.sdd.mean()
    sinogram = np.array([np.interp(common, u[view], lines[view], np.nan, np.nan) for view in first])
    if arc.is_full:
        along, sinogram = np.append(along, along[0] + 360), np.vstack([sinogram, sinogram[:1]])
    measured = interpolate.RegularGridInterpolator((along, common), sinogram, bounds_error=False)

    def disagreement(offset: float) -> float:
        reach = min(-common[0] - offset, common[-1] + offset)
        position = np.linspace(-reach, reach, 129)
        angle = (along[1:, None] + along[:-1, None]) / 2
        opposite = (angle + 180 - 2 * np.degrees(np.arctan(position / sdd))) % 360
        one, other = measured((angle, position - offset)), measured((opposite, -position - offset))
        both = np.isfinite(one + other)
        return (
            float(np.abs(one - other)[both].mean() / max(one[both].std(), 1e-6))
            if reach > 0 and both.sum() > 100
            else np.inf
        )

    offsets = np.linspace(-_SEARCH_MM, _SEARCH_MM, 49)
    costs = np.array([disagreement(offset) for offset in offsets])
    best = int(costs.argmin())
    if best in (0, len(offsets) - 1) or not costs[best] < 0.8 * np.median(costs):
        raise Refusal(
            f"Opposite views agree at no offset within {_SEARCH_MM:g} mm. "
            "Check the rotation direction and the "
            "panel's shift, or use a scan with more detail in the central plane."
        )
    fine = np.linspace(offsets[best - 1], offsets[best + 1], 21)
    return round(float(min(fine, key=disagreement)), 2)
