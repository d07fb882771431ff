import ctypes
import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import eureca
from eureca.projector import choose_backend
from support import analytic


def test_the_cuda_kernels_compile_for_real_gpus():
    package = pytest.importorskip("nvidia.cuda_nvrtc")
    folder = Path(next(iter(package.__path__))) / "lib"
    ctypes.CDLL(str(next(folder.glob("libnvrtc-builtins.so*"))))
    nvrtc = ctypes.CDLL(str(next(folder.glob("libnvrtc.so*"))))
    source = (Path(eureca.__file__).parent / "projector" / "kernels.cu").read_bytes()
    for architecture in (b"sm_61", b"sm_90"):
        program, size = ctypes.c_void_p(), ctypes.c_size_t()
        assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"kernels.cu", 0, None, None) == 0
        status = nvrtc.nvrtcCompileProgram(
            program, 1, (ctypes.c_char_p * 1)(b"--gpu-architecture=" + architecture)
        )
        nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
        log = ctypes.create_string_buffer(size.value)
        nvrtc.nvrtcGetProgramLog(program, log)
        assert status == 0, log.value.decode()


def test_a_sound_gpu_is_chosen(stand_in_gpu):
    stand_in_gpu()
    assert choose_backend("auto").name == "cuda"


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (("weight * value", "weight * value * 1.01f"), "differs from the CPU"),
        (("return total", "retur"), "Error"),
    ],
)
def test_a_faulty_gpu_is_passed_over_with_the_reason(stand_in_gpu, caplog, fault, reason):
    stand_in_gpu(sabotage=lambda code: code.replace(*fault))
    assert choose_backend("auto").name == "cpu"
    assert reason in caplog.text
    with pytest.raises(eureca.Refusal, match=reason):
        choose_backend("cuda")


@pytest.mark.parametrize("method", ["fdk", "iterative"])
def test_methods_give_the_same_volume_on_either_device(stand_in_gpu, method):
    stand_in_gpu()
    beam = analytic.small_beam(np.linspace(-100, 111, 12), columns=24, rows=16, pixel=(8, 8))  # truncated
    ct = analytic.ct_of(analytic.BODY, eureca.Grid.centred((32, 26, 24), 5), 1)
    scans = [
        eureca.simulate(ct, beam, blades=(-99, 99, -30, 99), device=device) for device in ("cpu", "cuda")
    ]
    np.testing.assert_allclose(scans[0].projections, scans[1].projections, atol=1e-3)
    on_cpu, on_gpu = (
        eureca.reconstruct(scans[0], method, voxel=8, device=device) for device in ("cpu", "cuda")
    )
    assert on_gpu.provenance["device"] == "cuda"
    assert np.abs(on_cpu.hu - on_gpu.hu).mean() < 1


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86 processors")
@pytest.mark.parametrize(("name", "features"), [("haswell", "+avx,+avx2,+fma,+sse4.2"), ("x86-64", "+sse2")])
def test_the_contract_holds_on_narrower_processors(name, features):
    environment = os.environ | {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    contract = Path(__file__).with_name("test_contract.py")
    command = [sys.executable, "-m", "pytest", "-q", contract, "-k", "cpu and not rtk and not oblique"]
    finished = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stdout
