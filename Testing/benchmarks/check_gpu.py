"""Check every CUDA path against the CPU and the reference numbers, then print the GPU's times.

It needs eureca, CuPy and a CUDA build of PyTorch, and no other file. The exit status is 1 if a check fails.
"""

import argparse
import itertools
import logging
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import torch

import eureca
from eureca.geometry import MACHINES
from eureca.methods import DEFAULT_METHOD
from eureca.network import devices, runner
from eureca.network.config import Architecture, Frame
from eureca.network.folder import ModelFolder
from eureca.network.model import Network
from eureca.network.ops import pieces
from eureca.network.weights import save_network
from eureca.projector import choose_backend

NETWORK_SECONDS, NETWORK_GB = {10: 0.08, 20: 0.10, 50: 0.18, 100: 0.33}, 6
FDK_SECONDS, FDK_DEVICE_SECONDS, DEFAULT_SECONDS = 0.040, 0.015, 1.0
SMALL_CARD = 4 << 30
REPEATS = 3


class Subject(NamedTuple):
    """What is scanned, on which panel, and the grid and paper-type model that reconstruct it."""

    ct: eureca.Volume
    panel: eureca.ConeBeam
    grid: eureca.Grid
    model: Path

    def scan(self, views, device="cuda", span=211, shift_u=0, **options):
        angles = np.linspace(-126, span - 126, views)
        sizes = {name: getattr(self.panel, name) for name in ("columns", "rows", "pixel")}
        beam = eureca.ConeBeam(angles, sad=self.panel.sad[0], sdd=self.panel.sdd[0], shift_u=shift_u, **sizes)
        return eureca.simulate(self.ct, beam, device=device, **options)

    def reconstruct(self, scan, method, device="cuda", precision="fp32"):
        model = self.model if method == "network" else None
        return eureca.reconstruct(
            scan, method, model=model, grid=self.grid, device=device, precision=precision
        )


def rms(one, other):
    return float(np.sqrt(np.mean(np.square(one - other, dtype=np.float64))))


def checks(subject, reference):
    """Each has a name, a function that gives an error, and the most that the error may be."""
    sparse = subject.scan(20, "cpu", photons=1e5)
    width = subject.panel.columns * subject.panel.pixel[0]
    half_fan = subject.scan(40, "cpu", span=351, shift_u=0.4 * width, blades=(-999, 999, -40, 999))
    on_cpu = {}

    def projection(rotation):
        return rms(*(subject.scan(4, device, rotation=rotation).projections for device in ("cpu", "cuda")))

    def agreement(method, scan=sparse, device="cuda", precision="fp32"):
        if (method, scan) not in on_cpu:
            on_cpu[method, scan] = subject.reconstruct(scan, method, "cpu").hu
        return rms(subject.reconstruct(scan, method, device, precision).hu, on_cpu[method, scan])

    yield "Projection, RMS line integral", partial(projection, (0, 0, 0)), 1e-3
    yield "Projection of a turned CT", partial(projection, (15, -10, 20)), 1e-2
    yield "CuPy and torch share memory, copies made", copies, 0
    yield "fdk, RMS HU", partial(agreement, "fdk"), 0.5
    yield "fdk of a half fan behind blades, RMS HU", partial(agreement, "fdk", half_fan), 0.5
    yield "iterative, RMS HU", partial(agreement, "iterative"), 5
    yield "iterative of that half fan, RMS HU", partial(agreement, "iterative", half_fan), 5
    for method, limit in (("refined", 5), ("network", 0.1)):
        check = partial(agreement, method)
        yield f"{method}, RMS HU", check, limit
        yield f"{method} in bf16, RMS HU", partial(check, precision="bf16"), 40
        yield f"{method} without CuPy, RMS HU", partial(without_cupy, partial(check, device="auto")), limit
        yield f"{method} on a 4 GiB card, RMS HU", partial(on_a_small_card, check), limit
    check = partial(agreement, "refined", device="auto")
    yield "refined with torch on the CPU, RMS HU", partial(without_torchs_gpu, check), 5
    for file in sorted(reference.glob("golden/*views*.npz")) if reference else ():
        yield f"network against {file.stem}, largest HU", partial(golden, subject.model, file), 0.4


def copies():
    backend = choose_backend("cuda")
    array = backend.zeros((4, 4, 16))
    tensor = devices.to_tensor(array, devices.torch_device("cuda"))
    tensor += 1
    devices.to_array(tensor, backend)[...] *= 2
    return int(float(array.sum()) != 2 * array.size)


def without_cupy(check):
    """The network must still run on the GPU, which then holds more of torch's memory than at rest."""
    with mock.patch("eureca.projector.devices.probe_cuda", lambda: (None, "CuPy is hidden")):
        torch.cuda.reset_peak_memory_stats()
        at_rest, error = torch.cuda.memory_allocated(), check()
    if torch.cuda.max_memory_allocated() <= at_rest:
        raise RuntimeError("the network did not use the GPU")
    return error


def without_torchs_gpu(check):
    with mock.patch.object(devices, "_gpu_runs_kernels", lambda: False):
        return check()


def on_a_small_card(check):
    """Torch is held to that memory, and sizes its pieces as it would there."""
    runner.release()
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(min(SMALL_CARD / torch.cuda.mem_get_info()[1], 1.0))
    try:
        with mock.patch.object(pieces, "GPU_PIECE", SMALL_CARD // pieces.CARD_BYTES_PER_ELEMENT):
            return check()
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def golden(model, file):
    case = np.load(file)
    views, step = case["projections_u16"], int(case["output_stride"])
    frame = Frame(
        *views.shape[1:], float(case["pixel_mm"]), tuple(case["grid"].tolist()), float(case["voxel_mm"])
    )
    hu = runner.runner_for(ModelFolder.open(model), "cuda").predict(views, case["angles"], frame, "fp32").hu
    return np.abs(hu.T[::step, ::step, ::step] - (2000 * case["output"] - 1000)).max()


def run_checks(subject, reference):
    """Whether all passed. One that raises has failed, and the rest go on."""
    passed = []
    for name, measure, limit in checks(subject, reference):
        try:
            error = measure()
            passed.append(error <= limit)
            outcome = f"{error:.2g}, at most {limit}"
        except Exception as failure:
            passed.append(False)
            outcome = f"{type(failure).__name__}: {failure}"
        print(f"{'passed' if passed[-1] else 'FAILED':8}{name}: {outcome}", flush=True)
    return all(passed)


def timings(subject):
    """Each has a name, a figure, its unit and its target. Times are warm, with host arrays in and out."""
    gains = (1 + 0.001 * turn for turn in itertools.count())

    def seconds(scan, method):
        times = []
        for _ in range(1 + REPEATS):
            fresh = replace(scan, projections=scan.projections * next(gains))  # so that no view is reused
            began = time.perf_counter()
            subject.reconstruct(fresh, method, precision="bf16")
            times.append(time.perf_counter() - began)
        return min(times)

    for views, target in NETWORK_SECONDS.items():
        scan = subject.scan(views)
        torch.cuda.reset_peak_memory_stats()
        yield f"Network in bf16, {views} views", seconds(scan, "network"), "s", target
        yield "Its peak of torch's memory", torch.cuda.max_memory_allocated() / 1e9, "GB", NETWORK_GB
    yield f"FDK, {len(scan)} views", seconds(scan, "fdk"), "s", FDK_SECONDS
    with torch.profiler.profile() as profile:  # which also sees CuPy's kernels and copies
        subject.reconstruct(scan, "fdk")
    on_device = [event for event in profile.events() if event.device_type.name == "CUDA"]
    microseconds = sum(event.time_range.elapsed_us() for event in on_device) or np.nan
    yield "Of that, on the device", microseconds / 1e6, "s", FDK_DEVICE_SECONDS
    yield f"The default method, {len(scan)} views", seconds(scan, DEFAULT_METHOD), "s", DEFAULT_SECONDS


def print_table(subject):
    print(f"\n| {torch.cuda.get_device_name()} | Measured | Target on an H100 | |\n|---|--:|--:|---|")
    for name, figure, unit, target in timings(subject):
        verdict = "unmeasured" if np.isnan(figure) else "met" if figure <= target else "MISSED"
        print(f"| {name} | {figure:.3g} {unit} | {target} {unit} | {verdict} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reference", type=Path, help="the folder with golden/ and synthetic_weights.py")
    reference = parser.parse_args().reference
    logging.getLogger("eureca").setLevel(logging.ERROR)
    try:
        choose_backend("cuda"), devices.torch_device("cuda")
    except eureca.Refusal as refusal:
        sys.exit(str(refusal))
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "eureca_main")
        if reference:
            subprocess.run([sys.executable, "-B", reference / "synthetic_weights.py", folder], check=True)
        else:
            print("Without --reference the weights are random, and no reference numbers are checked.")
            save_network(Network(Architecture()), Frame(), model)
        subject = Subject(eureca.torso_phantom(), MACHINES["halcyon"].geometry([0]), Frame().grid, model)
        passed = run_checks(subject, reference)
        print_table(subject)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
