"""What a volume knows besides its voxels, as JSON that an application keeps for it."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from eureca.errors import Refusal
from eureca.geometry import FieldOfView, Grid, PatientFrame
from eureca.volume import Reconstruction, Volume
from eureca.worker.server import Message

RECORD_VERSION = 1


def record_of(volume: Volume) -> Message:
    record = {
        "version": RECORD_VERSION,
        "size": volume.grid.size,
        "affine": volume.grid.affine,
        "position": volume.position,
        "isocentre": volume.isocentre,
        "diameter": volume.diameter,
        "sources": [str(path) for path in volume.sources],
    }
    if isinstance(volume, Reconstruction):
        record["patient"] = asdict(volume.patient)
        record["field_of_view"] = asdict(volume.field_of_view)
        record["provenance"] = dict(volume.provenance)
    return record


def volume_from(hu: np.ndarray, description: Message) -> Volume:
    """The volume where its `affine` now puts it. If it has been moved, its isocentre has gone with it."""
    grid, record = _grid(hu, np.array(description["affine"])), description["record"] or {}
    if record.get("version", RECORD_VERSION) > RECORD_VERSION:
        raise Refusal("This volume was made by a newer EUReCA. Update EUReCA to work with it.")
    sources = tuple(map(Path, (*record.get("sources", ()), *description.get("sources", ()))))
    same_voxels = tuple(record.get("size", ())) == grid.size
    motion = grid.affine @ np.linalg.inv(record["affine"]) if same_voxels else np.eye(4)
    if not np.allclose(motion[:3, :3] @ motion[:3, :3].T, np.eye(3), atol=1e-3) or np.linalg.det(motion) < 0:
        return Volume(hu, grid, sources=sources)  # scaled or mirrored, so the record no longer holds
    if "patient" in record:
        patient = PatientFrame(**record["patient"])
        to_world = motion @ patient.to_world
        patient = replace(patient, isocentre=tuple(to_world[:3, 3]), rotation=tuple(to_world[:3, :3].ravel()))
        field = FieldOfView(**record["field_of_view"])
        return Reconstruction(
            hu, grid, sources=sources, patient=patient, field_of_view=field, provenance=record["provenance"]
        )
    isocentre = record.get("isocentre")
    return Volume(
        hu,
        grid,
        position=record.get("position"),
        isocentre=None if isocentre is None else tuple((motion[:3] @ [*isocentre, 1]).tolist()),
        diameter=record.get("diameter") if same_voxels else None,
        sources=sources,
    )


def _grid(hu: np.ndarray, affine: np.ndarray) -> Grid:
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    return Grid(
        hu.shape[::-1], tuple(spacing), tuple(affine[:3, 3]), tuple((affine[:3, :3] / spacing).ravel())
    )
