"""A cohort of scans to volumes and one table. Each scan leaves a record, for resuming and shards."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from eureca.analysis.metrics import compare
from eureca.analysis.trust import assess
from eureca.errors import Refusal
from eureca.io import labels
from eureca.io.scans import load
from eureca.io.table import write_csv
from eureca.io.volumes import EXTENSIONS, load_volume
from eureca.progress import Progress, portion, silent
from eureca.reconstruction import reconstruct
from eureca.records import Attempt, Records, shard_of
from eureca.scan import Scan
from eureca.volume import Volume

TABLE = "results.csv"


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
        if self.references and not self.references.is_dir():
            raise Refusal("The references are not a folder. Name the folder that holds one for each scan.")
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
            labels.label(name if names.count(name.lower()) == 1 else path.name, self.anonymous): path
            for name, path in zip(map(_name, found), found, strict=True)
        }

    def open(self, path: Path) -> tuple[Scan, Volume | None]:
        """One of the scans, and its reference if it has one."""
        reference = self._reference(path)
        volume = load_volume(reference) if reference else None
        scan = load(path, reference=volume, **self.load)
        return scan, volume or (load_volume(scan.reference) if scan.reference else None)

    def run(
        self,
        shard: tuple[int, int] = (1, 1),
        progress: Progress = silent,
        report: Callable[[dict[str, Any]], None] = lambda row: None,
    ) -> list[dict[str, Any]]:
        """Do the scans of shard i of n that are not done yet, and return that shard's rows.

        A scan that fails gets a row with the reason, and is tried again by the next run.
        """
        scans, records, rows = self.scans(), Records(self.output), []
        mine = shard_of(list(scans.items()), shard)
        references = self.references and self.references.resolve()
        records.prepare(
            [self.load, self.select, self.reconstruct, references, self.anonymous],
            filter(None, [self.cohort, self.references]),
        )
        for number, (label, path) in enumerate(mine):
            row = records.read(label)
            if row.get("status") != "done" or not (self.output / row["volume"]).exists():
                share = portion(progress, number / len(mine), (number + 1) / len(mine))
                records.write(label, row := self._attempt(label, path, share))
            rows.append(row)
            report(row)
            self._write_table(records, scans)
        return rows

    def _write_table(self, records: Records, scans: dict[str, Path]) -> None:
        """From the records of all shards. If another adds one meanwhile, it is written again."""
        written = None
        while written != (rows := [row for label in scans if (row := records.read(label))]):
            write_csv(self.output / TABLE, written := rows)

    def _attempt(self, label: str, path: Path, progress: Progress) -> dict[str, Any]:
        row: dict[str, Any] = {"scan": label, "status": "failed"}
        with Attempt(_name(path), label, progress) as attempt:
            scan, volume = self.open(path)
            result = reconstruct(
                scan.select(**self.select), reference=volume, progress=attempt.progress, **self.reconstruct
            )
            result.save(self.output / f"{label}.nii.gz")
            row |= {"volume": f"{label}.nii.gz", "format": scan.history["format"]}
            row |= {key: result.provenance[key] for key in ("method", "views", "seconds")}
            row |= compare(result, volume).as_dict() if volume else {}
            row |= assess(result, scan, device=self.reconstruct.get("device", "auto")).as_dict()
            return row | {"status": "done", "message": " ".join(result.warnings)}
        return row | {"message": attempt.failure}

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
