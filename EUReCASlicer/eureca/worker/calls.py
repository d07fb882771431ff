"""Every call that the worker answers, and those that concern the computer rather than a scan."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from eureca.analysis.coverage import coverage
from eureca.diagnostics import diagnose
from eureca.errors import Refusal
from eureca.geometry import ConeBeam, PatientFrame
from eureca.io import calibrations
from eureca.network import require_torch
from eureca.reconstruction import reconstruct
from eureca.scan import Scan
from eureca.worker import comparing, exporting, planning, reconstructing, trusting
from eureca.worker.server import Message
from eureca.worker.session import Job


def warm_up(job: Job) -> None:
    """Load the kernels, or compile them if this is the first time, before the user waits for them."""
    geometry = ConeBeam(np.arange(0, 360, 30), sad=1000, sdd=1500, columns=32, rows=32, pixel=(3, 3))
    scan = Scan(np.ones(geometry.shape, np.float32), geometry, PatientFrame("HFS"))
    coverage(scan, voxel=4)
    reconstruct(scan, "fdk", voxel=4, progress=job.progress)
    with suppress(Refusal):
        require_torch()  # the default method needs it, and the import takes seconds


def forget(job: Job) -> None:
    job.session.forget()


def exists(job: Job, path: str) -> bool:
    """Asked here, because a network drive can take long to answer."""
    return Path(path).exists()


def doctor(job: Job) -> list[tuple[str, str]]:
    return diagnose()


def calibrated_machines(job: Job) -> list[str]:
    return calibrations.machines()


def models(job: Job) -> Message:
    """The published models, and the terms that a user must accept to download one."""
    from eureca.network import catalogue, store

    return {
        "models": {
            name: {"trained": str(model.trained), "downloaded": store.is_downloaded(name)}
            for name, model in catalogue.PUBLISHED.items()
        },
        "terms": f"{store.MODEL_BYTES / 1e9:.2f} GB from huggingface.co/{store.REPOSITORY}. {store.LICENCE}",
    }


def download_model(job: Job, name: str, accepted: bool) -> None:
    from eureca.network import store

    store.download_model(name, lambda notice: accepted, job.progress)


def remove_model(job: Job, name: str) -> None:
    from eureca.network import store

    store.remove_model(name)


_FUNCTIONS: tuple[Callable[..., object], ...] = (
    warm_up, forget, exists, doctor, calibrated_machines, models, download_model, remove_model,
    planning.open_scan, planning.own_reference, planning.panel_offset, planning.projection, planning.plan,
    reconstructing.forecast, reconstructing.reconstruct, reconstructing.sweep,
    comparing.read_volume, comparing.phantom, comparing.place, comparing.scores, comparing.difference,
    comparing.miniature, comparing.region, comparing.profile,
    trusting.trust, trusting.estimate_error, trusting.save_error, trusting.save_report,
    exporting.save, exporting.save_dicom, exporting.save_scan, exporting.calibrate,
)  # fmt: skip
CALLS = {function.__name__: function for function in _FUNCTIONS}
