"""A comment in a NIfTI-1 header extension, which SimpleITK neither writes nor reads."""

import gzip
import struct
import zlib
from pathlib import Path
from typing import IO

import numpy as np

from eureca.errors import Refusal
from eureca.io.inputs import head
from eureca.threads import split

_HEADER, _VOXEL_OFFSET, _COMMENT_CODE = 348, 108, 6
_PIECE = 1 << 20


def is_nifti(path: Path) -> bool:
    return path.name.lower().endswith((".nii", ".nii.gz"))


def add_comment(plain: Path, comment: bytes, target: Path) -> None:
    """Copy a .nii that has no extension to `target`, with the comment. A .gz is compressed in parallel."""
    content = memoryview(plain.read_bytes())
    comment += b" " * (-(len(comment) + 8) % 16)
    header = (
        bytearray(content[:_HEADER])
        + struct.pack("<4B2i", 1, 0, 0, 0, len(comment) + 8, _COMMENT_CODE)
        + comment
    )
    struct.pack_into("<f", header, _VOXEL_OFFSET, len(header))
    pieces: list[bytes | memoryview] = [
        bytes(header),
        *(content[at : at + _PIECE] for at in range(_HEADER + 4, len(content), _PIECE)),
    ]

    def compress(start: int, stop: int) -> None:
        pieces[start:stop] = map(_gzipped, pieces[start:stop])

    if target.suffix.lower() == ".gz":
        split(len(pieces), compress, per_thread=4)
    with target.open("wb") as file:
        file.writelines(pieces)


def _gzipped(piece: bytes | memoryview) -> bytes:
    """Noisy values hardly repeat, and looking for repeats would take two thirds of the time."""
    values = np.frombuffer(piece, np.uint32)
    is_noisy = np.count_nonzero(values[1:] == values[:-1]) < len(values) / 3
    packer = zlib.compressobj(
        1, wbits=31, strategy=zlib.Z_HUFFMAN_ONLY if is_noisy else zlib.Z_DEFAULT_STRATEGY
    )
    return packer.compress(piece) + packer.flush()


def read_comment(path: Path) -> bytes:
    """The first extension, if it is a comment."""
    with _open(path) as file:
        extension = file.read(_HEADER + 12)[_HEADER:].ljust(12, b"\0")
        present, size, code = struct.unpack("<B3x2i", extension)
        return file.read(size - 8) if present and code == _COMMENT_CODE and 8 < size < _PIECE else b""


def require_whole(path: Path) -> None:
    """Refuse a file that was cut short, which ITK would fill with zeros: that is, with water."""
    try:
        with _open(path) as file:
            header = file.read(_HEADER)
            order = "<" if header[:4] == struct.pack("<i", _HEADER) else ">"
            nx, ny, nz, bits, offset = struct.unpack_from(order + "3h24xh34xf", header, 42)
            file.seek(int(offset) + nx * ny * nz * bits // 8 - 1)
            whole = bool(file.read(1))
    except (EOFError, OSError, ValueError, OverflowError, struct.error, zlib.error):
        whole = False
    if not whole:
        raise Refusal(f"{path.name} is cut short or damaged. Copy or export it again.")


def _open(path: Path) -> IO[bytes] | gzip.GzipFile:
    return gzip.open(path) if head(path, 2) == b"\x1f\x8b" else path.open("rb")
