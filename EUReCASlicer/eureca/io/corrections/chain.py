"""The corrections of one scan, set up once and applied to each frame as it is decoded."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from eureca.errors import Refusal
from eureca.io.calibrations import load_calibration
from eureca.io.corrections.beam import Beam, linearised
from eureca.io.corrections.defects import repair, stuck_pixels
from eureca.io.corrections.options import BRIGHTEST, Corrections
from eureca.io.corrections.scatter import Scatter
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
        self._export, self._counts, self._options = export, counts, options
        self.applied = (
            ["dark frame"] * bool(np.ndim(counts.dark))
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
        self._air = self._air_source()
        air = np.full(shape, self._air(0), np.float32)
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
        self._check_polarity()

    def __call__(self, view: int) -> np.ndarray:
        counts = self._signal(view)
        air = np.maximum(self._air(view), np.float32(1e-6), dtype=np.float32)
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

    def _signal(self, view: int) -> np.ndarray:
        counts, output = np.array(self._export.frame(view), np.float32, order="C"), self._counts.output
        if counts.shape != self._lit.shape:
            raise Refusal(
                f"Frame {view + 1} differs in size from the first. "
                "Move files of other scans out of the folder."
            )
        if np.ndim(self._counts.dark):
            counts -= self._counts.dark
        if self._options.invert:
            np.subtract(np.float32(self._counts.full_scale), counts, out=counts)
        if output is not None:
            counts *= np.float32(np.median(output) / output[view])
        return counts

    def _samples(self, image: Callable[[int], np.ndarray]) -> np.ndarray:
        """A few frames' lit part, as means over about 32 × 32 blocks."""
        rows, columns = np.flatnonzero(self._lit.any(axis=1)), np.flatnonzero(self._lit.any(axis=0))
        blocks = []
        for view in np.unique(np.linspace(0, len(self._export.geometry) - 1, 4).astype(int)):
            values = image(view)[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
            for axis in (0, 1):
                values = np.stack(
                    [
                        part.mean(axis=axis)
                        for part in np.array_split(values, min(32, values.shape[axis]), axis)
                    ],
                    axis,
                )
            blocks.append(values)
        return np.array(blocks)

    def _outer_columns(self, blocks: np.ndarray) -> np.ndarray:
        geometry = self._export.geometry
        return blocks[..., [-int(geometry.shift_u.mean() > 0)] if geometry.is_half_fan else [0, -1]]

    def _air_source(self) -> Callable[[int], np.ndarray | float]:
        given, export = self._options.air, self._export
        if not isinstance(given, str | Path | None):
            export.notes.append(f"Air: {given:g} counts, as given.")
            return self._less_dark(lambda view: given)
        if self._counts.air is not None and given != BRIGHTEST:
            return self._less_dark(self._counts.air)
        # Without an air scan, the level can be trusted only if the open beam shows, and is even, right across
        # the panel. Beside a long object it proves nothing: a bowtie's slope can hide in the object's shadow.
        blocks = self._samples(self._signal)
        is_open = blocks > 0.93 * np.percentile(blocks, 99)
        level = float(np.median(blocks[is_open])) if is_open.any() else 0.0
        if level > 0 and is_open.any(axis=(0, 1)).all() and np.mean(self._outer_columns(is_open)) > 0.7:
            export.notes.append(f"Air: {level:.0f} counts, from the even, open beam around the object.")
        elif level > 0 and given == BRIGHTEST:
            export.warnings.append(
                f"Air was taken as the brightest level, {level:.0f} counts. "
                "Any bowtie is uncorrected, so HU are unreliable."
            )
        else:
            raise Refusal(
                f"These {export.format} frames are raw counts with no air scan, and the open beam does not "
                f"show across the panel. Give an air frame, the count in air, or the air level {BRIGHTEST}. "
                "If the object is brighter than air, invert the values too."
            )
        return lambda view: level

    def _less_dark(self, air: Callable[[int], np.ndarray | float]) -> Callable[[int], np.ndarray | float]:
        dark = self._counts.dark
        if np.shape(air(0)) not in ((), self._lit.shape):
            raise Refusal("The air frame differs in size from the scan's frames. Give this mode's air frame.")
        return (lambda view: air(view) - dark) if np.ndim(dark) else air

    def _check_polarity(self) -> None:
        blocks = self._samples(self)
        # The ray through the axis is nearly always in the patient, and the panel's outer edge less so.
        geometry, middle = self._export.geometry, blocks.shape[2] // 2
        inner = (
            blocks[..., -int(geometry.shift_u.mean() < 0)] if geometry.is_half_fan else blocks[..., middle]
        )
        if self._outer_columns(blocks).mean(axis=(0, 1)).min() > 1.25 * inner.mean() + 0.2:
            change = "Do not invert" if self._options.invert else "Invert"
            text = (
                f"The frames look inverted: their edges attenuate more than their middle. {change} the values"
            )
            # Two legs look so too, but only an inversion makes the middle brighter than air.
            if np.percentile(inner, 10) < -0.1 and isinstance(self._options.air, Path | None):
                raise Refusal(f"{text}.")
            if not np.ndim(self._air(0)):
                self._export.warnings.append(
                    f"{text}, unless the object or an uncorrected bowtie explains that."
                )


def _outline(lit: np.ndarray) -> np.ndarray:
    """From the first true value to the last."""
    return np.asarray(np.logical_or.accumulate(lit) & np.logical_or.accumulate(lit[::-1])[::-1])
