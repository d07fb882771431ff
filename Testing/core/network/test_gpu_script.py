"""A rehearsal of benchmarks/check_gpu.py, with the CPU standing in for CuPy's device and for torch's."""

import importlib.util
import itertools
import sys
from pathlib import Path

import pytest
import torch

import eureca
from eureca.methods.iterative import pyramid
from eureca.network import devices, runner
from eureca.network.ops import pieces

SHARING = "CuPy and torch share memory"
"""Here torch is not on CuPy's device, so this check must notice the copy."""


@pytest.fixture
def script(monkeypatch):
    spec = importlib.util.spec_from_file_location(
        "check_gpu", Path(__file__).parents[2] / "benchmarks/check_gpu.py"
    )
    monkeypatch.setitem(sys.modules, "check_gpu", module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    for owner in (devices, runner):
        monkeypatch.setattr(owner, "torch_device", lambda device: torch.device("cpu"))
    for name, answer in {
        "reset_peak_memory_stats": lambda: None,
        "set_per_process_memory_fraction": lambda fraction: None,
        "memory_allocated": lambda: 0,
        "max_memory_allocated": itertools.count(1).__next__,
        "mem_get_info": lambda: (0, 8 << 30),
        "get_device_name": lambda: "No GPU",
    }.items():
        monkeypatch.setattr(torch.cuda, name, answer)
    monkeypatch.setattr(pieces, "TUNED_DEVICE", "none")
    monkeypatch.setattr(pyramid, "STEPS", 6)
    monkeypatch.setattr(module, "REPEATS", 0)
    return module


@pytest.fixture
def subject(script, tiny_model, torso):
    small = eureca.Volume(
        torso.hu[::4, ::4, ::4], eureca.Grid.centred(torso.hu[::4, ::4, ::4].shape[::-1], 2)
    )
    panel = eureca.ConeBeam([0], sad=1000, sdd=1500, columns=32, rows=32, pixel=(3, 3))
    return script.Subject(small, panel, eureca.Grid.centred((32, 32, 16), 2), tiny_model.path)


def failures(printed):
    return [line[8:].split(",")[0] for line in printed.splitlines() if line.startswith("FAILED")]


@pytest.mark.slow
def test_all_checks_and_the_table_run(script, subject, stand_in_gpu, capsys):
    stand_in_gpu()
    script.run_checks(subject, None)
    script.print_table(subject)
    printed = capsys.readouterr().out
    assert failures(printed) == [SHARING]
    assert printed.count("passed") == 15 and printed.count(" s | ") == 2 * 7 and "unmeasured" in printed


def test_a_fault_that_the_first_probe_misses_fails(script, subject, stand_in_gpu, monkeypatch, capsys):
    stand_in_gpu(sabotage=lambda code: code.replace("view < view_count", "view < view_count && view < 19"))
    checks = script.checks
    monkeypatch.setattr(script, "checks", lambda *given: itertools.islice(checks(*given), 4))
    assert not script.run_checks(subject, None)
    assert failures(capsys.readouterr().out) == [SHARING, "fdk"]


@pytest.mark.slow
def test_the_routes_of_a_gpu_give_the_reference_numbers(script, shared, stand_in):
    assert script.golden(stand_in.path, shared / "published-model/golden/views04_fixed.npz") <= 0.4
