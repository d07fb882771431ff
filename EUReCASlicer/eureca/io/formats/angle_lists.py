"""A list of angles, as people type it and spreadsheets save it."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import numpy as np

from eureca.errors import Refusal
from eureca.io.inputs import small_file

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_ANGLE_HEADER = re.compile(r"angle|deg|°|phi|winkel", re.IGNORECASE)
_FRAME_HEADER = re.compile(r"frame|image|view|proj|index|bild|n[or]\b|num", re.IGNORECASE)


def read_angles(path: Path, images: Sequence[str]) -> np.ndarray:
    """An angle for each of the images, by file name: one row, or one column, alone or in a table.

    Titles and headers are skipped.
    """
    count = len(images)
    try:
        text = small_file(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Refusal(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    lines = [line.strip() for line in text.replace("−", "-").splitlines()]
    lines = [line for line in lines if line.strip(',;\t" ') and not line.startswith("#")]
    if not lines:
        raise Refusal(f"{path.name} is empty. List one angle for each image.")
    separator = _separator(lines, count, path.name)
    rows = [_cells(line, separator) for line in lines]
    first = next(
        (n for n, row in enumerate(rows) if any(map(_NUMBER.fullmatch, row)) and len(rows) - n <= count),
        len(rows),
    )
    # Rows before the last `count` that look like the data are data, and make the list too long.
    shapes = [[bool(_NUMBER.fullmatch(cell)) for cell in row if cell] for row in rows]
    skipped = [rows[n] for n in range(first) if all(shapes[n]) or shapes[n] in shapes[first : first + 1]]
    headers = [
        row for row in rows[:first] if len(row) == len(rows[-1]) and any(map(_ANGLE_HEADER.search, row))
    ]
    header = headers[0] if headers else []
    rows = _in_order(header, skipped + rows[first:], images, path.name)
    cells = [cell for cell in rows[0] if cell] if len(rows) == 1 else _column(header, rows, path.name)
    if len(cells) != count:
        raise Refusal(
            f"{path.name} lists {len(cells)} angles but there are {count} images. "
            "List one for each, in order."
        )
    for number, cell in enumerate(cells, 1):
        if not _NUMBER.fullmatch(cell):
            raise Refusal(f"Angle {number} in {path.name} is not a number. Correct it.")
    return np.array([float(cell.replace(",", ".")) for cell in cells])


def _in_order(header: list[str], rows: list[list[str]], images: Sequence[str], name: str) -> list[list[str]]:
    """A table that names the images may be sorted in any way. One that numbers them must count up."""
    wanted = [image.lower() for image in images]
    for column in zip(*rows, strict=False) if len(rows) > 1 else ():
        by_name = {PureWindowsPath(cell).name.lower(): row for cell, row in zip(column, rows, strict=True)}
        if len(set(wanted)) > 1 and not by_name.keys().isdisjoint(wanted):
            if len(by_name) < len(rows) or by_name.keys() & wanted != set(wanted):
                raise Refusal(f"{name} does not name each image exactly once. Give one row for each.")
            return [by_name[image] for image in wanted]
    for title, column in zip(header, zip(*rows, strict=False), strict=False):
        if (
            _FRAME_HEADER.match(title)
            and not _ANGLE_HEADER.search(title)
            and all(map(str.isdecimal, column))
            and list(column) != sorted(column, key=int)
        ):
            raise Refusal(f"The rows of {name} are not in the order of their frames. Sort them by frame.")
    return rows


def _cells(line: str, separator: str) -> list[str]:
    cells = (
        line.split()
        if separator == " "
        else next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator))
    )
    return [cell.strip("\"'° \t") for cell in cells]


def _separator(lines: list[str], count: int, name: str) -> str:
    data = lines[-count:] if len(lines) >= count else lines[-1:]
    for separator in ";\t":
        if all(separator in line for line in data):
            return separator
    if all(_NUMBER.fullmatch(line.strip('"° ')) for line in data):
        # "3,40" is 3.4, unless a header or a running number shows two columns.
        pairs = [line.split(",") for line in data]
        if any(len(pair) != 2 for pair in pairs) or '"' in data[0]:
            return ";"
        if len(lines) > count and _ANGLE_HEADER.search(lines[-count - 1]):
            return "," if "," in lines[-count - 1] else ";"
        if all(pair[0].isdecimal() for pair in pairs) and set(np.diff([int(pair[0]) for pair in pairs])) == {
            1
        }:
            raise Refusal(
                f"In {name}, {data[-1]} could be one number or two. "
                "Add a header line, such as angle or frame,angle."
            )
        return ";"
    return (
        " "
        if all(_NUMBER.fullmatch(word) and word[-1] != "," for word in data[-1].split()[1:])
        and " " in data[-1]
        else ","
    )


def _column(header: list[str], rows: list[list[str]], name: str) -> list[str]:
    width = max(map(len, rows), default=0)
    columns = [[row[n] if n < len(row) else "" for row in rows] for n in range(width)]
    named = [
        column
        for title, column in zip(header, columns, strict=False)
        if _ANGLE_HEADER.search(title) and any(column)
    ]
    if len(named) == 1 and len(header) == width:
        return named[0]
    numeric = [
        column
        for column in columns
        if sum(bool(_NUMBER.fullmatch(cell)) for cell in column) > len(column) / 2
    ]
    if (
        len(numeric) == 2
        and all(map(str.isdecimal, numeric[0]))
        and set(np.diff(list(map(int, numeric[0])))) == {1}
    ):
        del numeric[0]  # a running number
    if len(numeric) != 1:
        raise Refusal(
            f"{name} has {len(numeric)} columns of numbers. Head the right one with the word angle."
        )
    return numeric[0]
