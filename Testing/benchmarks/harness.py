"""What the benchmarks share: timing, test data, and printing a figure beside its target."""

import os
import sys
import time
from pathlib import Path

TESTING = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("EURECA_TEST_DATA", TESTING.parents[1] / "shared"))
sys.path[:0] = [str(TESTING), str(TESTING.parent / "EUReCASlicer")]


def timed(work, repeats=1):
    """The result, and the least CPU and wall seconds. CPU seconds are summed over all threads."""
    times = []
    for _ in range(repeats):
        began = time.process_time(), time.perf_counter()
        result = work()
        times.append((time.process_time() - began[0], time.perf_counter() - began[1]))
    return result, *map(min, zip(*times, strict=True))


def report(name, figures, met=None):
    verdict = {True: "met", False: "MISSED", None: ""}[None if met is None else bool(met)]
    print(f"{name:<34}{figures}  {verdict}", flush=True)
