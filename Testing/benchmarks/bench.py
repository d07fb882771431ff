"""Time every feature and judge every speed target. See docs/performance.md.

Inputs and results are kept in EURECA_BENCHMARKS, or else in build/benchmarks. The exit status is 1 if a
target of this run was missed.
"""

import argparse
import functools
import subprocess
import sys
import time
from pathlib import Path

import features
import network_targets
import targets
from harness import Unavailable, kept_rows, record, run_program, show
from inputs import SIZES
from startup import startup
from training_step import train


def panel():
    features.require_slicer()
    output = run_program([sys.executable, Path(__file__).with_name("bench_slicer.py")])[1]
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in output.splitlines()]
    rows = [row for row in rows if row[-1] in ("met", "MISSED")]
    if not rows:
        raise RuntimeError(f"Slicer measured nothing:\n{output}")
    for name, median, worst, limit, verdict in rows:
        record(f"panel, {name}", f"median {median} s, worst {worst} s; target {limit} s", verdict == "met")


WAYS_IN = {"api": features.api, "command": features.command, "script": features.script}
UNSIZED = {
    "panel": panel,
    "train": train,
    "files": targets.files,
    "forward": targets.forward,
    "sart": targets.sart,
    "iterative": targets.iterative,
    "default": targets.default,
    "fp32": functools.partial(network_targets.network, "fp32"),
    "bf16": functools.partial(network_targets.network, "bf16"),
    "startup": startup,
    "growth": targets.growth,
}
PARTS = (*WAYS_IN, "fdk", *UNSIZED)


def run(part, options):
    if part in UNSIZED:
        UNSIZED[part]()
        return
    for size in map(SIZES.get, options.sizes):
        if part == "fdk":
            targets.fdk(size)
        else:
            WAYS_IN[part](size, options.features, options.once)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, choices in (("--parts", PARTS), ("--sizes", tuple(SIZES)), ("--features", features.FEATURES)):
        parser.add_argument(name, nargs="+", choices=choices, default=choices, help="(default all)")
    parser.add_argument("--once", action="store_true", help="run each feature once, not cold and then warm")
    parser.add_argument("--report", action="store_true", help="print the kept results, and measure nothing")
    options, began = parser.parse_args(), time.time()
    if options.report:
        for row in kept_rows():
            show(row)
        return 0
    for part in options.parts:
        try:
            run(part, options)
        except Unavailable as reason:
            print(f"{'':7}{part}: not measured, as {reason}", flush=True)
        except subprocess.CalledProcessError as failure:
            failure.add_note(failure.output)
            raise
    return int(any(row["met"] is False for row in kept_rows(began)))


if __name__ == "__main__":
    sys.exit(main())
