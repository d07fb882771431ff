"""Means and paired differences, with their confidence intervals."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import stats

Row = dict[str, Any]


def interval(values: Sequence[float]) -> Row:
    """The mean with Student's 95% interval, which a single value does not have."""
    mean, count = float(np.mean(values)), len(values)
    half = float(stats.t.ppf(0.975, count - 1) * stats.sem(values)) if count > 1 else None
    low, high = (None, None) if half is None else (mean - half, mean + half)
    return {"n": count, "mean": mean, "low": low, "high": high, "least": min(values), "most": max(values)}


def summarised(rows: Iterable[Row], by: Sequence[str], measures: Sequence[str]) -> list[Row]:
    """An `interval` for each measure in each group of rows, in the order in which they first appear."""
    groups: dict[tuple, list[float]] = {}
    for row in rows:
        for measure in measures:
            if row.get(measure) is not None:
                groups.setdefault((*(row[key] for key in by), measure), []).append(row[measure])
    return [
        dict(zip((*by, "measure"), group, strict=True)) | interval(values) for group, values in groups.items()
    ]


def differences(
    rows: Sequence[Row], baseline: str, same: Sequence[str], measures: Sequence[str]
) -> list[Row]:
    """Each other method's row minus the baseline's that has the `same` keys, where both have the measure."""
    bases = {tuple(row[key] for key in same): row for row in rows if row["method"] == baseline}
    return [
        row
        | {
            name: None if None in (row.get(name), base.get(name)) else row[name] - base[name]
            for name in measures
        }
        for row in rows
        if row["method"] != baseline and (base := bases.get(tuple(row[key] for key in same)))
    ]
