"""`eureca info`"""

import json
from argparse import ArgumentParser, Namespace

import eureca
from eureca.cli import options

_PLACEHOLDERS = {"axes": "iec", "position": "HFS"}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--check-geometry", action="store_true", help="estimate the panel's offset from the projections"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    options.add_scan(parser)


def run(arguments: Namespace) -> None:
    from eureca.analysis.summary import describe_scan, scan_summary
    from eureca.io.scans import OrientationNeeded

    missing: list[str] = []
    while True:  # a scan can be described before its orientation is known
        try:
            scan = options.open_scan(arguments)
            break
        except OrientationNeeded as needed:
            missing += needed.missing
            vars(arguments).update({name: _PLACEHOLDERS[name] for name in needed.missing})
    summary = scan_summary(scan) | {"missing": missing}
    lines = describe_scan(
        summary | ({"position": "not recorded: give --position"} if "position" in missing else {})
    )
    if "position" in missing:
        summary["position"] = None
    if "axes" in missing:
        lines.append(("Axes", "not recorded: give --axes. The angles above are as if iec."))
    if arguments.check_geometry:
        offset = summary["panel_offset"] = eureca.panel_offset(scan)
        total = arguments.panel_offset + offset
        advice = (
            "which is negligible"
            if abs(offset) < 0.5
            else f"so open the scan with --panel-offset={total:.2f}"
        )
        lines.append(("Panel offset", f"{offset:+.2f} mm from the geometry above, {advice}"))
    print(
        json.dumps(summary, indent=2)
        if arguments.json
        else "\n".join(f"{label:<15}{text}" for label, text in lines)
    )
