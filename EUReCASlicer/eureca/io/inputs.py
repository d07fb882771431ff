"""A file, folder or zip that a user names, as a list of files."""

import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from eureca.errors import Refusal

MAX_FILES = 50_000
MAX_UNPACKED_BYTES = 16 * 2**30


@contextmanager
def files_in(path: Path) -> Iterator[list[Path]]:
    """All files at any depth, without hidden ones. A zip is unpacked for as long as the block lasts."""
    if not path.exists():
        raise Refusal(f"{path} does not exist. Check the path.")
    if path.is_dir():
        yield _walk(path)
    elif is_zip(path):
        with tempfile.TemporaryDirectory(prefix="eureca-") as folder:
            _unpack(path, Path(folder))
            yield _walk(Path(folder))
    else:
        yield [path]


def is_zip(path: Path) -> bool:
    return head(path, 4) == b"PK\x03\x04"


def head(path: Path, count: int) -> bytes:
    """The first bytes of a file, by which formats are recognised."""
    try:
        with path.open("rb") as file:
            return file.read(count)
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None


def _walk(folder: Path) -> list[Path]:
    found = list(islice(folder.rglob("*"), MAX_FILES + 1))
    if len(found) > MAX_FILES:
        raise Refusal(f"{folder} holds more than {MAX_FILES:,} files. Name the folder of one scan.")
    return sorted(
        file
        for file in found
        if file.is_file() and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    )


def _unpack(path: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            entries = archive.infolist()
            if len(entries) > MAX_FILES or sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
                raise Refusal(
                    f"{path.name} is past the limit of {MAX_FILES:,} files or {MAX_UNPACKED_BYTES >> 30} GB "
                    "unpacked. Zip one scan at a time."
                )
            archive.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise Refusal(
            f"{path.name} cannot be unpacked ({error}). Unpack it yourself, or export it again."
        ) from None
