"""A correction model's folder: model.json and weights.safetensors."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from eureca.errors import Refusal, require_range
from eureca.io.inputs import small_file
from eureca.training.tables import from_table

BUNDLED = Path(__file__).parent / "bundled"
DESCRIPTION_FILE, WEIGHTS_FILE = "model.json", "weights.safetensors"
REMEDY = "Copy the whole model again."
_VERSION_KEY, _VERSION = "eureca_correction_model", 2
_VOXEL_TOLERANCE = 1.3


def check_widths(widths: tuple[int, ...]) -> None:
    require_range("The number of widths", len(widths), 1, 5)
    for width in widths:
        require_range("A width", width, 1, 256)


@dataclass(frozen=True)
class Description:
    """The networks, and what they were trained for.

    Attributes:
        passes: for each U-Net, the level's depth, and the solver's steps that follow.
        calibration: view counts, each with the factor that makes the error estimate a 90% interval.
        repeated: the passes, counted from 1, that a reconstruction takes twice.
    """

    voxel: float
    views: tuple[int, int]
    widths: tuple[int, ...]
    error_widths: tuple[int, ...]
    passes: tuple[tuple[int, int], ...]
    calibration: tuple[tuple[float, float], ...] = ((2.0, 1.0),)
    repeated: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        require_range("voxel", self.voxel, 0.5, 8, "mm")
        require_range("views", self.views[0], 2, 1000)
        require_range("views", self.views[1], self.views[0], 1000)
        check_widths(self.widths)
        check_widths(self.error_widths)
        require_range("The number of passes", len(self.passes), 1, 24)
        for depth, steps in self.passes:
            require_range("A pass's depth", depth, 0, 2)
            require_range("solver_steps", steps, 4, 1000)
        for number in self.repeated:
            require_range("A repeated pass", number, 1, len(self.passes))
        require_range("The length of the calibration", len(self.calibration), 1, 100)
        for value in np.ravel(self.calibration):
            require_range("A number of the calibration", value, 1e-3, 1e4)

    @classmethod
    def read(cls, folder: Path) -> Description:
        path = folder / DESCRIPTION_FILE
        try:
            table = dict(json.loads(small_file(path)))
            if table.pop(_VERSION_KEY) > _VERSION:
                raise Refusal("It is of a newer EUReCA. Update EUReCA.")
            return from_table(cls, table)
        except Refusal as problem:
            raise Refusal(f"{path} cannot be used. {problem}") from None
        except (ValueError, TypeError, KeyError):
            raise Refusal(f"{path} does not describe a correction model. {REMEDY}") from None

    def write(self, path: Path) -> None:
        entries = {_VERSION_KEY: _VERSION, **asdict(self)}.items()
        lines = ",\n".join(f'  "{key}": {json.dumps(value)}' for key, value in entries)
        path.write_text(f"{{\n{lines}\n}}\n", "utf-8")

    def suits_voxels(self, spacing: tuple[float, ...]) -> bool:
        return all(1 / _VOXEL_TOLERANCE <= step / self.voxel <= _VOXEL_TOLERANCE for step in spacing)

    def error_factor(self, views: int) -> float:
        counts, factors = np.log(self.calibration).T
        return float(np.exp(np.interp(np.log(views), counts, factors)))


def is_correction_model(model: str | Path) -> bool:
    return (Path(model).expanduser() / DESCRIPTION_FILE).is_file()
