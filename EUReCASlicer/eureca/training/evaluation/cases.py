"""The patients of an evaluation: CTs to simulate scans of, or measured scans with a reference."""

import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from eureca.batch import Batch
from eureca.errors import Refusal, require_range
from eureca.geometry import FieldOfView, Grid, PatientFrame
from eureca.geometry.machines import machine_named
from eureca.geometry.placement import output_grid
from eureca.geometry.trajectories import trajectory_angles
from eureca.io import labels
from eureca.io.inputs import list_files
from eureca.progress import Progress
from eureca.records import Attempt
from eureca.scan import Scan
from eureca.simulation.scanner import simulate
from eureca.training.cohort import find_cts, load_ct
from eureca.training.evaluation.changes import Change, Changes
from eureca.training.evaluation.protocols import Protocol
from eureca.training.selection import read_split
from eureca.volume import Volume

_ENDING = re.compile(r"\.(nii\.gz|nii|nrrd|nhdr|mha|mhd|zip)$", re.IGNORECASE)


@dataclass(frozen=True)
class Conditions:
    """What all results in one folder share. The defaults are the accuracy protocol.

    Attributes:
        region: as in `compare`. By default grid for CTs, and valid for measured scans.
    """

    machine: str = "halcyon"
    photons: float | None = None
    size: Sequence[int] | None = None
    voxel: Sequence[float] | None = None
    region: str | None = None
    seed: int = 0
    precision: str = "auto"
    changes: Changes = field(default_factory=Changes)

    def __post_init__(self) -> None:
        require_range("The seed", self.seed, 0, 2**31)
        if self.photons is not None:
            require_range("The photon count", self.photons, 10, 1e12, "per pixel")
        self.machine_grid(PatientFrame("HFS"))

    def machine_grid(self, patient: PatientFrame) -> tuple[Grid, FieldOfView]:
        """Those of the machine's full scan, so that every set of views is scored on the same voxels."""
        machine = machine_named(self.machine)
        beam = machine.geometry(trajectory_angles("uniform", machine.arc, 36))
        whole = FieldOfView.of(beam)
        return output_grid(beam, whole, patient, None, self.size, self.voxel), whole

    def seed_for(self, name: str) -> int:
        """Each case draws its own views, noise and places."""
        return self.seed << 32 | zlib.crc32(name.encode(errors="replace"))


@dataclass(frozen=True)
class Subject:
    """A case in memory.

    Attributes:
        truths: the CT or reference, and then the changed CT if there is one.
        whole: all views of a measured scan.
    """

    truths: tuple[Volume, ...]
    grid: Grid
    seed: int
    conditions: Conditions
    changes: Sequence[Change] = ()
    whole: Scan | None = None

    @cached_property
    def on_grid(self) -> list[np.ndarray]:
        return [truth.on(self.grid) for truth in self.truths]

    def scans(self, protocol: Protocol, device: str) -> list[Scan]:
        """One for each truth, with only the views of the protocol."""
        if self.whole is not None:
            return [self.whole.select(protocol.views, protocol.trajectory, self.seed).decoded()]
        return [
            simulate(
                ct, self.conditions.machine, views=protocol.views, trajectory=protocol.trajectory,
                photons=self.conditions.photons, seed=self.seed, device=device,
            )
            for ct in self.truths
        ]  # fmt: skip

    def export(self, scans: Mapping[str, Scan], folder: Path) -> None:
        """For other programs: RTK sets, and the truth on the grid about the isocentre."""
        folder.mkdir(parents=True, exist_ok=True)
        patient = next(iter(scans.values())).patient
        if not (folder / "truth.nii.gz").exists():
            Volume(self.on_grid[0], self.grid.moved(patient.from_world)).save(folder / "truth.nii.gz")
        for name, scan in scans.items():
            scan.save(folder / name)


@dataclass(frozen=True)
class Case:
    """`label` stands for it in all outputs. A measured scan has the `batch` that reads it."""

    label: str
    name: str
    path: Path
    batch: Batch | None = None

    def attempt(self, progress: Progress) -> Attempt:
        """Its failure names neither the case nor the files in its folder or zip."""
        return Attempt(self.name, self.label, progress, self.path)

    def files(self) -> list[Path]:
        """Those whose change makes its results stale. A folder's own date misses a slice that is replaced."""
        return [
            self.path,
            *(list_files(self.path, deep=False) if self.path.is_dir() and not self.batch else ()),
        ]

    def open(self, conditions: Conditions) -> Subject:
        seed = conditions.seed_for(self.name)
        if self.batch:
            scan, reference = self.batch.open(self.path)
            if reference is None:
                raise Refusal("The scan has no reference to be scored against. Give --references.")
            grid = output_grid(
                scan.as_supine().geometry,
                scan.field_of_view(),
                scan.patient,
                None,
                conditions.size,
                conditions.voxel,
            )
            return Subject((reference,), grid, seed, conditions, whole=scan)
        ct = replace(load_ct(self.path), position="HFS")
        patient = PatientFrame("HFS", tuple(ct.grid.centre), coordinates="ct")
        grid, whole = conditions.machine_grid(patient)
        if not conditions.changes:
            return Subject((ct,), grid, seed, conditions)
        allowed = whole.mask(ct.grid.moved(patient.from_world))
        for along, low, high in zip(ct.grid.coordinates(), *grid.bounds, strict=True):
            allowed &= (along > low) & (along < high)
        changed, changes = conditions.changes.apply(ct, allowed, np.random.default_rng(seed))
        return Subject((ct, changed), grid, seed, conditions, changes)


def ct_cases(paths: Sequence[Path], anonymous: bool = False, split: Path | None = None) -> list[Case]:
    """The CTs named, and those in the folders named. With a training run's `split`, only its test CTs."""
    found: list[tuple[str, Path]] = []
    for path in paths:
        if not path.exists():
            raise Refusal(f"{path} does not exist. Name CTs, or folders of them.")
        found += find_cts(path).items() if path.is_dir() else [(path.name, path)]
    if split:
        found = list(read_split(split, dict(found))["test"].items())
    if not found:
        raise Refusal("The split holds no test CTs. Leave it out, and name other CTs.")
    cases = {}
    for name, path in found:
        plain = _ENDING.sub("", path.resolve().name if name == "." else name)
        label = labels.label(plain, anonymous).replace("/", "_")
        if label.lower() in cases:
            raise Refusal(f"Two CTs would both be labelled {label}. Rename one.")
        cases[label.lower()] = Case(label, plain, path)
    return list(cases.values())


def measured_cases(batch: Batch) -> list[Case]:
    return [Case(label, _ENDING.sub("", path.name), path, batch) for label, path in batch.scans().items()]
