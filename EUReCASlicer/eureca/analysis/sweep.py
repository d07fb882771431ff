"""Quality and set-up error against the number of views."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from eureca.analysis.metrics import compare
from eureca.analysis.shift import rigid_shift
from eureca.errors import Refusal
from eureca.progress import Progress, portion, silent
from eureca.scan import Scan
from eureca.volume import Reconstruction, Volume


def assess(
    volume: Volume,
    reference: Volume,
    region: str = "valid",
    progress: Progress = silent,
    *,
    fit_hu: bool = False,
) -> dict[str, Any]:
    """The scores and the rigid shift as one row. If no shift can be measured, `note` says why."""
    progress(0, "Scoring")
    row = compare(volume, reference, region, fit_hu=fit_hu).as_dict()
    if fit := row.pop("hu_fit"):
        row["hu_fit_gain"], row["hu_fit_offset"] = fit
    try:
        return row | rigid_shift(volume, reference, portion(progress, 0.6, 1)).as_dict()
    except Refusal as refusal:
        return row | {"note": str(refusal)}


def sweep(
    select: Callable[[int], Scan],
    reconstruct: Callable[[Scan, str, Progress], Reconstruction],
    reference: Volume,
    counts: Sequence[int],
    methods: Sequence[str],
    region: str = "valid",
    progress: Progress = silent,
    *,
    fit_hu: bool = False,
) -> Iterator[dict[str, Any]]:
    """A row of `assess` for each view count and method, as each is ready.

    A case that is refused gives a row with a `note` and no scores, and the sweep goes on.

    Args:
        select: gives the scan of so many views.
        reconstruct: runs a method on such a scan.
    """
    cases = [(count, method) for count in sorted(set(counts)) for method in methods]
    if not cases:
        raise Refusal("A sweep needs at least one view count and one method.")
    for done, (count, method) in enumerate(cases):
        report = _named(
            portion(progress, done / len(cases), (done + 1) / len(cases)), f"{method}, {count} views"
        )
        report(0, "Preparing")
        row: dict[str, Any] = {"method": method, "views": count}
        try:
            result = reconstruct(select(count), method, portion(report, 0, 0.8))
            row["seconds"] = result.provenance["seconds"]
            row |= assess(result, reference, region, portion(report, 0.8, 1), fit_hu=fit_hu)
        except Refusal as refusal:
            row["note"] = str(refusal)
        yield row


def _named(progress: Progress, name: str) -> Progress:
    return lambda fraction, step: progress(fraction, name)
