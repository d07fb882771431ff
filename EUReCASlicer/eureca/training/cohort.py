"""The CTs of a folder: finding them, loading them along the patient's axes, and splitting them."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from eureca.errors import Refusal
from eureca.geometry import Grid
from eureca.io.inputs import kind_of
from eureca.io.volumes import EXTENSIONS, load_volume
from eureca.units import AIR_HU
from eureca.volume import Volume

_ENDINGS = (*EXTENSIONS, ".nhdr", ".mhd", ".zip")


def find_cts(folder: Path) -> dict[str, Path]:
    """Volume files, zips and folders of DICOM files at any depth, by their path within `folder`."""
    if not folder.is_dir():
        raise Refusal(f"{folder} is not a folder. Name the folder that holds the CTs.")
    found = {path.relative_to(folder).as_posix(): path for path in _walk(folder, set())}
    if not found:
        raise Refusal(f"{folder} holds no CTs. Give it NIfTI, NRRD or MHA files, or DICOM folders or zips.")
    return dict(sorted(found.items()))


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
    volumes = {path for path in entries if path.is_file() and path.name.lower().endswith(_ENDINGS)}
    others = (path for path in entries if path.is_file() and path not in volumes)
    if any(path.name.upper() != "DICOMDIR" and kind_of(path) == "dicom" for path in others):
        yield folder
        return
    yield from volumes
    for path in entries:
        if path.is_dir():
            yield from _walk(path, seen)


def load_ct(path: Path) -> Volume:
    """With i, j and k along left, posterior and superior, and with a scanner's padding raised to air."""
    ct = aligned(load_volume(path))
    return replace(ct, hu=np.maximum(ct.hu, AIR_HU))


def aligned(ct: Volume) -> Volume:
    """The same anatomy at the same place on an axis-aligned grid. Only an oblique one is interpolated."""
    grid = ct.grid
    low, high = grid.bounds
    spacing = np.array(grid.spacing)[np.abs(grid.axes).argmax(axis=1)]
    target = Grid.centred(np.ceil((high - low) / spacing - 1e-3).astype(int).tolist(), spacing, grid.centre)
    return Volume(ct.on(target), target, position=ct.position, sources=ct.sources)


def shuffled(names: Iterable[str], seed: int) -> list[str]:
    """In a seeded order in which no two names change places when others are added or removed."""
    return sorted(names, key=lambda name: hashlib.sha256(f"{seed}/{name}".encode(errors="replace")).digest())


def case_of(name: str) -> str:
    """CTs under one top-level folder belong to one case, and any other CT is a case of its own."""
    return name.split("/")[0]


def split_cases(
    names: Iterable[str], seed: int = 0, validation: float = 0.1, test: float = 0.1
) -> dict[str, list[str]]:
    """The names for "train", "validation" and "test", shuffled. The fractions are of the cases."""
    by_case: dict[str, list[str]] = {}
    for name in sorted(names):
        by_case.setdefault(case_of(name), []).append(name)
    cases = shuffled(by_case, seed)
    tested = min(round(test * len(cases)), len(cases) - 1)
    held = min(tested + round(validation * len(cases)), len(cases) - 1)
    parts = {"train": cases[held:], "validation": cases[tested:held], "test": cases[:tested]}
    return {part: [name for case in chosen for name in by_case[case]] for part, chosen in parts.items()}
