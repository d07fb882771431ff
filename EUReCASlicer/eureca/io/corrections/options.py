"""The user's choice of corrections."""

from dataclasses import dataclass
from pathlib import Path

from eureca.errors import Refusal, require_range

BRIGHTEST = "brightest"


@dataclass(frozen=True)
class Corrections:
    """How raw counts become line integrals. None means as suits the format.

    Attributes:
        air: the counts without a patient: a number, the path of an air frame, or "brightest" to take the
            scan's own brightest level, which leaves a bowtie uncorrected. By default the export's own.
        invert: the stored values rise with attenuation.
        defects: replace dead and stuck pixels.
        scatter: strength of the scatter correction: 0 is off, 1 nominal. On for a linac's own formats.
        beam_hardening: linearise for water. On for a linac's own formats.
        kv: the tube voltage, where the files lack it.
        calibration: the name of a machine, whose saved calibration for this mode is used.
    """

    air: float | str | Path | None = None
    invert: bool = False
    defects: bool = True
    scatter: float | None = None
    beam_hardening: bool | None = None
    kv: float | None = None
    calibration: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.air, str | Path) and self.air != BRIGHTEST:
            object.__setattr__(self, "air", Path(self.air).expanduser())
            if not Path(self.air).is_file():
                raise Refusal(
                    f"The air frame {self.air} does not exist. Give a file, a count, or {BRIGHTEST}."
                )
        elif not isinstance(self.air, str | Path | None):
            require_range("The air level", self.air, 1e-6, 1e12, "counts")
        if self.scatter is not None:
            require_range("The scatter strength", self.scatter, 0, 10)
        if self.kv is not None:
            require_range("The tube voltage", self.kv, 40, 150, "kV")
