"""CSV that is safe to open in a spreadsheet."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from eureca.io.outputs import atomically


def write_csv(path: str | Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """A column for each key. Text that a spreadsheet would run as a formula gets a leading quote."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    with (
        atomically(Path(path)) as draft,
        draft.open("w", newline="", encoding="utf-8-sig", errors="replace") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_as_text, columns))
        writer.writerows([_as_text(row.get(key)) for key in columns] for row in rows)


def _as_text(value: Any) -> Any:
    return (
        f"'{value}"
        if isinstance(value, str) and value.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r"))
        else value
    )
