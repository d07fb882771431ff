"""The lossless compression that Varian's XIM and HND images share."""

import numpy as np

from eureca.jit import kernel


def decompress(table: bytes, data: bytes, rows: int, columns: int) -> np.ndarray:
    """The first row and one more pixel are plain int32. Each later pixel is a difference of 1, 2 or 4
    bytes, as its 2-bit code in `table` says, from left + above − above left, straight across row ends."""
    pixels, plain = np.empty(rows * columns, np.int32), min(columns + 1, rows * columns)
    pixels[:plain] = np.frombuffer(data, "<i4", plain)
    codes = np.frombuffer(table, np.uint8)
    if 4 * len(codes) < len(pixels) - plain or not _expand(
        codes, np.frombuffer(data, np.uint8, offset=4 * plain), columns, pixels
    ):
        raise ValueError("the compressed pixels end early")
    return pixels.reshape(rows, columns)


def data_length(table: bytes, rows: int, columns: int) -> int:
    """How many bytes of data a table calls for."""
    count = rows * columns - columns - 1
    if 4 * len(table) < count:
        raise ValueError("the table ends early")
    return 4 * (columns + 1) + int(_code_bytes(np.frombuffer(table, np.uint8), count))


@kernel
def _code_bytes(codes: np.ndarray, count: int) -> int:
    total = 0
    for byte in codes[: count // 4]:
        total += (1 << (byte & 3)) + (1 << (byte >> 2 & 3)) + (1 << (byte >> 4 & 3)) + (1 << (byte >> 6))
    for n in range(count // 4 * 4, count):
        total += 1 << (codes[n >> 2] >> 2 * (n & 3) & 3)
    return total


@kernel
def _expand(codes: np.ndarray, data: np.ndarray, columns: int, pixels: np.ndarray) -> bool:
    # The codes are as good as random, so nothing branches on them: spare bytes are read and shifted out.
    padded = np.zeros(len(data) + 4, np.uint8)
    padded[: len(data)] = data
    at, rise = 0, np.int64(pixels[columns]) - pixels[0] if len(pixels) > columns else 0
    for n in range(len(pixels) - columns - 1):
        length = 1 << (codes[n >> 2] >> 2 * (n & 3) & 3)
        if length > 4 or at + length > len(data):
            return False
        here = np.uint64(at)
        word = np.int64(padded[here]) | np.int64(padded[here + np.uint64(1)]) << 8
        word |= np.int64(padded[here + np.uint64(2)]) << 16 | np.int64(padded[here + np.uint64(3)]) << 24
        rise += word << (64 - 8 * length) >> (64 - 8 * length)
        pixels[np.uint64(n + columns + 1)] = pixels[np.uint64(n + 1)] + rise
        at += length
    return True
