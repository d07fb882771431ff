"""The native scan folder: an RTK set, and scan.json for what RTK does not record."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eureca.errors import Refusal
from eureca.geometry import PatientFrame
from eureca.io.formats.rtk_geometry import write_geometry
from eureca.io.inputs import small_file
from eureca.io.outputs import atomically, check_writable
from eureca.progress import Progress
from eureca.scan import Scan

GEOMETRY, STACK, RECORD = "geometry.xml", "projections.mha", "scan.json"
RECORD_VERSION = 1
_KEY = "eureca_scan"
_VIEWS_AT_ONCE = 16


@dataclass(frozen=True)
class ScanRecord:
    patient: PatientFrame
    mu_water: float
    history: dict[str, Any]
    mask_runs: list[np.ndarray] | None
    """Per view, or once for all: lengths of alternately measured and masked runs of pixels, row by row."""

    def mask(self, shape: tuple[int, int, int]) -> np.ndarray | None:
        if self.mask_runs is None:
            return None
        fits = all(
            runs.ndim == 1 and (runs >= 0).all() and runs.sum(dtype=float) == shape[1] * shape[2]
            for runs in self.mask_runs
        )
        if not fits or len(self.mask_runs) not in (1, shape[0]):
            raise Refusal(f"The mask in {RECORD} does not fit the projections. Write the scan again.")
        images = [
            np.repeat(np.arange(len(runs)) % 2 == 0, runs).reshape(shape[1:]) for runs in self.mask_runs
        ]
        return images[0] if len(images) == 1 else np.array(images)


def read_record(path: Path) -> ScanRecord | None:
    """None if the file is another program's."""
    try:
        record = json.loads(small_file(path))
        if _KEY not in record:
            return None
        if record[_KEY] > RECORD_VERSION:
            raise Refusal("This scan was written by a newer EUReCA. Update EUReCA to open it.")
        runs = record["mask_runs"] and [np.array(view, dtype=np.int64) for view in record["mask_runs"]]
        return ScanRecord(
            PatientFrame(**record["patient"]), float(record["mu_water"]), dict(record["history"]), runs
        )
    except Refusal:
        raise
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise Refusal(
            f"{path.name} is damaged ({type(error).__name__}: {error}). Write the scan again."
        ) from None


def check_scan_output(folder: Path, inputs: Iterable[Path] = ()) -> None:
    """A scan may replace an empty folder or an earlier scan of ours, and nothing else."""
    check_writable(folder, inputs)
    if folder.exists():
        names = {file.name for file in folder.iterdir()} if folder.is_dir() else None
        if names not in (set(), {GEOMETRY, STACK, RECORD}) or folder.samefile("."):
            raise Refusal(f"{folder} already exists and is in use. Name a new folder for the scan.")


def write_scan(scan: Scan, folder: Path, progress: Progress) -> None:
    folder = folder.expanduser()
    check_scan_output(folder, scan.sources)
    record = {
        _KEY: RECORD_VERSION,
        "patient": asdict(scan.patient),
        "mu_water": float(scan.mu_water),
        "history": dict(scan.history),
        "mask_runs": None if scan.mask is None else _mask_runs(scan.distinct_masks()),
    }
    with atomically(folder) as draft:
        draft.mkdir()
        write_geometry(scan.geometry, draft / GEOMETRY)
        _write_stack(scan, draft / STACK, progress)
        lines = ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in record.items())
        (draft / RECORD).write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")


def _write_stack(scan: Scan, path: Path, progress: Progress) -> None:
    """A MetaImage, written a few views at a time so that the scan need not fit in memory."""
    (views, rows, columns), (du, dv) = scan.geometry.shape, scan.geometry.pixel
    header = {
        "ObjectType": "Image",
        "NDims": 3,
        "BinaryData": True,
        "BinaryDataByteOrderMSB": False,
        "Offset": f"{-(columns - 1) / 2 * du!r} {-(rows - 1) / 2 * dv!r} 0",
        "ElementSpacing": f"{du!r} {dv!r} 1",
        "DimSize": f"{columns} {rows} {views}",
        "ElementType": "MET_FLOAT",
        "ElementDataFile": "LOCAL",
    }
    with path.open("wb") as file:
        file.write("".join(f"{key} = {value}\n" for key, value in header.items()).encode("ascii"))
        for first in range(0, views, _VIEWS_AT_ONCE):
            progress(first / views, "Writing")
            file.write(
                np.ascontiguousarray(scan.projections[first : first + _VIEWS_AT_ONCE, ::-1, :], "<f4").data
            )


def _mask_runs(mask: np.ndarray) -> list[list[int]]:
    views = [
        np.diff(np.flatnonzero(np.diff(image.ravel(), prepend=True)), prepend=0, append=image.size).tolist()
        for image in mask
    ]
    return views[:1] if all(runs == views[0] for runs in views) else views
