"""The counts of each frame and the counts in air, on one scale, and whether they can be believed."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from eureca.errors import Refusal
from eureca.io.corrections.options import BRIGHTEST, Corrections
from eureca.io.formats.export import Counts, Export

Air = Callable[[int], np.ndarray | float]

_BLOCKS = 32


class Signal:
    """`lit` is the part of the panel that every frame measures."""

    def __init__(self, export: Export, counts: Counts, options: Corrections, lit: np.ndarray) -> None:
        self._export, self._counts, self._options, self._lit = export, counts, options, lit
        self.air = self._stated_air() or self._air_from_frames()

    def counts(self, view: int) -> np.ndarray:
        """A new array."""
        counts, output = np.array(self._export.frame(view), np.float32, order="C"), self._counts.output
        if counts.shape != self._lit.shape:
            raise Refusal(
                f"Frame {view + 1} differs in size from the first. "
                "Move files of other scans out of the folder."
            )
        counts = self._net(counts)
        if output is not None:
            counts *= np.float32(np.median(output) / output[view])
        return counts

    def check_polarity(self, line_integrals: Callable[[int], np.ndarray]) -> None:
        """The ray through the axis is nearly always in the patient, and the panel's outer edge less so."""
        blocks, geometry = self._blocks(line_integrals), self._export.geometry
        inner = blocks[
            ..., -int(geometry.shift_u.mean() < 0) if geometry.is_half_fan else blocks.shape[2] // 2
        ]
        if self._outer_columns(blocks).mean(axis=(0, 1)).min() <= 1.25 * inner.mean() + 0.2:
            return
        change = "Do not invert" if self._options.invert else "Invert"
        text = f"The frames look inverted: their edges attenuate more than their middle. {change} the values"
        # Two legs look so too, but only an inversion makes the middle brighter than air.
        if np.percentile(inner, 10) < -0.1 and isinstance(self._options.air, Path | None):
            raise Refusal(f"{text}.")
        if not np.ndim(self.air(0)):
            self._export.warnings.append(f"{text}, unless the object or an uncorrected bowtie explains that.")

    def _net(self, stored: np.ndarray) -> np.ndarray:
        """Rising with intensity, from 0 without a beam."""
        dark = self._counts.dark
        if self._options.invert:
            return np.asarray((self._counts.full_scale if dark is None else dark) - stored, np.float32)
        return stored if dark is None else stored - dark

    def _stated_air(self) -> Air | None:
        """The user's or the export's. A frame is stored as the others are; a number is not inverted."""
        given, found, dark = self._options.air, self._counts.air, self._counts.dark
        offset = 0 if dark is None or self._options.invert else dark
        if not isinstance(given, str | Path | None):
            self._export.notes.append(f"Air: {given:g} counts, as given.")
            return lambda view: given - offset
        if found is None or given == BRIGHTEST:
            return None
        if np.shape(found(0)) == self._lit.shape:
            return lambda view: self._net(np.asarray(found(view)))
        if np.ndim(found(0)):
            raise Refusal("The air frame differs in size from the scan's frames. Give this mode's air frame.")
        return lambda view: found(view) - offset

    def _air_from_frames(self) -> Air:
        """The level can be trusted only if the open beam shows, and is even, right across the panel.

        Beside a long object it proves nothing: a bowtie's slope can hide in the object's shadow.
        """
        blocks, export = self._blocks(self.counts), self._export
        is_open = blocks > 0.93 * np.percentile(blocks, 99)
        level = float(np.median(blocks[is_open])) if is_open.any() else 0.0
        if level > 0 and is_open.any(axis=(0, 1)).all() and np.mean(self._outer_columns(is_open)) > 0.7:
            export.notes.append(f"Air: {level:.0f} counts, from the even, open beam around the object.")
        elif level > 0 and self._options.air == BRIGHTEST:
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

    def _blocks(self, image: Callable[[int], np.ndarray]) -> np.ndarray:
        """[frame, row, column]: the lit part of a few frames, as means over blocks."""
        rows, columns = np.flatnonzero(self._lit.any(axis=1)), np.flatnonzero(self._lit.any(axis=0))
        frames = sorted(set(np.linspace(0, len(self._export.geometry) - 1, 4).astype(int).tolist()))
        values = np.array(
            [image(view)[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1] for view in frames]
        )
        for axis in (1, 2):
            parts = np.array_split(values, min(_BLOCKS, values.shape[axis]), axis)
            values = np.stack([part.mean(axis=axis) for part in parts], axis)
        return values

    def _outer_columns(self, blocks: np.ndarray) -> np.ndarray:
        geometry = self._export.geometry
        return blocks[..., [-int(geometry.shift_u.mean() > 0)] if geometry.is_half_fan else [0, -1]]
