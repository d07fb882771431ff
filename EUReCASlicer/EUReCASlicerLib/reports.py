"""Tables of scores as CSV."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from eureca.io.outputs import atomically

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def writeCsv(path: str | Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """With every column that any row has. Text that a spreadsheet would run as a formula stays text."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    with atomically(Path(path)) as draft, draft.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 4)
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value
