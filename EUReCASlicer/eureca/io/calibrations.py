"""HU calibrations, saved per machine and mode in the user's settings folder."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from eureca.errors import Refusal
from eureca.io.inputs import reading, small_file
from eureca.io.outputs import atomically

_KEY, _VERSION = "eureca_calibrations", 1


@dataclass(frozen=True)
class Calibration:
    """The corrections that made a phantom read its known HU. `error_hu` is the RMS error that was left."""

    machine: str
    mode: str
    mu_water: float
    scatter: float
    beam_hardening: bool
    error_hu: float
    date: str

    def describe(self) -> str:
        return (
            f"{self.machine}, {self.mode}: "
            f"water is {self.mu_water:.5f} per mm, with the scatter correction at "
            f"strength {self.scatter:.2f}. The phantom then reads within {self.error_hu:.0f} HU RMS."
        )


def calibration_file() -> Path:
    return Path(os.environ.get("EURECA_CALIBRATIONS") or Path.home() / ".eureca" / "calibrations.json")


def saved_calibrations() -> list[Calibration]:
    path = calibration_file()
    if not path.exists():
        return []
    with reading(path.name):
        content = json.loads(small_file(path))
        if content[_KEY] > _VERSION:
            raise Refusal(f"{path.name} was written by a newer EUReCA. Update EUReCA to use it.")
        return [Calibration(**entry) for entry in content["calibrations"]]


def machines() -> list[str]:
    return sorted({saved.machine for saved in saved_calibrations()})


def load_calibration(machine: str, mode: str) -> Calibration:
    """The latest for a machine, in any letter case, and a mode."""
    for saved in reversed(saved_calibrations()):
        if (saved.machine.casefold(), saved.mode) == (machine.strip().casefold(), mode):
            return saved
    known = "; ".join(sorted({f"{saved.machine}: {saved.mode}" for saved in saved_calibrations()})) or "none"
    raise Refusal(
        f"{machine!r} has no calibration for the mode {mode}. Calibrate it from a phantom scan. Saved: "
        f"{known}."
    )


def save_calibration(calibration: Calibration) -> None:
    """Earlier ones stay in the file, as a record."""
    path, entries = calibration_file(), [asdict(saved) for saved in (*saved_calibrations(), calibration)]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Refusal(
            f"Cannot save the calibration: {error.strerror}. Set EURECA_CALIBRATIONS to a writable file."
        ) from None
    with atomically(path) as draft:
        draft.write_text(json.dumps({_KEY: _VERSION, "calibrations": entries}, indent=1), encoding="utf-8")
