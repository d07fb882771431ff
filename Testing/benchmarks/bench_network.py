"""Time one reconstruction by the network at the published size.

    python Testing/benchmarks/bench_network.py [--views 20] [--precision fp32 bf16] [--model NAME|DIR]

Times are CPU seconds, summed over threads, and yardsticks: the CPU time of a 4096³ float32 matrix product in
torch, measured before and after in the same process. Without a model the weights are random, which costs the
same. Each precision runs in its own process, for its own peak memory. A missed target exits with 1.
"""

import argparse
import itertools
import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch

import eureca
from eureca.network import require_torch
from eureca.network.config import Architecture, Frame
from eureca.network.model import Network
from eureca.network.ops.precision import gains_from_bf16
from eureca.network.runner import runner_for
from eureca.network.store import find_model
from eureca.network.weights import save_network

# At 20 views. The authors' code takes 127 yardsticks and 8.2 GB in float32, and 71 and 5.5 GB in bf16.
TARGET_YARDSTICKS = {"fp32": 42, "bf16": 24}
TARGET_GB = 4


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def yardsticks():
    matrix, product = torch.rand(4096, 4096), torch.zeros(4096, 4096)
    return [cpu_seconds(lambda: torch.mm(matrix, matrix, out=product)) for _ in range(3)]


def peak_gb():
    status = Path("/proc/self/status")
    if status.exists():  # getrusage would report the peak of the process that started this one, if higher
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


def write_random_model(folder):
    save_network(Network(Architecture()), Frame(), folder)


def measure(model, views, precision):
    scan = eureca.simulate(eureca.torso_phantom(3), views=views, device="cpu")
    eureca.reconstruct(scan, "fdk", size=(16, 16, 16), device="cpu")  # compiles the back-projector
    loading = cpu_seconds(lambda: runner_for(find_model(model), "cpu"))
    before, calls = yardsticks(), [time.perf_counter()]
    seconds = cpu_seconds(
        lambda: eureca.reconstruct(
            scan,
            model=model,
            device="cpu",
            precision=precision,
            progress=lambda fraction, step: calls.append(time.perf_counter()),
        )
    )
    peak, yardstick = peak_gb(), statistics.median(before + yardsticks())
    silence = max(later - earlier for earlier, later in itertools.pairwise(calls))
    print(
        f"{precision:9}{views:6}{seconds:8.1f}{calls[-1] - calls[0]:8.1f}{yardstick:13.2f}"
        f"{seconds / yardstick:12.1f}{peak:9.2f}{loading:12.1f}{silence:15.1f}",
        flush=True,
    )
    return views != 20 or (seconds / yardstick <= TARGET_YARDSTICKS[precision] and peak < TARGET_GB)


def in_own_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    require_torch()  # the processes that measure inherit the thread settings that it makes
    usable = ["fp32", "bf16"] if gains_from_bf16(torch.device("cpu")) else ["fp32"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--views", type=int, nargs="+", default=[20])
    parser.add_argument("--precision", nargs="+", choices=TARGET_YARDSTICKS, default=usable)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.model is None:
            in_own_process(write_random_model, Path(scratch))
        print(f"torch {torch.__version__}, {torch.get_num_threads()} threads")
        print("Precision Views   CPU s  Wall s  Yardstick s  Yardsticks  Peak GB  Load CPU s  Longest gap s")
        met = [
            in_own_process(measure, arguments.model or scratch, views, precision)
            for views in arguments.views
            for precision in arguments.precision
        ]
    if not all(met):
        sys.exit(f"Missed a target: {TARGET_YARDSTICKS} yardsticks in under {TARGET_GB} GB at 20 views.")


if __name__ == "__main__":
    main()
