"""Calls that say how far a result can be trusted."""

from dataclasses import replace

from eureca.analysis.report import write_report
from eureca.analysis.trust import assess, error_volume, with_error_estimate
from eureca.errors import Refusal
from eureca.volume import Reconstruction
from eureca.worker.server import Message
from eureca.worker.session import Job


def trust(job: Job, volume: Message, error: Message | None, scan: Message, device: str) -> Message:
    """`figures` are for tables, and `lines` for people."""
    found = assess(_result(job, volume, error), job.scan(scan), device=device)
    return {"figures": found.as_dict(), "lines": found.lines(), "warnings": found.warnings}


def estimate_error(job: Job, volume: Message, scan: Message, device: str) -> str:
    result = with_error_estimate(_result(job, volume), job.scan(scan), device=device, progress=job.progress)
    return job.send_array(error_volume(result).hu)


def save_error(job: Job, volume: Message, error: Message, path: str) -> None:
    job.progress(0, "Writing")
    error_volume(_result(job, volume, error)).save(path)


def save_report(
    job: Job, volume: Message, error: Message | None, scan: Message, reference: Message | None, path: str
) -> None:
    job.progress(0, "Writing the report")
    write_report(path, _result(job, volume, error), job.scan(scan), reference=job.optional_volume(reference))


def _result(job: Job, volume: Message, error: Message | None = None) -> Reconstruction:
    result = job.volume(volume)
    if not isinstance(result, Reconstruction):
        raise Refusal("This result has been scaled or mirrored, so it no longer fits its scan. Undo that.")
    return result if error is None else replace(result, error_hu=job.session.values(error["file"]))
