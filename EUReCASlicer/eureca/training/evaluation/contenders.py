"""What is compared: our methods with their models, and volumes that other programs made."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from eureca.errors import Refusal
from eureca.geometry import Grid
from eureca.io.inputs import list_files
from eureca.io.volumes import EXTENSIONS, load_volume
from eureca.methods import METHODS, MODEL_METHODS
from eureca.network.catalogue import PUBLISHED
from eureca.network.correction.folder import BUNDLED
from eureca.scan import Scan
from eureca.volume import Reconstruction

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,59}")


@dataclass(frozen=True)
class Method:
    name: str
    method: str
    model: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Method":
        """From [NAME=]METHOD[:MODEL]."""
        head, _, model = text.partition(":")
        name, _, method = head.rpartition("=")
        if method not in METHODS:
            raise Refusal(f"{method!r} is not a method. Use one of {', '.join(METHODS)}.")
        if model and method not in MODEL_METHODS:
            raise Refusal(f"The {method} method uses no model. Give the model to refined or network.")
        folder = Path(model).expanduser()
        if model and not (folder.is_dir() or model in PUBLISHED):
            raise Refusal(f"{model!r} is not a model. Give its folder, or one of {', '.join(PUBLISHED)}.")
        suffix = re.sub(r"[^A-Za-z0-9_.+-]+", "-", f"-{folder.resolve().name}"[:50]) if model else ""
        return cls(name or method + suffix, method, model or None)

    def files(self, case: str, scans: Sequence[str]) -> list[Path]:
        """Those on which its results depend."""
        if self.model is None:
            return list_files(BUNDLED) if self.method == "refined" else []
        folder = Path(self.model).expanduser()
        return list_files(folder, deep=False) if folder.is_dir() else []


@dataclass(frozen=True)
class Volumes:
    """Another program's results, as FOLDER/CASE/SCAN.nii.gz: HU in LPS about the isocentre."""

    name: str
    folder: Path

    @classmethod
    def parse(cls, text: str) -> "Volumes":
        """From NAME=FOLDER."""
        name, _, folder = text.partition("=")
        if not (folder and Path(folder).expanduser().is_dir()):
            raise Refusal(f"{text!r} does not name a folder of volumes. Give NAME=FOLDER.")
        return cls(name, Path(folder).expanduser())

    def files(self, case: str, scans: Sequence[str]) -> list[Path]:
        paths = (self.folder / case / (scan + ending) for scan in scans for ending in EXTENSIONS)
        return [path for path in paths if path.is_file()]

    def read(self, case: str, name: str, scan: Scan, grid: Grid) -> Reconstruction:
        """On `grid`, as if it had been reconstructed here from `scan`."""
        found = self.files(case, [name])
        if len(found) != 1:
            raise Refusal(
                f"{self.name} has {len(found)} volumes for this scan. Give one, as {case}/{name}.nii.gz."
            )
        volume = load_volume(found[0])
        is_placed = isinstance(volume, Reconstruction) and volume.patient.coordinates != "isocentre"
        hu = volume.on(grid if is_placed else grid.moved(scan.patient.from_world))
        if hu.min() > -200 or hu.max() < -900:
            raise Refusal(
                f"Within the grid, {self.name}'s volume ranges from {hu.min():g} to {hu.max():g}. "
                "Give it in HU, with the isocentre at the origin."
            )
        provenance = {"angles": (scan.geometry.angles % 360).tolist(), "mu_water": scan.mu_water}
        return Reconstruction(
            hu, grid, patient=scan.patient, field_of_view=scan.field_of_view(), provenance=provenance
        )


Contender = Method | Volumes


def check_names(contenders: Iterable[Contender]) -> None:
    """They become file names, and headings in tables."""
    seen = set()
    for name in (contender.name for contender in contenders):
        if not _NAME.fullmatch(name):
            raise Refusal(f"{name!r} cannot name a method. Use up to 60 letters, digits and _ . + -")
        if name.lower() in seen:
            raise Refusal(f"Two methods are called {name}. Name them apart, as in NAME=refined:MODEL.")
        seen.add(name.lower())
