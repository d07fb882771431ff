"""A model folder in the published layout: one weight file per module, train_opt.ini and manifest.json."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path

from eureca.errors import Refusal
from eureca.geometry import ConeBeam
from eureca.geometry.machines import Machine
from eureca.network.catalogue import PUBLISHED, TrainedViews
from eureca.network.config import Architecture, Frame
from eureca.network.options import (
    parse_options,
    read_architecture,
    read_frame,
    read_machines,
    read_trained_views,
)

OPTIONS_FILE, MANIFEST_FILE = "train_opt.ini", "manifest.json"
MODULES = (
    *("encoder", "modln", "aggr", "aggr_mid", "aggr_fine"),
    *("feature_spatial_refine", "feature_spatial_refine_mid", "feature_spatial_refine_fine"),
    *("refine_coarse", "refine_mid", "refine_fine"),
    *("fdk_encoder", "fdkfuse_coarse", "fdkfuse_mid", "fdkfuse_fine", "refine_tf", "decoder"),
)
WEIGHT_FILES = {module: f"latest_net_{module}.safetensors" for module in MODULES}
REMEDY = "Copy or download the whole model again."
_SHIFT_SLACK = 10.0  # mm at the panel


@dataclass(frozen=True)
class ModelFolder:
    """What a folder says of its model. `trained` is None if it does not say which views it knows."""

    path: Path
    architecture: Architecture
    frame: Frame
    trained: TrainedViews | None
    machines: tuple[Machine, ...] = ()

    @classmethod
    def open(cls, path: str | Path) -> ModelFolder:
        """Read the options and see that every weight file is there. The weights are not read yet."""
        path = Path(path).absolute()
        if not (path / OPTIONS_FILE).is_file():
            inner = sorted(path.glob(f"*/{OPTIONS_FILE}"))
            remedy = (
                f"Name one model in it, such as {inner[0].parent}." if inner else "Name a model's folder."
            )
            raise Refusal(f"{path} is not a model: it has no {OPTIONS_FILE}. {remedy}")
        missing = [file for file in WEIGHT_FILES.values() if not (path / file).is_file()]
        if missing:
            others = f" and {len(missing) - 1} more weight files" if len(missing) > 1 else ""
            raise Refusal(f"The model in {path} lacks {missing[0]}{others}. {REMEDY}")
        try:
            options = parse_options((path / OPTIONS_FILE).read_text("utf-8-sig", errors="replace"))
            trained = PUBLISHED[path.name].trained if path.name in PUBLISHED else read_trained_views(options)
            return cls(path, read_architecture(options), read_frame(options), trained, read_machines(options))
        except (Refusal, OSError) as problem:
            raise Refusal(f"{path / OPTIONS_FILE} cannot be used. {problem} {REMEDY}") from None

    @property
    def name(self) -> str:
        return self.path.name

    def knows_panel(self, geometry: ConeBeam) -> bool:
        """Whether training showed the model this panel at this shift, with 0 in the rays that miss it."""
        shift = float(geometry.shift_u.mean())
        return any(
            machine.has_panel_of(geometry) and abs(machine.shift_u - shift) <= _SHIFT_SLACK
            for machine in self.machines
        )

    def revision(self) -> tuple[tuple[int, int], ...]:
        """Changes whenever a weight file does."""
        states = ((self.path / file).stat() for file in WEIGHT_FILES.values())
        return tuple((state.st_size, state.st_mtime_ns) for state in states)

    def checksum(self, module: str) -> str:
        """The SHA-256 of a module's weight file."""
        with (self.path / WEIGHT_FILES[module]).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def manifest_warnings(self, checksums: dict[str, str]) -> tuple[str, ...]:
        """Each module's checksum should occur somewhere in the manifest, whose layout is not published."""
        manifest = self.path / MANIFEST_FILE
        if not manifest.is_file():
            return (f"The model {self.name} has no {MANIFEST_FILE}, so its files could not be checked.",)
        text = manifest.read_text("utf-8", errors="replace").lower()
        unlisted = [WEIGHT_FILES[module] for module, checksum in checksums.items() if checksum not in text]
        if not unlisted:
            return ()
        which = "any weight file" if len(unlisted) == len(checksums) else ", ".join(unlisted)
        return (
            f"The {MANIFEST_FILE} of {self.name} does not list the checksum of {which}. "
            f"If you did not change the weights, they may be damaged. {REMEDY}",
        )
