"""One Varian XIM image."""

import math
import struct
from pathlib import Path
from typing import IO

import numpy as np

from eureca.geometry.cone import MAX_PANEL_PIXELS
from eureca.io.formats.export import frame_name
from eureca.io.formats.varian_pixels import decompress
from eureca.io.inputs import MAX_TEXT_BYTES, reading

_PIXEL_TYPES = {1: "u1", 2: "<u2", 4: "<i4"}
_NOT_DEFINED = 3.4e38


class Xim:
    """The header and properties, read without touching the pixels."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(frame_name(path)), path.open("rb") as file:
            self.columns, self.rows, _, depth, compressed = struct.unpack("<12x5i", file.read(32))
            if not (0 <= self.columns <= MAX_PANEL_PIXELS and 0 <= self.rows <= MAX_PANEL_PIXELS):
                raise ValueError("impossible size")
            self._properties: dict[str, float | str] = {}
            if self.is_empty:
                return
            self._type = np.dtype(_PIXEL_TYPES[depth])
            self._blocks = [_skip_block(file, 1) for _ in range(2 if compressed else 1)]
            if self._blocks[-1][1] < self.rows * self.columns:
                raise ValueError("too few bytes for the pixels")
            file.seek(4 * bool(compressed), 1)
            _skip_block(file, 4)  # the histogram
            self._properties = _properties(file.read(MAX_TEXT_BYTES))

    @property
    def is_empty(self) -> bool:
        return self.rows * self.columns == 0

    def number(self, name: str, default: float = math.nan) -> float:
        value = self._properties.get(name)
        return value if isinstance(value, float) and abs(value) < _NOT_DEFINED else default

    def text(self, name: str) -> str:
        return str(self._properties.get(name, ""))

    @property
    def source_angle(self) -> float:
        """IEC 61217, from Varian's scale."""
        return 180 - self.number("KVSourceRtn")

    def pixels(self) -> np.ndarray:
        with reading(frame_name(self.path)), self.path.open("rb") as file:
            blocks = []
            for start, length in self._blocks:
                file.seek(start)
                blocks.append(file.read(length))
            if len(blocks) == 1:
                return np.frombuffer(blocks[0], self._type, self.rows * self.columns).reshape(
                    self.rows, self.columns
                )
            return decompress(blocks[0], blocks[1], self.rows, self.columns).astype(self._type, copy=False)


def _skip_block(file: IO[bytes], item_size: int) -> tuple[int, int]:
    """Pass a block that begins with its count. Returns its start and its length in bytes."""
    length = struct.unpack("<I", file.read(4))[0] * item_size
    return file.seek(length, 1) - length, length


def _properties(content: bytes) -> dict[str, float | str]:
    """Numbers and texts. Arrays are passed over."""
    found: dict[str, float | str] = {}
    count, at = struct.unpack_from("<I", content)[0], 4
    for _ in range(count):
        length = struct.unpack_from("<I", content, at)[0]
        name = content[at + 4 : at + 4 + length].decode("latin-1")
        kind, value = struct.unpack_from("<Ii", content, at + 4 + length)
        at += 12 + length
        if kind == 0:
            found[name] = float(value)
        elif kind == 1:
            found[name] = struct.unpack_from("<d", content, at - 4)[0]
            at += 4
        elif kind in (2, 4, 5) and 0 <= value <= len(content) - at:
            if kind == 2:
                found[name] = content[at : at + value].decode("latin-1").strip("\0 ")
            at += value
        else:
            raise ValueError("unknown kind of property")
    return found
