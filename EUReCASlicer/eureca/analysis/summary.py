"""What was recognised in a scan, as data and in words."""

from typing import Any

from eureca.geometry import covered_arc
from eureca.methods.checks import geometry_warnings
from eureca.scan import Scan

_COORDINATES = {
    "isocentre": "results are centred on it",
    "ct": "in the simulated CT",
    "reference": "in the reference",
}


def scan_summary(scan: Scan) -> dict[str, Any]:
    """JSON values only. Lengths are in mm and angles in degrees."""
    geometry, field, arc = scan.geometry, scan.field_of_view(), covered_arc(scan.geometry.angles)
    return {
        "format": scan.history.get("format", "arrays"),
        "orientation": scan.history.get("orientation", "as given"),
        "views": len(scan),
        "arc_start": arc.start,
        "arc_span": arc.span,
        "columns": geometry.columns,
        "rows": geometry.rows,
        "pixel": list(geometry.pixel),
        "sad": float(geometry.sad.mean()),
        "sdd": float(geometry.sdd.mean()),
        "panel_shift": [float(geometry.shift_u.mean()), float(geometry.shift_v.mean())],
        "fan": "half" if geometry.is_half_fan else "full",
        "field_diameter": 2 * field.radius,
        "field_length": field.top - field.bottom,
        "masked_share": 1 - float(scan.distinct_masks().mean()),
        "position": scan.patient.position,
        "isocentre": list(scan.patient.isocentre),
        "coordinates": scan.patient.coordinates,
        "mu_water": scan.mu_water,
        "corrections": scan.history.get("corrections", []),
        "has_reference": scan.reference is not None,
        "notes": scan.history.get("notes", []),
        "warnings": [*scan.history.get("warnings", ()), *geometry_warnings(scan.trimmed().geometry)],
        "angles": (geometry.angles % 360).tolist(),
    }


def describe_scan(summary: dict[str, Any]) -> list[tuple[str, str]]:
    """Labelled lines for people."""
    lines = {
        "Format": "{format}",
        "Orientation": "{orientation}",
        "Views": "{views}, over {arc_span:.0f}° from {arc_start:.0f}°",
        "Panel": "{columns}×{rows} pixels of {pixel[0]:.4g}×{pixel[1]:.4g} mm, {masked_share:.0%} masked",
        "Distances": "{sad:.1f} mm to the axis, {sdd:.1f} mm to the panel",
        "Fan": "{fan}; panel shifted by {panel_shift[0]:.1f}, {panel_shift[1]:.1f} mm",
        "Field of view": "{field_diameter:.0f} mm across, {field_length:.0f} mm long",
        "Patient": "{position}",
        "Isocentre": "{isocentre[0]:.1f}, {isocentre[1]:.1f}, {isocentre[2]:.1f} mm LPS, "
        + _COORDINATES[summary["coordinates"]],
        "Water": "{mu_water:.4g} per mm",
    }
    described = [(label, line.format_map(summary)) for label, line in lines.items()]
    if summary["corrections"]:
        described.append(("Corrections", ", ".join(summary["corrections"])))
    return described + [
        (label, text) for label, key in (("Note", "notes"), ("Warning", "warnings")) for text in summary[key]
    ]
