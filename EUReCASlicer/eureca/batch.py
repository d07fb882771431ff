"""A cohort of scans to volumes and one table. Each scan leaves a record, for resuming and shards."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from eureca.analysis.metrics import compare
from eureca.errors import Refusal
from eureca.io.inputs import list_files
from eureca.io.outputs import atomically, check_writable
from eureca.io.scans import load
from eureca.io.table import write_csv
from eureca.io.volumes import EXTENSIONS, load_volume
from eureca.progress import Progress, portion, silent
from eureca.reconstruction import reconstruct

TABLE = "results.csv"
_RECORDS = "records"
_NAMED_AFTER_PATIENT = re.compile(r"patient[_ -]", re.IGNORECASE)


@dataclass(frozen=True)
class Batch:
    """Every folder and zip directly in `cohort` is one scan.

    Attributes:
        load, select, reconstruct: keywords for those functions.
        references: a folder with each scan's reference under the scan's name. By default, an export's own.
        anonymous: label all scans by a hash of their name. Those named patient_…, as XVI's are, always are.
    """

    cohort: Path
    output: Path
    load: Mapping[str, Any] = field(default_factory=dict)
    select: Mapping[str, Any] = field(default_factory=dict)
    reconstruct: Mapping[str, Any] = field(default_factory=dict)
    references: Path | None = None
    anonymous: bool = False

    def scans(self) -> dict[str, Path]:
        """By label."""
        if not self.cohort.is_dir():
            raise Refusal(
                "The cohort is not a folder. Name the folder that holds one folder or zip per scan."
            )
        others = {path.resolve() for path in (self.output, self.references) if path}
        found = [
            path
            for path in sorted(self.cohort.iterdir())
            if not path.name.startswith((".", "__MACOSX"))
            and path.resolve() not in others
            and (path.is_dir() or path.suffix.lower() == ".zip")
        ]
        if not found:
            raise Refusal(
                "The cohort holds no folders or zips. Name the folder that holds one of them per scan."
            )
        names = [_name(path).lower() for path in found]
        return {
            self._label(_name(path) if names.count(_name(path).lower()) == 1 else path.name): path
            for path in found
        }

    def run(
        self,
        shard: tuple[int, int] = (1, 1),
        progress: Progress = silent,
        report: Callable[[dict[str, Any]], None] = lambda row: None,
    ) -> list[dict[str, Any]]:
        """Do the scans of shard i of n that are not done yet, and return that shard's rows.

        A scan that fails gets a row with the reason, and is tried again by the next run.
        """
        if not 1 <= shard[0] <= shard[1]:
            raise Refusal(f"There is no shard {shard[0]} of {shard[1]}. Count shards from 1.")
        scans = self.scans()
        self._prepare()
        mine, rows = list(scans.items())[shard[0] - 1 :: shard[1]], []
        for number, (label, path) in enumerate(mine):
            row = self._record(label)
            if row.get("status") != "done" or not (self.output / row["volume"]).exists():
                row = self._attempt(
                    label, path, portion(progress, number / len(mine), (number + 1) / len(mine))
                )
                with atomically(self.output / _RECORDS / f"{label}.json") as draft:
                    draft.write_text(json.dumps(row), encoding="utf-8")
            rows.append(row)
            report(row)
            self._write_table(scans)
        return rows

    def _write_table(self, scans: dict[str, Path]) -> None:
        """From the records of all shards. If another adds one meanwhile, it is written again."""
        written = None
        while written != (rows := [row for label in scans if (row := self._record(label))]):
            write_csv(self.output / TABLE, written := rows)

    def _label(self, name: str) -> str:
        hidden = self.anonymous or _NAMED_AFTER_PATIENT.match(name)
        return "scan-" + hashlib.sha256(name.encode(errors="replace")).hexdigest()[:10] if hidden else name

    def _prepare(self) -> None:
        check_writable(self.output, [self.cohort, *filter(None, [self.references])])
        if self.references and not self.references.is_dir():
            raise Refusal("The references are not a folder. Name the folder that holds one for each scan.")
        stored = self.output / "settings.json"
        if (
            self.output.exists()
            and not (self.output / _RECORDS).is_dir()
            and (self.output.is_file() or list_files(self.output, deep=False))
        ):
            raise Refusal(f"{self.output} already exists and is in use. Name a new folder for the results.")
        (self.output / _RECORDS).mkdir(parents=True, exist_ok=True)
        # A digest, as the settings can hold paths that name patients.
        settings = json.dumps(
            [
                self.load,
                self.select,
                self.reconstruct,
                self.references and self.references.resolve(),
                self.anonymous,
            ],
            sort_keys=True,
            default=str,
        )
        digest = json.dumps({"sha256": hashlib.sha256(settings.encode()).hexdigest()})
        has_results = any(self._record(label).get("status") == "done" for label in self.scans())
        if has_results and stored.exists() and stored.read_text(encoding="utf-8") != digest:
            raise Refusal(
                f"{self.output} holds results made with other settings. Repeat those, or name a new folder."
            )
        with atomically(stored) as draft:
            draft.write_text(digest, encoding="utf-8")

    def _record(self, label: str) -> dict[str, Any]:
        path = self.output / _RECORDS / f"{label}.json"
        return dict(json.loads(path.read_bytes())) if path.exists() else {}

    def _attempt(self, label: str, path: Path, progress: Progress) -> dict[str, Any]:
        row: dict[str, Any] = {"scan": label, "status": "failed"}
        cancelled: list[BaseException] = []

        def relay(fraction: float, step: str) -> None:
            try:
                progress(fraction, f"{label}: {step}")
            except Exception as stop:
                cancelled.append(stop)
                raise

        try:
            reference = self._reference(path)
            volume = load_volume(reference) if reference else None
            scan = load(path, reference=volume, **self.load)
            volume = volume or (load_volume(scan.reference) if scan.reference else None)
            result = reconstruct(
                scan.select(**self.select), reference=volume, progress=relay, **self.reconstruct
            )
            result.save(self.output / f"{label}.nii.gz")
            row |= {"volume": f"{label}.nii.gz", "format": scan.history["format"]}
            row |= {key: result.provenance[key] for key in ("method", "views", "seconds")}
            row |= compare(result, volume).as_dict() if volume else {}
            return row | {"status": "done", "message": " ".join(result.warnings)}
        except Exception as failure:  # one scan must not stop the cohort
            if cancelled:
                raise
            message = (
                str(failure)
                if isinstance(failure, Refusal)
                else f"Stopped by {type(failure).__name__}. Run this scan alone to see more."
            )
            name = re.escape(_name(path))
            # The name is replaced in file names and paths, and not where it is a word or a number.
            in_paths = rf"(?<=[/\\]){name}|^{name}|{name}(?=[/\\]|\.\w)"
            return row | {"message": re.sub(in_paths, lambda _: label, message, flags=re.IGNORECASE)}

    def _reference(self, scan: Path) -> Path | None:
        if self.references is None:
            return None
        names = {(_name(scan) + ending).lower() for ending in ("", ".zip", *EXTENSIONS)}
        found = [path for path in self.references.iterdir() if path.name.lower() in names]
        if len(found) != 1:
            raise Refusal(
                f"The references hold {len(found)} entries with this scan's name. Give exactly one."
            )
        return found[0]


def _name(path: Path) -> str:
    return path.name if path.is_dir() else path.stem
