"""Calls that reconstruct, or say what a reconstruction would take."""

from dataclasses import replace

from eureca.analysis import sweep as sweeps
from eureca.errors import Refusal
from eureca.geometry import Grid
from eureca.geometry.placement import output_grid
from eureca.geometry.trajectories import FIXED_VIEWS
from eureca.progress import Progress
from eureca.projector import choose_backend
from eureca.reconstruction import reconstruct as reconstruct_scan
from eureca.scan import Scan
from eureca.volume import Reconstruction, Volume
from eureca.worker.recipes import BY_HAND, Method, Selection
from eureca.worker.scans import selected
from eureca.worker.server import Message
from eureca.worker.session import Job


def forecast(
    job: Job, scan: Message, reference: Message | None, selection: Message, method: Message
) -> Message:
    """The grid, the device, the expected time and, for the network, the model."""
    wanted, volume = Method(**method), job.optional_volume(reference)
    part, _ = selected(job.scan(scan, volume), Selection(**selection))
    geometry, pace = part.patient.as_supine(part.geometry), job.session.pace
    grid = output_grid(geometry, part.field_of_view(), part.patient, *_grid_arguments(wanted, volume))
    device = _device(wanted)
    return {
        "grid": str(grid),
        "size": grid.size,
        "voxel": min(grid.spacing),
        "device": device,
        "seconds": pace.seconds(wanted.method, device, part.geometry, grid),
        "measured": pace.is_measured(wanted.method, device),
        "model": wanted.model or _published_for(part) if wanted.method == "network" else None,
    }


def reconstruct(
    job: Job, scan: Message, reference: Message | None, selection: Message, method: Message
) -> Message:
    """`floating` says that only the reference ties the result to a place."""
    part, _ = selected(job.scan(scan), Selection(**selection))
    result = _run(job, part, Method(**method), job.optional_volume(reference), job.progress)
    return job.send_volume(result) | {"floating": part.patient.coordinates != "ct"}


def sweep(
    job: Job, scan: Message, reference: Message, selection: Message, method: Message,
    counts: list[int], methods: list[str], region: str, fit_hu: bool,
) -> None:  # fmt: skip
    """Sends each row as a partial answer."""
    whole, volume, wanted = job.scan(scan), job.volume(reference), Selection(**selection)
    if wanted.trajectory in (BY_HAND, *FIXED_VIEWS):
        raise Refusal("This trajectory fixes the number of views. Choose another trajectory for a sweep.")

    def select(count: int) -> Scan:
        return selected(whole, replace(wanted, views=count))[0]

    def run(part: Scan, name: str, progress: Progress) -> Reconstruction:
        return _run(job, part, replace(Method(**method), method=name), volume, progress)

    for row in sweeps.sweep(select, run, volume, counts, methods, region, job.progress, fit_hu=fit_hu):
        job.request.partial(row)


def _run(
    job: Job, scan: Scan, wanted: Method, reference: Volume | None, progress: Progress
) -> Reconstruction:
    grid, size, voxel = _grid_arguments(wanted, reference)
    result = reconstruct_scan(
        scan,
        wanted.method,
        model=wanted.model if wanted.method == "network" else None,
        grid=grid,
        size=size,
        voxel=voxel,
        device=wanted.device,
        precision=wanted.precision,
        reference=reference,
        progress=progress,
    )
    seconds = result.provenance["seconds"]
    job.session.pace.record(wanted.method, _device(wanted), scan.geometry, result.grid, seconds)
    return result


def _grid_arguments(
    wanted: Method, reference: Volume | None
) -> tuple[Grid | None, list[int] | None, float | None]:
    if not wanted.reference_grid:
        return None, None if wanted.size is None else list(wanted.size), wanted.voxel
    if reference is None:
        raise Refusal("The grid is to be the reference's, but there is no reference. Choose one, or a grid.")
    return reference.grid, None, None


def _device(wanted: Method) -> str:
    """The network's is torch's choice, which is not known until torch is imported."""
    return wanted.device if wanted.method == "network" else choose_backend(wanted.device).name


def _published_for(scan: Scan) -> str:
    from eureca.network.catalogue import suitable_model
    from eureca.network.framing import frame_angles

    if scan.geometry.is_half_fan:
        raise Refusal("No published model was trained for a half-fan scan. Use another method.")
    return suitable_model(frame_angles(scan.patient.as_supine(scan.geometry))).name
