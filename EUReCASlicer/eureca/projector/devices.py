"""Choosing the device. A GPU is used only after it has agreed with the CPU on a tiny case."""

import functools
import logging
from importlib.util import find_spec

import numpy as np

from eureca.errors import Refusal
from eureca.geometry import ConeBeam, Grid
from eureca.projector.backend import Backend, Penalty
from eureca.projector.cpu import CpuBackend
from eureca.projector.operator import Projector

DEVICES = ("auto", "cpu", "cuda")
CPU = CpuBackend()

_log = logging.getLogger("eureca")


def choose_backend(device: str = "auto") -> Backend:
    if device not in DEVICES:
        raise Refusal(f"{device!r} is not a device. Use one of {', '.join(DEVICES)}.")
    if device == "cpu":
        return CPU
    backend, reason = probe_cuda()
    if backend is None and device == "cuda":
        raise Refusal(f"The GPU cannot be used: {reason}. Use the device cpu or auto.")
    return backend or CPU


@functools.cache
def probe_cuda() -> tuple[Backend | None, str]:
    """The CUDA backend if it works, and in either case why."""
    if find_spec("cupy") is None:
        return None, "CuPy is not installed"
    try:
        from eureca.projector.cuda import CudaBackend

        backend = CudaBackend()
        error = max(
            float(np.abs(ours - theirs).max() / np.abs(ours).max())
            for ours, theirs in zip(_tiny_case(CPU), _tiny_case(backend), strict=True)
        )
        if error < 1e-3:
            return backend, "it agrees with the CPU on a test case"
        reason = f"it differs from the CPU by {error:.1%} on a test case"
    except Exception as failure:  # drivers, compilers and loaders each raise their own kinds
        reason = f"{type(failure).__name__}: {' '.join(str(failure).split())[:300]}"
    _log.warning("Using the CPU, as the GPU failed its check: %s", reason)
    return None, reason


def _tiny_case(backend: Backend) -> list[np.ndarray]:
    """One result of every kernel."""
    geometry = ConeBeam([10, 100, 215], sad=300, sdd=450, columns=24, rows=16, pixel=(3, 3), shift_u=2)
    projector = Projector(geometry, Grid.centred((12, 10, 16), 2.5), backend)
    volume = backend.xp.asarray(np.random.default_rng(0).random(projector.grid.size, np.float32))
    panels = projector.forward(volume)
    gradient, estimate = backend.zeros(volume.shape), backend.zeros(volume.shape)
    backend.descend(volume, gradient, volume + 1, estimate, Penalty(1, 2, 3, 0.1, 1, 0.2), 0.5)
    results = [panels, projector.adjoint(panels), projector.backproject(panels), gradient]
    return [backend.to_host(result) for result in results]
