"""Runs inside Slicer, for `features.script`: times the logic's calls until the worker is idle again."""

import json
import os
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parent))
from harness import cost_of, forget_peak, peak_gb

from eureca import Refusal
from eureca.methods import METHODS
from EUReCASlicer import EUReCASlicerLogic


def cpu_seconds(process):
    return time.clock_gettime(~process << 3 | 2)  # the number that Linux gives a process's CPU clock


def with_worker(logic, call):
    def work():
        call().wait()
        logic.waitUntilIdle()

    logic.waitUntilIdle()
    worker = logic.workspace.worker.pid
    forget_peak(worker)
    before, cost = cpu_seconds(worker), cost_of(work)
    return cost.cpu + cpu_seconds(worker) - before, cost.wall, cost.peak_gb + peak_gb(worker)


def prepared(logic, job, feature, turn):
    """Bring the scene to where the feature starts, and give its call."""
    step, grid = job["views"] // job["sparse"], {"size": job["size"], "voxel": job["voxel"]}
    views = range(job["views"]) if feature == "fdk" else range(turn, job["views"], step)
    output = Path(job["folder"], f"{feature}{turn}")
    if feature == "simulate":
        ct = logic.loadVolume(job["ct"]).wait()
        return lambda: logic.simulate(ct, job["machine"], views=job["sparse"] + turn)
    if feature == "open":
        return lambda: logic.openScan(job["scan"], position="HFS")
    if logic.state.source.path != job["scan"]:
        logic.openScan(job["scan"], position="HFS").wait()
    logic.setMethod("fdk", model=None, **grid)
    if feature in ("select", "coverage"):  # choosing views maps their coverage
        return lambda: logic.selectViews(job["sparse"] + turn + 2 * (feature == "coverage"), "uniform")
    logic.pickViews(views).wait()
    logic.setReference(None).wait()  # or each reconstruction would be scored
    if feature in METHODS:
        return lambda: logic.reconstruct(feature, model=job["model"] if feature == "network" else None)
    result = logic.reconstruct().wait()
    return {
        "compare": lambda: logic.setReference(job["ct"]).wait() and logic.compare(result),
        "export": lambda: logic.saveResult(result, output.with_suffix(".nii.gz")),
        "dicom": lambda: logic.saveDicom(result, output),
    }[feature]


def main():
    job, logic = json.loads(os.environ["EURECA_JOB"]), EUReCASlicerLogic()
    logic.diagnose().wait()  # starts the worker
    for feature in job["features"]:
        try:
            costs = [with_worker(logic, prepared(logic, job, feature, turn)) for turn in range(job["turns"])]
        except Refusal as refusal:
            costs = str(refusal)
        with Path(job["folder"], "rows.jsonl").open("a") as rows:
            print(json.dumps([feature, costs]), file=rows)
        for result in logic.results():
            logic.removeResult(result)


if __name__ == "__main__":
    main()
