"""The CTs of a folder: finding them, loading them along the patient's axes, and splitting them."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from eureca.errors import Refusal
from eureca.geometry import Grid
from eureca.geometry.placement import enclosing_grid
from eureca.io.inputs import kind_of
from eureca.io.volumes import EXTENSIONS, is_series, load_volume
from eureca.units import AIR_HU
from eureca.volume import Volume

PARTS = ("train", "validation", "test")
_ENDINGS = (*EXTENSIONS, ".nhdr", ".mhd", ".zip")
_ONE_SERIES_AT_A_TIME = threading.Lock()
"""Silencing pydicom, whose warnings quote the patient's details, holds for all threads at once."""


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


def load_ct(path: Path, voxel: float | None = None) -> Volume:
    """With i, j and k along left, posterior and superior, and with a scanner's padding raised to air.

    Only an oblique CT is interpolated, unless `voxel` asks for coarser voxels than it has.
    """
    with _ONE_SERIES_AT_A_TIME if is_series(path) else nullcontext():
        ct = load_volume(path)
    ct, grid = replace(ct, hu=np.maximum(ct.hu, AIR_HU)), enclosing_grid(ct.grid)
    ct = Volume(ct.on(grid), grid, position=ct.position, sources=ct.sources)
    return ct if voxel is None else _coarsened(ct, voxel)


def _coarsened(ct: Volume, voxel: float) -> Volume:
    """Over the same extent, blurred as much as averaging over the larger voxels would."""
    extent = np.multiply(ct.grid.size, ct.grid.spacing)
    size = np.clip(np.rint(extent / voxel), 1, ct.grid.size).astype(int)
    grid = Grid.centred(size.tolist(), extent / size, ct.grid.centre)
    sigma = np.sqrt(((ct.grid.size / size) ** 2 - 1) / 12)
    blurred = replace(ct, hu=ndimage.gaussian_filter(ct.hu, sigma[::-1], mode="nearest"))
    return replace(ct, hu=blurred.on(grid), grid=grid)


def shuffled(names: Iterable[str], seed: int) -> list[str]:
    """In a seeded order in which no two names change places when others are added or removed."""
    return sorted(names, key=lambda name: hashlib.sha256(f"{seed}/{name}".encode(errors="replace")).digest())


def case_of(name: str, depth: int = 1) -> str:
    """CTs belong to one case if their paths share the first `depth` parts."""
    return "/".join(name.split("/")[:depth])


def split_cases(
    names: Iterable[str], seed: int = 0, validation: float = 0.1, test: float = 0.1, depth: int = 1
) -> dict[str, list[str]]:
    """The names in each of `PARTS`. The fractions are of the cases.

    A case's parent folder is its source. Each part, and any head of it, has the sources in proportion.
    """
    by_case, by_source = defaultdict(list), defaultdict(list)
    for name in sorted(names):
        by_case[case_of(name, depth)].append(name)
    for case in shuffled(by_case, seed):
        by_source[case.rpartition("/")[0]].append(case)
    place = {case: (n + 0.5) / len(cases) for cases in by_source.values() for n, case in enumerate(cases)}
    cases = sorted(place, key=place.__getitem__)
    tested = min(round(test * len(cases)), len(cases) - 1)
    held = min(tested + round(validation * len(cases)), len(cases) - 1)
    parts = zip(PARTS, (cases[held:], cases[tested:held], cases[:tested]), strict=True)
    return {part: [name for case in chosen for name in by_case[case]] for part, chosen in parts}
