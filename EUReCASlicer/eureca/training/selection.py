"""Which CTs a run uses: the quality filter with its report, and the split on disk."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eureca.errors import Refusal, require_range
from eureca.io.inputs import small_file
from eureca.io.labels import label
from eureca.io.outputs import atomically
from eureca.io.table import write_csv
from eureca.progress import Progress, silent
from eureca.training.cohort import PARTS, case_of, load_ct, split_cases

SPLIT_FILE, REPORT_FILE = "split.json", "cts.csv"
SPLIT_VERSION = 1
_READERS = 4
_MANY_FOR_A_CASE = 20

Split = dict[str, dict[str, Path]]
"""The CTs of each part, by name."""

_log = logging.getLogger("eureca")


@dataclass(frozen=True)
class Selection:
    """The [data] table.

    Attributes:
        max_spacing, min_length: in mm. A CT is kept if it is finer on all axes, and longer from head to foot.
        validation, test: shares of the cases.
        case_depth: how many leading parts of a CT's path name its case. All but the last name its source.
        subset: train on only so many CTs. Smaller subsets lie within larger ones.
        split: another run's split.json, to use in place of the filter and a new split.
        anonymous: write hashes in place of all names.
    """

    max_spacing: float = 5.0
    min_length: float = 300.0
    validation: float = 0.1
    test: float = 0.1
    case_depth: int = 1
    subset: int | None = None
    split: str | None = None
    anonymous: bool = False

    def __post_init__(self) -> None:
        require_range("max_spacing", self.max_spacing, 0.01, 1000, "mm")
        require_range("min_length", self.min_length, 0, 3000, "mm")
        require_range("validation", self.validation, 0, 0.9)
        require_range("test", self.test, 0, round(0.95 - self.validation, 9))
        require_range("case_depth", self.case_depth, 1, 20)
        if self.subset is not None:
            require_range("subset", self.subset, 1, 1e9)


def inspect(path: Path, selection: Selection) -> dict[str, Any]:
    """A row of the report. The whole CT is read, so that a damaged one does not end the run later."""
    try:
        ct = load_ct(path)
    except Refusal as refusal:
        reason = str(refusal).replace(str(path), "the CT").replace(path.name, "the CT")
        return {"dropped": "unreadable", "reason": reason}
    spacing, length = max(ct.grid.spacing), ct.grid.size[2] * ct.grid.spacing[2]
    row = {"dropped": "", "reason": "", "spacing_mm": round(spacing, 3), "length_mm": round(length, 1)}
    if ct.hu.min() > -200 or ct.hu.max() < -200:
        return row | {"dropped": "not in HU", "reason": "It does not hold both air and tissue."}
    if spacing >= selection.max_spacing:
        return row | {"dropped": "coarse", "reason": f"A spacing is not below {selection.max_spacing:g} mm."}
    if length <= selection.min_length:
        return row | {"dropped": "short", "reason": f"It is not longer than {selection.min_length:g} mm."}
    return row


def survey(
    cts: Mapping[str, Path], selection: Selection, progress: Progress = silent
) -> dict[str, dict[str, Any]]:
    """The rows of the report, by name."""
    pool, rows = ThreadPoolExecutor(_READERS), {}
    try:
        for name, row in zip(cts, pool.map(lambda path: inspect(path, selection), cts.values()), strict=True):
            rows[name] = row
            progress(len(rows) / len(cts), "Checking the CTs")
    finally:
        pool.shutdown(cancel_futures=True)
    return rows


def choose(rows: Mapping[str, dict[str, Any]], selection: Selection, seed: int) -> dict[str, list[str]]:
    """Split the CTs that passed the filter."""
    kept = [name for name, row in rows.items() if not row["dropped"]]
    causes = Counter(row["dropped"] for row in rows.values() if row["dropped"])
    dropped = ", ".join(f"{count} {cause}" for cause, count in causes.most_common())
    if not kept:
        raise Refusal(
            f"None of the CTs can be used: {dropped}. {next(iter(rows.values()))['reason']} "
            "Give CTs in HU, or change max_spacing and min_length under [data] in the config."
        )
    if dropped:
        _log.info("Dropped %d of %d CTs (%s). %s says why.", causes.total(), len(rows), dropped, REPORT_FILE)
    largest = max(Counter(case_of(name, selection.case_depth) for name in kept).values())
    if largest >= _MANY_FOR_A_CASE:
        _log.warning("%d CTs in one folder count as one case. If they are not, raise case_depth.", largest)
    return split_cases(kept, seed, selection.validation, selection.test, selection.case_depth)


def write_selection(
    folder: Path, parts: Mapping[str, list[str]], rows: Mapping[str, dict[str, Any]], anonymous: bool
) -> None:
    labelled = {part: [label(name, anonymous) for name in names] for part, names in parts.items()}
    with atomically(folder / SPLIT_FILE) as draft:
        draft.write_text(json.dumps({"eureca_split": SPLIT_VERSION, **labelled}, indent=1) + "\n", "utf-8")
    part_of = {name: part for part, names in parts.items() for name in names}
    report = [
        {"ct": label(name, anonymous), "part": part_of.get(name, ""), **row} for name, row in rows.items()
    ]
    write_csv(folder / REPORT_FILE, report)


def read_split(path: Path, cts: Mapping[str, Path]) -> Split:
    """The parts of a split.json among the CTs that `find_cts` gave."""
    content = small_file(path)
    names = {key: name for name in cts for key in (label(name, anonymous=True), name)}
    try:
        record = json.loads(content)
        is_newer = record["eureca_split"] > SPLIT_VERSION
        listed = [] if is_newer else [key for part in PARTS for key in record[part]]
        missing = set(listed) - names.keys()
    except (ValueError, LookupError, TypeError):
        raise Refusal(f"{path} is not a split. Name the {SPLIT_FILE} of a training run.") from None
    if is_newer:
        raise Refusal(f"{path} was written by a newer EUReCA. Update EUReCA to use it.")
    if missing:
        raise Refusal(
            f"The data lack {len(missing)} of the CTs in {path}. Name the folder that it was made from."
        )
    if len({names[key] for key in listed}) < len(listed) or not record["train"]:
        raise Refusal(f"{path} lists a CT twice, or none to train on. List each CT in one part.")
    return {part: {names[key]: cts[names[key]] for key in record[part]} for part in PARTS}


def fingerprint(split: Split) -> str:
    return hashlib.sha256(json.dumps([list(part) for part in split.values()]).encode()).hexdigest()
