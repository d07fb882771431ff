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
from eureca.methods import DEFAULT_METHOD, MODEL_METHODS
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
    parser.add_argument("--position", help="for scans that do not record it, such as HFS")
    parser.add_argument("--install", action="store_true", help="install missing Python packages")
    return parser.parse_args()


def nameOf(path: Path) -> str:
    name = path.name
    for suffix in (".zip", ".gz", ".nii", ".nrrd", ".mha"):
        name = name.removesuffix(suffix)
    return name


def process(logic: EUReCASlicerLogic, scan: Path, method: str, options: argparse.Namespace) -> dict[str, Any]:
    if not logic.state.scan.key:
        candidates = sorted(options.references.iterdir()) if options.references else []
        reference = next((path for path in candidates if nameOf(path) == nameOf(scan)), None)
        logic.openScan(scan, reference=reference, axes=options.axes, position=options.position).wait()
    logic.selectViews(options.views, options.trajectory).wait()
    result = logic.reconstruct(method, voxel=options.voxel).wait()
    file = options.output / f"{scan.name}_{method}.nii.gz"
    logic.saveResult(result, file).wait()
    made = logic.provenance(result)
    row = {"volume": file.name, "views": made["views"], "seconds": made["seconds"]}
    row["verdict"] = logic.assess(result).wait()["verdict"]
    return row | (logic.compare(result).wait() if logic.state.linked("Reference") else {})


def main() -> int:
    options, logic, rows = parse(), EUReCASlicerLogic(), []
    if options.output.exists() and any(options.output.iterdir()):
        print("The output folder is not empty. Name a new one.", file=sys.stderr)
        return 2
    scans = [
        path for path in sorted(options.scans.iterdir()) if path.is_dir() or path.suffix.lower() == ".zip"
    ]
    options.output.mkdir(parents=True, exist_ok=True)
    if options.install:
        logic.installPackages()
        if set(options.methods) & set(MODEL_METHODS):
            logic.installPackages("network")
    for number, scan in enumerate(scans, 1):
        print(f"Scan {number} of {len(scans)}", flush=True)  # not its name, which would go into Slicer's log
        slicer.mrmlScene.Clear()
        for method in options.methods:
            row: dict[str, Any] = {"scan": scan.name, "method": method}
            try:
                row |= process(logic, scan, method, options)
            except Refusal as refusal:
                row["error"] = str(refusal)
            rows.append(row)
        logic.saveTable(rows, options.output / "scores.csv")
    return int(any("error" in row for row in rows))


if __name__ == "__main__":
    try:
        status = main()
    except Exception:  # Slicer would stay open, with no window to close
        traceback.print_exc()
        status = 2
    sys.exit(status)
