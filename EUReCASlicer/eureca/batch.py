"""A cohort of scans to volumes and one table. Each scan leaves a record, for resuming and shards."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from eureca.analysis.metrics import compare
from eureca.analysis.trust import assess
from eureca.errors import Refusal
from eureca.io.cohorts import name_of, reference_of, scans_in
from eureca.io.scans import load
from eureca.io.table import write_csv
from eureca.io.volumes import load_volume
from eureca.progress import Progress, portion, silent
from eureca.reconstruction import reconstruct
from eureca.records import Attempt, Records, digest, shard_of
from eureca.scan import Scan
from eureca.volume import Volume

TABLE = "results.csv"
_COHORT = ".cohort"
"""The key of a record. No scan's label begins with a dot."""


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
        if self.references and not self.references.is_dir():
            raise Refusal("The references are not a folder. Name the folder that holds one for each scan.")
        return scans_in(self.cohort, self.anonymous, filter(None, [self.output, self.references]))

    def open(self, path: Path) -> tuple[Scan, Volume | None]:
        """One of the scans, and its reference if it has one."""
        reference = reference_of(path, self.references)
        volume = load_volume(reference) if reference else None
        scan = load(path, reference=volume, **self.load)
        if self.references and not (volume or scan.reference):
            raise Refusal(
                "The references hold no entry with this scan's name, and nor does its export. Add one."
            )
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
        self._require_same_cohort(records)
        records.prepare(
            [self.load, self.select, self.reconstruct, references, self.anonymous],
            filter(None, [self.cohort, self.references]),
        )
        records.write(_COHORT, self._cohort_record())
        for number, (label, path) in enumerate(mine):
            row = records.read(label)
            if row.get("status") != "done" or not (self.output / row["volume"]).exists():
                share = portion(progress, number / len(mine), (number + 1) / len(mine))
                records.write(label, row := self._attempt(label, path, share))
            rows.append(row)
            report(row)
            self._write_table(records, scans)
        return rows

    def _cohort_record(self) -> dict[str, str]:
        return {"sha256": digest(self.cohort.resolve())}

    def _require_same_cohort(self, records: Records) -> None:
        """Another cohort's scans may have the same names, and would count as done."""
        if records.any_done() and records.read(_COHORT) not in ({}, self._cohort_record()):
            raise Refusal(
                f"{self.output} holds the results of a cohort in another folder. Name a new folder for these."
            )

    def _write_table(self, records: Records, scans: dict[str, Path]) -> None:
        """From the records of all shards. If another adds one meanwhile, it is written again."""
        written = None
        while written != (rows := [row for label in scans if (row := records.read(label))]):
            write_csv(self.output / TABLE, written := rows)

    def _attempt(self, label: str, path: Path, progress: Progress) -> dict[str, Any]:
        row: dict[str, Any] = {"scan": label, "status": "failed"}
        with Attempt(name_of(path), label, progress, path) as attempt:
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
