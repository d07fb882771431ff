"""Reconstruct a folder of scans, and write the volumes and one CSV of scores.

    Slicer --no-splash --no-main-window --python-script batch.py SCANS OUTPUT [options]

Each folder or zip in SCANS is a scan. With --references DIR, the folder or file of the same name there
is its reference. A scan that fails gets a row that says why, and the rest go on. The exit status is 1 if
any failed.
"""

import argparse
import sys
import traceback
from pathlib import Path
from typing import Any

import slicer
from eureca import Refusal
from eureca.io.cohorts import name_of, reference_of, scans_in
from eureca.methods import DEFAULT_METHOD, MODEL_METHODS
from eureca.records import Attempt
from EUReCASlicer import EUReCASlicerLogic


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Reconstruct a folder of scans.")
    parser.add_argument("scans", type=Path)
    parser.add_argument("output", type=Path, help="a new or empty folder")
    parser.add_argument("--references", type=Path)
    parser.add_argument("--views", type=int, default=20)
    parser.add_argument("--trajectory", default="uniform")
    parser.add_argument("--methods", nargs="+", default=[DEFAULT_METHOD])
    parser.add_argument("--voxel", type=float, help="in mm")
    parser.add_argument("--axes", help="for RTK sets that do not record them")
    parser.add_argument("--position", help="such as HFS; it overrides a recorded one")
    parser.add_argument("--anonymous", action="store_true", help="label the scans by a hash of their names")
    parser.add_argument("--install", action="store_true", help="install missing Python packages")
    return parser.parse_args()


def process(
    logic: EUReCASlicerLogic, scan: Path, method: str, file: Path, options: argparse.Namespace
) -> dict[str, Any]:
    if not logic.state.scan.key:
        reference = reference_of(scan, options.references)
        logic.openScan(scan, reference=reference, axes=options.axes, position=options.position).wait()
    logic.selectViews(options.views, options.trajectory).wait()
    result = logic.reconstruct(method, voxel=options.voxel).wait()
    logic.saveResult(result, file).wait()
    made = logic.provenance(result)
    row = {"volume": file.name, "views": made["views"], "seconds": made["seconds"]}
    row["warnings"] = " ".join(made["warnings"])
    row["verdict"] = logic.assess(result).wait()["verdict"]
    return row | (logic.compare(result).wait() if logic.state.linked("Reference") else {})


def main() -> int:
    options, logic, rows = parse(), EUReCASlicerLogic(), []
    if options.output.exists() and any(options.output.iterdir()):
        raise Refusal("The output folder is not empty. Name a new one.")
    if options.references and not options.references.is_dir():
        raise Refusal("The references are not a folder. Name the folder that holds one for each scan.")
    scans = scans_in(options.scans, options.anonymous, filter(None, [options.output, options.references]))
    options.output.mkdir(parents=True, exist_ok=True)
    if options.install:
        logic.installPackages()
        if set(options.methods) & set(MODEL_METHODS):
            logic.installPackages("network")
    for number, (label, scan) in enumerate(scans.items(), 1):
        print(f"Scan {number} of {len(scans)}", flush=True)  # not its name, which would go into Slicer's log
        slicer.mrmlScene.Clear()
        for method in options.methods:
            row: dict[str, Any] = {"scan": label, "method": method}
            with Attempt(name_of(scan), label, scan=scan) as attempt:
                row |= process(logic, scan, method, options.output / f"{label}_{method}.nii.gz", options)
            rows.append(row | {"error": attempt.failure})
        logic.saveTable(rows, options.output / "scores.csv")
    return int(any(row["error"] for row in rows))


if __name__ == "__main__":
    try:
        status = main()
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        status = 2
    except Exception:  # Slicer would stay open, with no window to close
        traceback.print_exc()
        status = 2
    sys.exit(status)
