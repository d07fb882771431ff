"""Every method on every set of views of every case, each leaving a record."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from eureca import __version__
from eureca.analysis.orientation import require_same_orientation
from eureca.analysis.picture import slices
from eureca.geometry import ConeBeam
from eureca.io.outputs import atomically
from eureca.progress import Progress, portion, silent
from eureca.reconstruction import reconstruct
from eureca.records import Attempt, Records, digest, shard_of
from eureca.scan import Scan
from eureca.simulation.scanner import simulate
from eureca.simulation.shapes import Canvas
from eureca.training.evaluation.cases import Case, Conditions, Subject
from eureca.training.evaluation.contenders import Contender, Method, Volumes, check_names
from eureca.training.evaluation.protocols import Protocol
from eureca.training.evaluation.scoring import scored
from eureca.volume import Reconstruction

Row = dict[str, Any]


@dataclass(frozen=True)
class Evaluation:
    """Cases, protocols and contenders may be added between runs; the conditions may not change.

    Attributes:
        pictured: how many of the first cases get pictures.
        export: also write each scan and truth for other programs.
    """

    cases: Sequence[Case]
    protocols: Sequence[Protocol]
    contenders: Sequence[Contender]
    output: Path
    conditions: Conditions
    device: str = "auto"
    pictured: int = 2
    export: bool = False

    @property
    def region(self) -> str:
        return self.conditions.region or ("valid" if self.cases[0].batch else "grid")

    def run(
        self,
        shard: tuple[int, int] = (1, 1),
        progress: Progress = silent,
        report: Callable[[Row], None] = lambda row: None,
    ) -> None:
        """Do what is missing, failed or out of date in shard i of n of the cases."""
        check_names(self.contenders)
        mine, batch = shard_of(self.cases, shard), self.cases[0].batch
        inputs = [case.path for case in self.cases]
        inputs += [each.folder for each in self.contenders if isinstance(each, Volumes)]
        references = [batch.references.resolve()] if batch and batch.references else []
        settings = [replace(self.conditions, region=self.region), batch and batch.load, references]
        with _without_warnings():
            self._warm_up()
            Records(self.output).prepare(settings, inputs + references)
            count = len(mine) * len(self.protocols)
            for number, case in enumerate(mine):
                subject = cache(partial(case.open, self.conditions))
                for done, protocol in enumerate(self.protocols, number * len(self.protocols)):
                    part = portion(progress, done / count, (done + 1) / count)
                    for row in self._run_protocol(case, subject, protocol, part):
                        report(row)

    def rows(self) -> list[Row]:
        """The current records, from all shards."""
        return [
            row
            for case in self.cases
            for protocol in self.protocols
            for contender in self.contenders
            if (row := self._record(case, protocol, contender))
        ]

    def picture(self, case: str, *parts: str) -> Path:
        """Where the slices of a case's truth, or of a protocol's and a method's result, are kept."""
        return Records(self.output).folder / ("@".join([case, *parts]) + ".png")

    def _run_protocol(
        self, case: Case, subject: Callable[[], Subject], protocol: Protocol, progress: Progress
    ) -> Iterator[Row]:
        """The case is loaded and scanned only if something is left to do."""
        scans = cache(lambda: subject().scans(protocol, self.device))
        heading = {"case": case.label, "protocol": protocol.name, **asdict(protocol)}
        folder, names = self.output / "scans" / case.label, self._scan_names(protocol)
        if self.export and not (folder / names[-1]).exists():
            with case.attempt(progress) as attempt:
                subject().export(dict(zip(names, scans(), strict=True)), folder)
            yield heading | {"method": "export", **_status(attempt)}
        for turn, contender in enumerate(self.contenders):
            if self._record(case, protocol, contender).get("status") == "done":
                continue
            share = portion(progress, turn / len(self.contenders), (turn + 1) / len(self.contenders))
            row, stamp = {}, self._stamp(case, protocol, contender)
            with case.attempt(share) as attempt:
                row = self._measure(case, protocol, contender, subject(), scans(), attempt.progress)
            row = heading | {"method": contender.name, **_status(attempt), **row}
            Records(self.output).write(_key(case, protocol, contender), row | {"stamp": stamp})
            yield row

    def _measure(
        self, case: Case, protocol: Protocol, contender: Contender, subject: Subject, scans: list[Scan],
        progress: Progress,
    ) -> Row:  # fmt: skip
        results: list[Reconstruction] = []
        times: Row = {}
        for number, (name, scan) in enumerate(zip(self._scan_names(protocol), scans, strict=True)):
            if isinstance(contender, Volumes):
                results.append(contender.read(case.label, name, scan, subject.grid))
                continue
            wall, cpu = time.perf_counter(), time.process_time()
            part = portion(progress, number / len(scans), (number + 1) / len(scans))
            results.append(self._reconstruct(contender, scan, grid=subject.grid, progress=part))
            times = times or {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
        if case.batch or isinstance(contender, Volumes):
            require_same_orientation(results[0], subject.truths[0])
        if case in self.cases[: self.pictured]:
            for hu, parts in ((subject.on_grid[0], ()), (results[0].hu, (protocol.name, contender.name))):
                with atomically(self.picture(case.label, *parts)) as draft:
                    slices(hu, subject.grid, results[0].patient.isocentre).save(draft)
        return times | scored(results, scans[0], subject, self.region, self.device)

    def _reconstruct(self, contender: Method, scan: Scan, **options: Any) -> Reconstruction:
        options |= {"model": contender.model, "device": self.device, "precision": self.conditions.precision}
        return reconstruct(scan, contender.method, **options)

    def _warm_up(self) -> None:
        """Keeps loading and compiling out of the times, and refuses at once a method that cannot run."""
        ball = Canvas.of_air((48, 48, 48), 2)
        ball.paint((0, 0, 0), 20, 0)
        beam = ConeBeam(np.arange(8) * 25, sad=1000, sdd=1500, columns=40, rows=32, pixel=(2.4, 2.4))
        scan = simulate(ball.volume(), beam, device=self.device)
        for contender in self.contenders:
            if isinstance(contender, Method) and contender.method != "network" and contender.model is None:
                self._reconstruct(contender, scan, voxel=2)

    def _scan_names(self, protocol: Protocol) -> list[str]:
        return [protocol.name, *[f"{protocol.name}-changed"] * bool(self.conditions.changes)]

    def _stamp(self, case: Case, protocol: Protocol, contender: Contender) -> str:
        """Changes with the version, the case's files, the model's files or another program's volumes."""
        files = [*case.files(), *contender.files(case.label, self._scan_names(protocol))]
        what = isinstance(contender, Method) and [contender.method, Path(contender.model or "").name]
        return digest([__version__, what, [(file.stat().st_size, file.stat().st_mtime_ns) for file in files]])

    def _record(self, case: Case, protocol: Protocol, contender: Contender) -> Row:
        row = Records(self.output).read(_key(case, protocol, contender))
        return row if row and row.pop("stamp", None) == self._stamp(case, protocol, contender) else {}


def _status(attempt: Attempt) -> Row:
    return {"status": "failed", "message": attempt.failure} if attempt.failure else {"status": "done"}


def _key(case: Case, protocol: Protocol, contender: Contender) -> str:
    return f"{case.label}@{protocol.name}@{contender.name}"


@contextmanager
def _without_warnings() -> Iterator[None]:
    """Each row holds its own."""
    log = logging.getLogger("eureca")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)
