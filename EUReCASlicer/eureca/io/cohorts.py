"""A folder of scans, and a folder of their references. Slicer scripts import this, so it needs no package."""

import re
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from eureca.errors import Refusal
from eureca.io.labels import label

_REFERENCE_ENDINGS = ("", ".zip", ".nii.gz", ".nii", ".nrrd", ".mha")
_STANDARD_NAME = re.compile(
    r"(proj_\d{1,6}|projections|projs|geometry|angles|scan|projectioninfo|_frames|meta|meta_data|filter(bowtie)?)"
    r"\.\w+",
    re.IGNORECASE,
)


def scans_in(cohort: Path, anonymous: bool = False, others: Iterable[Path] = ()) -> dict[str, Path]:
    """Every folder and zip directly in `cohort`, but for the `others`, by its label."""
    if not cohort.is_dir():
        raise Refusal("The cohort is not a folder. Name the folder that holds one folder or zip per scan.")
    left_out = {path.resolve() for path in others}
    found = [
        path
        for path in sorted(cohort.iterdir())
        if not path.name.startswith((".", "__MACOSX"))
        and path.resolve() not in left_out
        and (path.is_dir() or path.suffix.lower() == ".zip")
    ]
    if not found:
        raise Refusal("The cohort holds no folders or zips. Name the folder that holds one of them per scan.")
    names = [name_of(path).lower() for path in found]
    return {
        label(name if names.count(name.lower()) == 1 else path.name, anonymous): path
        for name, path in zip(map(name_of, found), found, strict=True)
    }


def name_of(scan: Path) -> str:
    return scan.name if scan.is_dir() else scan.stem


def reference_of(scan: Path, references: Path | None) -> Path | None:
    """The entry of the scan's name, in any letter case, if there is one."""
    names = {(name_of(scan) + ending).lower() for ending in _REFERENCE_ENDINGS}
    found = [path for path in references.iterdir() if path.name.lower() in names] if references else []
    if len(found) > 1:
        raise Refusal(f"The references hold {len(found)} entries with this scan's name. Give exactly one.")
    return next(iter(found), None)


def without_file_names(message: str, scan: Path) -> str:
    """For a table. The scan's files may be named after the patient, unless they have a format's own name."""
    names = {file.name for file in scan.rglob("*") if file.is_file()}
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(scan) as archive:
        names = {PureWindowsPath(name).name for name in archive.namelist()}
    for name in sorted(names, key=len, reverse=True):
        if (suffix := Path(name).suffix) and not _STANDARD_NAME.fullmatch(name):
            message = message.replace(name, f"…{suffix}")
    return message
