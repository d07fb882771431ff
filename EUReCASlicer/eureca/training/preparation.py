"""The start of a run: its folder, and the CTs that its processes agree on."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

from accelerate.utils import gather_object

from eureca.errors import Refusal
from eureca.io.outputs import check_writable
from eureca.progress import Progress, silent
from eureca.training.loop import CHECKPOINT_FILE, CURVES_FOLDER, processes
from eureca.training.selection import (
    REPORT_FILE,
    SPLIT_FILE,
    Selection,
    Split,
    choose,
    read_split,
    survey,
    write_selection,
)

BEST_FOLDER, FIRST_FOLDER = "best", "first"
_BEFORE_A_CHECKPOINT = {SPLIT_FILE, REPORT_FILE, CURVES_FOLDER, BEST_FOLDER, FIRST_FOLDER}

_log = logging.getLogger("eureca")


def check_run_folder(folder: Path, inputs: Iterable[Path]) -> None:
    """Refuse all but a new or empty folder, or an earlier run's."""
    check_writable(folder, inputs)
    if folder.exists() and not (folder / CHECKPOINT_FILE).exists():
        names = {path.name for path in folder.glob("[!.]*")}
        has_begun = (folder / SPLIT_FILE).exists() or (folder / FIRST_FOLDER / SPLIT_FILE).exists()
        if not folder.is_dir() or (names and not (has_begun and names <= _BEFORE_A_CHECKPOINT)):
            raise Refusal(f"{folder} exists and is not a training run. Name a new or empty folder.")


def prepare_cts(
    cts: Mapping[str, Path], selection: Selection, seed: int, folder: Path, progress: Progress = silent
) -> Split:
    """Filter and split the CTs and write both down in `folder`, unless it holds a run that has done so."""
    team = processes()
    if (folder / CHECKPOINT_FILE).exists():
        split = read_split(folder / SPLIT_FILE, cts)
    else:
        if selection.split:
            given = read_split(Path(selection.split).expanduser(), cts)
            parts = {part: list(names) for part, names in given.items()}
            used = {name for names in parts.values() for name in names}
            rows = {name: {"dropped": "" if name in used else "not in the split"} for name in cts}
        else:
            share = dict(list(cts.items())[team.process_index :: team.num_processes])
            rows = dict(sorted(gather_object(list(survey(share, selection, progress).items()))))
            parts = choose(rows, selection, seed)
        if (selection.subset or 0) > len(parts["train"]):
            raise Refusal(
                f"The config asks for a subset of {selection.subset} CTs, and there are "
                f"{len(parts['train'])} to train on. Lower subset under [data]."
            )
        if team.is_main_process:
            folder.mkdir(exist_ok=True)
            write_selection(folder, parts, rows, selection.anonymous)
        split = {part: {name: cts[name] for name in names} for part, names in parts.items()}
    split["train"] = dict(list(split["train"].items())[: selection.subset])
    _log.info("%d CTs to train on, %d to validate and %d reserved for testing.", *map(len, split.values()))
    return split
