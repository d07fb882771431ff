"""Calls that reconstruct, or say what a reconstruction would take."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from eureca.analysis import sweep as sweeps
from eureca.analysis.timing import Work
from eureca.errors import Refusal
from eureca.geometry import Grid
from eureca.geometry.placement import output_grid
from eureca.geometry.trajectories import FIXED_VIEWS
from eureca.methods import MODEL_METHODS
from eureca.methods.refined.familiarity import out_of_scope
from eureca.network.catalogue import PUBLISHED, suitable_model
from eureca.network.correction.folder import BUNDLED, Description, is_correction_model
from eureca.network.framing import frame_angles
from eureca.network.store import find_model
from eureca.progress import Progress
from eureca.projector import choose_backend
from eureca.reconstruction import reconstruct as reconstruct_scan
from eureca.scan import Scan
from eureca.volume import Reconstruction, Volume
from eureca.worker.recipes import BY_HAND, SUITABLE, Method, Selection
from eureca.worker.scans import selected
from eureca.worker.server import Message
from eureca.worker.session import Job


def forecast(
    job: Job, scan: Message, reference: Message | None, selection: Message, method: Message
) -> Message:
    """The grid, the device, the expected time, the model, and the `published` one that suits the views."""
    wanted, volume = Method(**method), job.optional_volume(reference)
    part, _ = selected(job.scan(scan, volume), Selection(**selection))
    geometry, pace = part.patient.as_supine(part.geometry), job.session.pace
    grid = output_grid(geometry, part.field_of_view(), part.patient, *_grid_arguments(wanted, volume))
    device, model, published = _device(wanted), _model(wanted, part), None
    with suppress(Refusal):
        published = _published_for(part)
    work, left_out = _work(wanted.method, model, part, grid)
    return {
        "grid": str(grid),
        "size": grid.size,
        "voxel": min(grid.spacing),
        "device": device,
        "seconds": pace.seconds(work, device, part.geometry, grid),
        "measured": pace.is_measured(work, device),
        "model": model,
        "published": published,
        "left_out": left_out,
        "needs_torch": any(method in MODEL_METHODS for method in work),
    }


def reconstruct(
    job: Job, scan: Message, reference: Message | None, selection: Message, method: Message
) -> Message:
    """`floating` says that only the reference ties the result to a place. `error` is its map's file."""
    part, _ = selected(job.scan(scan), Selection(**selection))
    result = _run(job, part, Method(**method), job.optional_volume(reference), job.progress)
    error = None if result.error_hu is None else job.send_array(result.error_hu)
    return job.send_volume(result) | {"floating": part.patient.coordinates != "ct", "error": error}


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
    (grid, size, voxel), model = _grid_arguments(wanted, reference), _model(wanted, scan)
    result = reconstruct_scan(
        scan,
        wanted.method,
        model=model,
        grid=grid,
        size=size,
        voxel=voxel,
        device=wanted.device,
        precision=wanted.precision,
        reference=reference,
        progress=progress,
    )
    seconds = result.provenance["seconds"]
    work, _ = _work(wanted.method, model, scan, result.grid)
    job.session.pace.record(work, _device(wanted), scan.geometry, result.grid, seconds)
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


def _model(wanted: Method, scan: Scan) -> str | None:
    """As `reconstruct` takes it."""
    if wanted.method not in MODEL_METHODS:
        return None
    if wanted.model == SUITABLE or (wanted.model is None and wanted.method == "network"):
        return _published_for(scan)
    return wanted.model


def _work(method: str, model: str | None, scan: Scan, grid: Grid) -> tuple[Work, str]:
    """What will really run, and why refined would leave its model out. Refuses what is no model."""
    if method == "refined" and (model is None or is_correction_model(model)):
        left_out = out_of_scope(Description.read(Path(model or BUNDLED)), scan, grid)
        return ("iterative" if left_out else "refined",), left_out
    if model is not None and model not in PUBLISHED:
        find_model(model)
    return ("network", "iterative") if method == "refined" else (method,), ""


def _published_for(scan: Scan) -> str:
    if scan.geometry.is_half_fan:
        raise Refusal("No published model was trained for a half-fan scan. Use the bundled model.")
    return suitable_model(frame_angles(scan.patient.as_supine(scan.geometry))).name
