"""The corrections of one scan, set up once and applied to each frame as it is decoded."""

import numpy as np

from eureca.errors import Refusal
from eureca.io.calibrations import load_calibration
from eureca.io.corrections.beam import Beam, linearised
from eureca.io.corrections.defects import repair, stuck_pixels
from eureca.io.corrections.options import Corrections
from eureca.io.corrections.scatter import Scatter
from eureca.io.corrections.signal import Signal
from eureca.io.formats.export import Counts, Export, Linac
from eureca.units import MU_WATER

_OTHER_IMAGER = Linac(aluminium_mm=5.0, has_grid=False)
_LEAST_TRANSMISSION = 1e-5


class Chain:
    """Calling it with a frame's number gives that frame's line integrals.

    Attributes:
        applied: the corrections in words.
        mask: the export's, less the rows and columns that are dark even in air.
    """

    def __init__(self, export: Export, counts: Counts, options: Corrections) -> None:
        self.applied = (
            ["dark frame"] * (counts.dark is not None)
            + ["air"]
            + ["tube output"] * (counts.output is not None)
            + ["inversion"] * options.invert
        )
        shape = export.geometry.shape[1:]
        self._lit = (
            np.ones(shape, bool)
            if export.mask is None
            else np.asarray(export.mask.reshape(-1, *shape).all(axis=0))
        )
        self._signal = Signal(export, counts, options, self._lit)
        air = np.full(shape, self._signal.air(0), np.float32)
        bright = air > 0.02 * np.percentile(air[::3, ::3], 99)
        rows, columns = (_outline(bright.mean(axis=axis) > 0.05) for axis in (1, 0))
        self._lit &= rows[:, None] & columns
        if not self._lit.any():
            raise Refusal("The air frame is dark where the scan is lit. Give this mode's air frame.")
        self.mask = (
            export.mask
            if rows.all() and columns.all()
            else self._lit & (True if export.mask is None else export.mask)
        )
        self._stuck = (stuck_pixels(air) | ~bright) & self._lit if options.defects else None
        if self._stuck is not None:
            self.applied.append("defects")
            repair(air, self._stuck)

        kv, linac = options.kv or counts.kv, counts.linac or _OTHER_IMAGER
        self.mode = ", ".join(filter(None, [export.format, f"{kv:.0f} kV" if kv else "", counts.mode]))
        beam = Beam(kv, linac.aluminium_mm) if kv and 40 <= kv <= 150 else None
        self.mu_water = export.mu_water or (beam.mu_water if beam else MU_WATER)
        strength = options.scatter if options.scatter is not None else float(counts.linac is not None)
        hardening = (
            options.beam_hardening if options.beam_hardening is not None else bool(counts.linac and beam)
        )
        if options.calibration is not None:
            if (options.scatter, options.beam_hardening) != (None, None):
                raise Refusal(
                    "A calibration sets the scatter and beam-hardening corrections. Leave those out."
                )
            saved = load_calibration(options.calibration, self.mode)
            strength, hardening, self.mu_water = saved.scatter, saved.beam_hardening, saved.mu_water
            self.applied.append(f"HU calibration of {saved.date}")
        self._scatter = Scatter(export.geometry, self._lit, strength, linac.has_grid) if strength else None
        if self._scatter:
            self.applied.append(f"scatter at strength {strength:.2f}")
        self._hardening = None
        if hardening:
            if beam is None:
                raise Refusal(
                    "The beam-hardening correction needs the tube voltage, which the files lack. Give the kV."
                )
            profile = np.maximum(air[rows].mean(axis=0), 1e-6)
            self._hardening = beam.linearisation(profile / profile.max())
            self.applied.append(f"beam hardening at {kv:.0f} kV")
        self._signal.check_polarity(self)

    def __call__(self, view: int) -> np.ndarray:
        counts = self._signal.counts(view)
        air = np.maximum(self._signal.air(view), np.float32(1e-6), dtype=np.float32)
        if self._stuck is not None:
            repair(counts, (self._stuck | (counts <= 0)) & self._lit)
            if air.ndim:
                repair(air, self._stuck)
        np.maximum(counts, air * np.float32(_LEAST_TRANSMISSION), out=counts)
        if self._scatter:
            self._scatter.remove(counts, np.broadcast_to(air, counts.shape))
        integrals = np.log(np.divide(air, counts, out=counts), out=counts)
        if self._hardening is not None:
            linearised(integrals, self._hardening)
        integrals *= self._lit
        return integrals


def _outline(lit: np.ndarray) -> np.ndarray:
    """From the first true value to the last."""
    return np.asarray(np.logical_or.accumulate(lit) & np.logical_or.accumulate(lit[::-1])[::-1])
