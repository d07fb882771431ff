"""What the benchmarks share: measuring time and memory on Linux, and keeping each figure with its verdict."""

import json
import logging
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

TESTING = Path(__file__).resolve().parents[1]
SOURCE = TESTING.parent / "EUReCASlicer"
DATA = Path(os.environ.get("EURECA_TEST_DATA", TESTING.parents[1] / "shared"))
WORK = Path(os.environ.get("EURECA_BENCHMARKS", TESTING.parent / "build" / "benchmarks")).resolve()
RESULTS = WORK / "results.jsonl"
sys.path[:0] = [str(TESTING), str(SOURCE)]
logging.getLogger("eureca").setLevel(logging.ERROR)


class Unavailable(Exception):
    """A peer, a program or data that a measurement needs is not there."""


class Cost(NamedTuple):
    cpu: float  # seconds, summed over threads
    wall: float
    peak_gb: float  # resident, of the whole process

    def __str__(self):
        return f"{self.cpu:.3g} CPU s, {self.wall:.3g} s, {self.peak_gb:.2f} GB"


def peak_gb(process="self"):
    return int(Path(f"/proc/{process}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def forget_peak(process="self"):
    Path(f"/proc/{process}/clear_refs").write_text("5")


def cost_of(work, repeats=1):
    """Of the cheapest of some calls."""
    costs = []
    for _ in range(repeats):
        forget_peak()
        began = time.process_time(), time.perf_counter()
        work()
        costs.append(Cost(time.process_time() - began[0], time.perf_counter() - began[1], peak_gb()))
    return min(costs)


def alone(function, *arguments):
    """In a new process, so that its imports and memory are its own, and this process stays small."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def run_program(words, environment=None, folder=None):
    """Its cost and what it printed. A program that fails raises CalledProcessError."""
    began, words = time.perf_counter(), [str(word) for word in words]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment, cwd=folder
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, words, output)
    cpu, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
    return Cost(cpu, time.perf_counter() - began, peak), output


def run_eureca(*words, **variables):
    """A whole command, in an empty working folder."""
    with scratch() as folder:
        environment = os.environ | {"PYTHONPATH": str(SOURCE)} | variables
        return run_program([sys.executable, "-m", "eureca", *words], environment, folder)


def scratch():
    WORK.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(dir=WORK)


def record(name, figures, met=None):
    """Print a row and keep it at once. `met` is None where there is no target."""
    row = {"name": name, "figures": str(figures), "met": None if met is None else bool(met)}
    WORK.mkdir(parents=True, exist_ok=True)
    with RESULTS.open("a", encoding="utf-8") as file:
        print(json.dumps(row | {"time": time.time()}), file=file)
    show(row)


def show(row):
    verdict = {True: "met", False: "MISSED", None: ""}[row["met"]]
    print(f"{verdict:7}{row['name']}: {row['figures']}", flush=True)


def kept_rows(since=0.0):
    """The latest row of each name."""
    lines = RESULTS.read_text("utf-8").splitlines() if RESULTS.exists() else []
    return list({row["name"]: row for row in map(json.loads, lines) if row["time"] >= since}.values())
