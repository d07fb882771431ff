"""Every feature on one size, through Python, the command line and a script in Slicer."""

import json
import os
import subprocess
from pathlib import Path

from harness import Cost, Unavailable, alone, cost_of, record, run_eureca, scratch
from inputs import random_model

import eureca
from eureca.methods import METHODS

FEATURES = ("open", "select", "coverage", "simulate", *METHODS, "compare", "export", "dicom")


def api(size, features, once):
    """Cold is the first call in a new process, with the kernels on disk. Warm is the second."""
    for feature in features:
        try:
            _record("api", size, feature, alone(_call_twice, size, feature, once))
        except eureca.Refusal as refusal:
            record(f"api, {size.name}, {feature}", f"refused: {refusal}")


def _call_twice(size, feature, once):
    with scratch() as folder:
        call = _prepared(size, feature, Path(folder))
        return [cost_of(lambda turn=turn: call(turn)) for turn in range(2 - once)]


def _prepared(size, feature, folder):
    """A function of the turn, 0 or 1. The turns share no view, so that the second reuses none."""
    ct, _, model = size.ct, size.folder, _model(feature)
    if feature == "open":
        return lambda turn: size.open()
    if feature == "simulate":
        return lambda turn: eureca.simulate(ct, size.machine, views=size.sparse)
    if feature in ("compare", "export", "dicom"):
        result = eureca.load_volume(size.result)
        return {
            "compare": lambda turn: eureca.compare(result, ct),
            "export": lambda turn: result.save(folder / f"{turn}.nii.gz"),
            "dicom": lambda turn: result.save_dicom(folder / str(turn)),
        }[feature]
    scan = size.open()
    sparse = [scan[turn :: size.views // size.sparse] for turn in range(2)]
    return {
        "select": lambda turn: scan.select(size.sparse).decoded(),
        "coverage": lambda turn: eureca.coverage(sparse[turn], grid=size.grid),
        "fdk": lambda turn: eureca.reconstruct(scan, "fdk", grid=size.grid),
    }.get(feature, lambda turn: eureca.reconstruct(sparse[turn], feature, model=model, grid=size.grid))


def command(size, features, once):
    """Cold is the first command ever, which compiles its kernels. Warm is the second."""
    for feature in features:
        words, name = _words(size, feature), f"command, {size.name}, {feature}"
        try:
            if once:
                record(name, f"warm {run_eureca(*words)[0]}")
                continue
            with scratch() as kernels:
                costs = [run_eureca(*words, NUMBA_CACHE_DIR=kernels)[0] for _ in range(2)]
            _record("command", size, feature, costs)
        except subprocess.CalledProcessError as failure:
            if failure.returncode != 2:
                raise
            record(name, f"refused: {failure.output.splitlines()[-1]}")


def _words(size, feature):
    """Exporting is no command of its own, so it follows an FDK of the sparse views."""
    scan, views = [size.folder, "--position", "HFS"], ["--views", size.sparse]
    grid = ["--size", *size.size, "--voxel", *size.voxel]
    reconstruct = ["reconstruct", *scan, *grid, "--method"]
    model = ["--model", random_model()] if _model(feature) else []
    return {
        "open": ["info", *scan],
        "select": ["convert", *scan, *views, "-o", "scan"],
        "coverage": ["coverage", *scan, *views, *grid],
        "simulate": ["simulate", size.ct, "--machine", size.machine, *views, "-o", "scan"],
        "fdk": [*reconstruct, "fdk", "-o", "volume.mha"],
        "compare": ["compare", size.result, size.ct],
        "export": [*reconstruct, "fdk", *views, "-o", "volume.nii.gz"],
        "dicom": [*reconstruct, "fdk", *views, "--dicom", "-o", "series"],
    }.get(feature, [*reconstruct, feature, *model, *views, "-o", "volume.mha"])


def script(size, features, once):
    """Cold is the first call in a new Slicer, and warm the second. Slicer and its worker are added up."""
    from support import slicer_app

    require_slicer()
    with scratch() as folder:
        job = size._asdict() | {"features": features, "turns": 2 - once, "folder": folder}
        job |= {"scan": size.folder, "ct": size.ct, "model": "network" in features and random_model()}
        finished = slicer_app.run(
            Path(__file__).with_name("in_slicer.py"),
            options=["--testing", "--no-main-window"],
            env={"EURECA_JOB": json.dumps(job, default=os.fspath)},
        )
        rows = Path(folder, "rows.jsonl")
        for feature, costs in map(json.loads, rows.read_text().splitlines() if rows.exists() else ()):
            if isinstance(costs, str):
                record(f"script, {size.name}, {feature}", f"refused: {costs}")
            else:
                _record("script", size, feature, [Cost(*cost) for cost in costs])
    finished.check_returncode()


def require_slicer():
    from support import slicer_app

    if not slicer_app.EXECUTABLE:
        raise Unavailable("it needs SLICER_EXECUTABLE")


def _model(feature):
    return random_model() if feature == "network" else None


def _record(way, size, feature, costs):
    figures = (f"{state} {cost}" for state, cost in zip(("cold", "warm"), costs, strict=False))
    record(f"{way}, {size.name}, {feature}", "; ".join(figures))
