"""A file, folder or zip that a user names, as files sorted by their content."""

import re
import shutil
import struct
import tempfile
import weakref
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from eureca.errors import Refusal

MAX_FILES = 50_000
MAX_UNPACKED_BYTES = 16 * 2**30
MAX_TEXT_BYTES = 32 * 2**20

_PART_OF_EXPORT = re.compile(r"(Scan|ProjectionInfo|_Frames)\.xml|.*\.his", re.IGNORECASE)
"""Named files whose export goes on in subfolders."""
_HEAD = 520
_SIGNATURES = {
    "zip": rb"PK\x03\x04",
    "xim": rb"\0?VMS\.XI",
    "hnd": rb"VARIAN_VA_INTERNAL_HND",
    "his": rb"\0\x70\x44\0",
    "mat": rb"MATLAB [57]",
    "hdf5": rb"\x89HDF",
    "npy": rb"\x93NUMPY",
    "dicom": rb"(?s).{128}DICM",
    "picture": rb"\x89PNG|II[*+]\0|MM\0[*+]",
    "xml": rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*<",
}


class Inputs:
    """The files at any depth of a folder or zip, or those beside a named file, without hidden ones.

    A zip is unpacked to a temporary folder that lasts as long as this object. With `only`, just the
    files of that kind are unpacked.
    """

    def __init__(self, path: Path, only: str | None = None) -> None:
        if not path.exists():
            raise Refusal(f"{path} does not exist. Check the path.")
        self.path, self.is_zip = path, path.is_file() and kind_of(path) == "zip"
        self.named = path if path.is_file() and not self.is_zip else None
        if self.is_zip:
            self.root = Path(tempfile.mkdtemp(prefix="eureca-"))
            weakref.finalize(self, shutil.rmtree, self.root, ignore_errors=True)
            _unpack(path, self.root, only)
        else:
            self.root = path.parent if self.named else path
        self.files = list_files(self.root, deep=not self.named or bool(_PART_OF_EXPORT.fullmatch(path.name)))
        self._by_kind: dict[str | None, list[Path]] = defaultdict(list)
        for file in self.files:
            self._by_kind[kind_of(file)].append(file)

    def of_kind(self, kind: str) -> list[Path]:
        return self._by_kind[kind]

    def called(self, pattern: str) -> list[Path]:
        """The files whose whole name matches a regular expression, in any letter case."""
        return [file for file in self.files if re.fullmatch(pattern, file.name, re.IGNORECASE)]


def list_files(folder: Path, deep: bool = True) -> list[Path]:
    """In natural order: 2 comes before 10."""
    found = list(islice(folder.rglob("*") if deep else folder.iterdir(), MAX_FILES + 1))
    if len(found) > MAX_FILES:
        raise Refusal(f"The folder holds more than {MAX_FILES:,} files. Name the folder of one scan.")
    depth = len(folder.parts)
    visible = (
        file
        for file in found
        if not any(part.startswith(".") for part in file.parts[depth:]) and file.is_file()
    )
    return sorted(
        visible, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file).lower())
    )


def kind_of(path: Path) -> str | None:
    return _kind(head(path, _HEAD))


def head(path: Path, count: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(count)
    except OSError as error:
        raise Refusal(
            f"Cannot read {path.name}: {error.strerror}. Check the path and its permissions."
        ) from None


def small_file(path: Path) -> bytes:
    """The whole of a settings or geometry file."""
    content = head(path, MAX_TEXT_BYTES + 1)
    if len(content) > MAX_TEXT_BYTES:
        raise Refusal(
            f"{path.name} is past the limit of {MAX_TEXT_BYTES >> 20} MB for such a file. Check the export."
        )
    return content


class Damaged(Refusal):
    """One file cannot be understood."""


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn a parser's failure into a refusal. Its text is dropped, as it may quote the patient's details."""
    try:
        yield
    except Refusal:
        raise
    except (
        struct.error,
        zlib.error,
        ValueError,
        LookupError,
        TypeError,
        ArithmeticError,
        OSError,
        EOFError,
        RuntimeError,
        SyntaxError,
        AttributeError,
    ):
        raise Damaged(f"{name} is cut short or damaged. Copy or export it again.") from None


def _kind(start: bytes) -> str | None:
    return next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, start)), None)


def _unpack(path: Path, folder: Path, only: str | None) -> None:
    """`zipfile` keeps entries in the folder, writes links as plain files, and holds sizes to the index."""
    try:
        with zipfile.ZipFile(path) as archive:
            entries = archive.infolist()
            if len(entries) > MAX_FILES or sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
                raise Refusal(
                    f"The zip is past the limit of {MAX_FILES:,} files or {MAX_UNPACKED_BYTES >> 30} GB "
                    "unpacked. Zip one scan at a time."
                )
            for entry in entries:
                entry.filename = entry.filename.replace("\\", "/")  # as Windows PowerShell writes them
                with archive.open(entry) as file:
                    wanted = only is None or _kind(file.read(_HEAD)) == only
                if wanted:
                    archive.extract(entry, folder)
    except Refusal:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError):
        raise Refusal(
            "The zip is damaged or encrypted, or the temporary folder is full. "
            "Unpack it yourself, or export it again."
        ) from None
