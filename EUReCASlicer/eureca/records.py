"""What lets work on a cohort resume and run in shards: one record for each finished piece, under a label."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from eureca.errors import Refusal
from eureca.io.cohorts import without_file_names
from eureca.io.inputs import list_files
from eureca.io.outputs import atomically, check_writable
from eureca.progress import Progress, silent

RECORDS_VERSION = 1

Item = TypeVar("Item")


@dataclass(frozen=True)
class Records:
    """Those in the `output` folder of a batch or an evaluation."""

    output: Path

    @property
    def folder(self) -> Path:
        return self.output / "records"

    def prepare(self, settings: Any, inputs: Iterable[Path]) -> None:
        """Make the folder. Refuse one that holds anything else, or results made with other settings."""
        check_writable(self.output, inputs)
        if (
            self.output.exists()
            and not self.folder.is_dir()
            and (self.output.is_file() or list_files(self.output, deep=False))
        ):
            raise Refusal(f"{self.output} already exists and is in use. Name a new folder for the results.")
        self.folder.mkdir(parents=True, exist_ok=True)
        # A digest, as the settings can hold paths that name patients.
        text = json.dumps({"eureca_records": RECORDS_VERSION, "sha256": digest(settings)})
        stored = self.output / "settings.json"
        if stored.exists() and stored.read_text(encoding="utf-8") != text and self.any_done():
            raise Refusal(
                f"{self.output} holds results made with other settings. Repeat those, or name a new folder."
            )
        with atomically(stored) as draft:
            draft.write_text(text, encoding="utf-8")

    def any_done(self) -> bool:
        return any(self.read(path.stem).get("status") == "done" for path in self.folder.glob("*.json"))

    def read(self, key: str) -> dict[str, Any]:
        """Empty if there is none, or if it is damaged, so that the piece is done again."""
        try:
            return dict(json.loads((self.folder / f"{key}.json").read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return {}

    def write(self, key: str, record: dict[str, Any]) -> None:
        with atomically(self.folder / f"{key}.json") as draft:
            draft.write_text(json.dumps(record), encoding="utf-8")


def digest(values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()


def shard_of(items: Sequence[Item], shard: tuple[int, int]) -> Sequence[Item]:
    if not 1 <= shard[0] <= shard[1]:
        raise Refusal(f"There is no shard {shard[0]} of {shard[1]}. Count shards from 1.")
    return items[shard[0] - 1 :: shard[1]]


class Attempt:
    """A piece of work that may fail without stopping the rest. Cancelling through `progress` still stops all.

    After the `with` block, `failure` is the reason, with the label in place of the name, or None.
    It does not name the files in the folder or zip `scan`.
    """

    def __init__(self, name: str, label: str, progress: Progress = silent, scan: Path | None = None) -> None:
        self._scan = scan
        self._name, self._label, self._progress, self._cancelled = re.escape(name), label, progress, False
        self.failure: str | None = None

    def progress(self, fraction: float, step: str) -> None:
        try:
            self._progress(fraction, f"{self._label}: {step}")
        except Exception:
            self._cancelled = True
            raise

    def __enter__(self) -> "Attempt":
        return self

    def __exit__(self, kind: object, failure: BaseException | None, traceback: object) -> bool:
        if self._cancelled or not isinstance(failure, Exception):
            return False
        message = (
            str(failure)
            if isinstance(failure, Refusal)
            else f"Stopped by {type(failure).__name__}. Run this scan alone to see more."
        )
        message = without_file_names(message, self._scan) if self._scan else message
        # The name is replaced in file names and paths, and not where it is a word or a number.
        in_paths = rf"(?<=[/\\]){self._name}|^{self._name}|{self._name}(?=[/\\]|\.\w)"
        self.failure = re.sub(in_paths, lambda _: self._label, message, flags=re.IGNORECASE)
        return True
