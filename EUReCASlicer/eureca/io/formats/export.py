"""What every reader is told, and what it gives back."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from eureca.errors import Refusal
from eureca.geometry import ConeBeam, PatientFrame
from eureca.io.inputs import Damaged
from eureca.units import MAX_LINE_INTEGRAL

Header = TypeVar("Header")

_PLAIN_NAME = re.compile(r"Proj_(\d{1,6})\.\w{3,4}", re.IGNORECASE)
_PLAIN_AIR_NAME = re.compile(r"Filter(Bowtie)?(_C[WC]_[\d._-]{1,12})?\.xim", re.IGNORECASE)
_PENUMBRA = 2.0
"""mm at the isocentre inside each blade that are masked too."""


class Hints(NamedTuple):
    """What the user says where the files are silent."""

    axes: str | None = None
    geometry: Path | None = None
    air: float | str | Path | None = None


class AxesNeeded(Exception):
    """The files do not say how their angles lie in the room."""


class Linac(NamedTuple):
    """What the corrections assume about a make of imager. The values are nominal."""

    aluminium_mm: float
    """The tube's filtration, as aluminium, on the central ray."""
    has_grid: bool


@dataclass
class Counts:
    """What is known about frames of raw counts.

    Attributes:
        air: the counts without a patient, for a frame: one number or an image.
        output: the tube's output for each frame, in any unit, where `air` does not already allow for it.
        dark: the counts without a beam, which the frames and `air` both include.
        full_scale: from which inverted values are subtracted.
    """

    air: Callable[[int], np.ndarray | float] | None = None
    output: np.ndarray | None = None
    dark: np.ndarray | None = None
    full_scale: float = 65536.0
    kv: float | None = None
    linac: Linac | None = None
    mode: str = ""


@dataclass
class Export:
    """A scan as stored. Notes and warnings go into the provenance, so they hold no patient identity.

    Attributes:
        frame: decodes one frame, as the source sees it with row 0 on the gantry side.
        files: the file of each frame.
        counts: None if the frames are line integrals.
        confirmed: how far the format's orientation has been confirmed on a real scan.
        patient: the whole placement, where the files record more than the `position`.
    """

    format: str
    confirmed: str
    geometry: ConeBeam
    frame: Callable[[int], np.ndarray]
    files: Sequence[Path]
    counts: Counts | None = None
    mask: np.ndarray | None = None
    position: str | None = None
    patient: PatientFrame | None = None
    mu_water: float | None = None
    history: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    other_files: Sequence[Path] = ()


def readable(
    files: Sequence[Path], read: Callable[[Path], Header], warnings: list[str]
) -> dict[Path, Header]:
    """The headers of the frames that are whole. A few damaged ones are left out, each with a warning."""
    headers, failures = {}, []
    for file in files:
        try:
            headers[file] = read(file)
        except Damaged as failure:
            failures.append(str(failure))
    if len(failures) > max(2, len(files) // 10) or not headers:
        raise Refusal(f"{len(failures)} of {len(files)} frames cannot be read. {failures[0]}")
    warnings += [f"{failure} That frame was left out." for failure in failures]
    for _, folder in groupby(files, lambda file: file.parent):
        numbers = [int(match[1]) for file in folder if (match := _PLAIN_NAME.fullmatch(file.name))]
        steps = np.diff(numbers)
        if len(steps) and len(gaps := np.flatnonzero(steps > steps.min())):
            after = ", ".join(str(numbers[gap]) for gap in gaps[:5]) + ", …" * (len(gaps) > 5)
            warnings.append(
                f"Frames are missing or empty after number {after}. Copy or export the scan again."
            )
    return headers


def frame_name(path: Path) -> str:
    """For messages and records. A name that is not the scanner's own may identify the patient."""
    if _PLAIN_NAME.fullmatch(path.name) or _PLAIN_AIR_NAME.fullmatch(path.name):
        return path.name
    digits = re.findall(r"\d+", path.stem)
    return f"Frame {int(digits[-1][-5:])} ({path.suffix})" if digits else f"A {path.suffix} frame"


def looks_like_counts(image: np.ndarray) -> bool:
    """Whether floating-point values are counts, or transmissions with air near 1, and not line integrals."""
    peak = np.nanmax(image)
    return bool(
        peak > MAX_LINE_INTEGRAL
        or (0.7 < peak < 1.4 and np.nanmedian(image[:, [0, -1]], axis=0).max() > 0.85 * peak)
    )


def uncrowded(angles: np.ndarray, notes: list[str]) -> list[int]:
    """The frames to keep. While the gantry starts and stops, frames pile up at nearly one angle."""
    travel = np.unwrap(angles, period=360)
    least = 0.25 * np.median(np.abs(np.diff(travel))) if len(travel) > 1 else 0
    kept = [0]
    for frame in range(1, len(travel)):
        if abs(travel[frame] - travel[kept[-1]]) >= least:
            kept.append(frame)
    if len(kept) < len(travel):
        notes.append(
            f"{len(travel) - len(kept)} crowded frame(s), taken while the gantry barely moved, were left out."
        )
    return kept


def one_size(sizes: Sequence[tuple[Any, ...]], names: Sequence[str]) -> tuple[Any, ...]:
    for size, name in zip(sizes, names, strict=True):
        if size != sizes[0]:
            raise Refusal(
                f"{name} differs in size from the first frame. Move files of other scans out of the folder."
            )
    return sizes[0]


def one_folder(files: Sequence[Path], what: str) -> None:
    folders = {file.parent for file in files}
    if len(folders) > 1:
        raise Refusal(f"There are {what} in {len(folders)} folders. Name the folder of one scan.")


def blade_mask(geometry: ConeBeam, edges: Sequence[float]) -> np.ndarray | None:
    """The rays clear of the blades in all views. `edges` are as in `ConeBeam.between`; NaN is unknown."""
    low_u, high_u, low_v, high_v = edges
    if low_u >= high_u or low_v >= high_v:  # not filled in
        return None
    inward = np.where(
        np.isnan(edges), np.array([-np.inf, np.inf] * 2), np.add(edges, [_PENUMBRA, -_PENUMBRA] * 2)
    )
    rows, columns = (np.asarray(lit.all(axis=0)) for lit in geometry.between(*inward))
    return None if rows.all() and columns.all() else rows[:, None] & columns
