"""The cone beam of every view of a scan."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from eureca.errors import Refusal, require_range

MAX_VIEWS = 10_000
MAX_PANEL_PIXELS = 8192
"""Along either side."""
MAX_STACK_VALUES = 2**31
"""Views × rows × columns."""

HALF_FAN_RATIO = 0.8
"""A panel is a half fan when its near edge is closer to the central ray than this share of its far edge."""

_PER_VIEW = ("angles", "sad", "sdd", "shift_u", "shift_v", "turn")


class ViewVectors(NamedTuple):
    """Points and steps in the scanner frame, in mm; each is [view, 3]."""

    source: np.ndarray
    first_pixel: np.ndarray
    column_step: np.ndarray
    row_step: np.ndarray


class ConeBeam:
    """A source and a flat panel per view, on a circle about the z axis. Indexing selects views.

    The scanner frame is LPS about the isocentre for a head-first supine patient. Images are as the
    source sees them: columns run along +u, and row 0 is at +v, the gantry side.

    Args:
        angles: IEC 61217 angles of the source in degrees: 0 above the couch, 90 at +x.
        sad: source to axis, mm. This and the following may be one number or one per view.
        sdd: source to panel, mm.
        columns, rows: size of the panel.
        pixel: width and height of a pixel at the panel, mm.
        shift_u, shift_v: the panel's centre, from the central ray, mm.
        turn: rotation of the panel about its centre, degrees from +u toward +v.
    """

    def __init__(
        self,
        angles: ArrayLike,
        *,
        sad: ArrayLike,
        sdd: ArrayLike,
        columns: int,
        rows: int,
        pixel: tuple[float, float],
        shift_u: ArrayLike = 0.0,
        shift_v: ArrayLike = 0.0,
        turn: ArrayLike = 0.0,
    ) -> None:
        count = np.size(angles)
        require_range("The number of views", count, 1, MAX_VIEWS)
        require_range("The number of panel columns", columns, 1, MAX_PANEL_PIXELS)
        require_range("The number of panel rows", rows, 1, MAX_PANEL_PIXELS)
        if count * int(rows) * int(columns) > MAX_STACK_VALUES:
            raise Refusal(
                f"{count} views of {columns}×{rows} pixels are past the limit of {MAX_STACK_VALUES:,} "
                "values. Use fewer, or bin them."
            )
        for pitch in pixel:
            require_range("The pixel pitch", pitch, 0.001, 500, "mm")
        self.angles = _per_view("angles", angles, count)
        self.sad = _per_view("sad", sad, count)
        self.sdd = _per_view("sdd", sdd, count)
        self.shift_u = _per_view("shift_u", shift_u, count)
        self.shift_v = _per_view("shift_v", shift_v, count)
        self.turn = _per_view("turn", turn, count)
        self.columns, self.rows = int(columns), int(rows)
        self.pixel = (float(pixel[0]), float(pixel[1]))
        if (self.sad <= 0).any() or (self.sdd < self.sad).any():
            raise Refusal(
                f"The source is {self.sad[0]:g} mm from the axis and {self.sdd[0]:g} mm from the panel. "
                "Both must be positive, with the panel no nearer than the axis."
            )

    def __len__(self) -> int:
        return len(self.angles)

    def __getitem__(self, views: Any) -> ConeBeam:
        return self.replace(**{name: getattr(self, name)[views] for name in _PER_VIEW})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ConeBeam) and all(
            np.array_equal(value, getattr(other, name)) for name, value in vars(self).items()
        )

    def __repr__(self) -> str:
        return (
            f"ConeBeam({len(self)} views, {self.columns}×{self.rows} pixels of "
            f"{self.pixel[0]:g}×{self.pixel[1]:g} mm, SAD {self.sad.mean():g}, SDD {self.sdd.mean():g})"
        )

    def replace(self, **changes: Any) -> ConeBeam:
        """A copy with the named arguments changed."""
        return ConeBeam(**(vars(self) | changes))

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of the projections: views, rows, columns."""
        return len(self), self.rows, self.columns

    @property
    def is_upright(self) -> bool:
        """Whether every panel column is parallel to the rotation axis."""
        return not self.turn.any()

    @property
    def is_half_fan(self) -> bool:
        upright = self.stood_upright()
        half_width, shift = upright.columns * upright.pixel[0] / 2, abs(float(self.shift_u.mean()))
        return half_width - shift < HALF_FAN_RATIO * (half_width + shift)

    @property
    def pixel_at_isocentre(self) -> tuple[float, float]:
        scale = float(np.mean(self.sad / self.sdd))
        return self.pixel[0] * scale, self.pixel[1] * scale

    def stood_upright(self) -> ConeBeam:
        """The upright panel with nearly the same rays. One on its side swaps rows for columns."""
        if self.is_upright:
            return self
        if abs(np.sin(np.radians(self.turn[0]))) < np.sqrt(0.5):
            return self.replace(turn=0)
        return self.replace(turn=0, columns=self.rows, rows=self.columns, pixel=self.pixel[::-1])

    def u(self) -> np.ndarray:
        """[view, column]: mm from the central ray to the pixel centres of an upright panel."""
        return self.shift_u[:, None] + (np.arange(self.columns) - (self.columns - 1) / 2) * self.pixel[0]

    def v(self) -> np.ndarray:
        """[view, row]: the same along the rotation axis. It falls as the row rises."""
        return self.shift_v[:, None] - (np.arange(self.rows) - (self.rows - 1) / 2) * self.pixel[1]

    def between(
        self, low_u: ArrayLike, high_u: ArrayLike, low_v: ArrayLike, high_v: ArrayLike
    ) -> tuple[np.ndarray, np.ndarray]:
        """[view, row] and [view, column]: which lie between blade edges, in signed mm at the isocentre."""
        scale = self.sad / self.sdd
        u, v = self.u().T * scale, self.v().T * scale
        return ((v >= low_v) & (v <= high_v)).T, ((u >= low_u) & (u <= high_u)).T

    def vectors(self) -> ViewVectors:
        phi, turn = np.radians(self.angles), np.radians(self.turn)[:, None]
        zero = np.zeros_like(phi)
        to_source = np.stack([np.sin(phi), -np.cos(phi), zero], axis=1)
        along_u = np.stack([np.cos(phi), np.sin(phi), zero], axis=1)
        along_v = np.array([0.0, 0.0, 1.0])
        centre = (self.sad - self.sdd)[:, None] * to_source
        centre += self.shift_u[:, None] * along_u + self.shift_v[:, None] * along_v
        column_step = self.pixel[0] * (np.cos(turn) * along_u + np.sin(turn) * along_v)
        row_step = self.pixel[1] * (np.sin(turn) * along_u - np.cos(turn) * along_v)
        first_pixel = centre - (self.columns - 1) / 2 * column_step - (self.rows - 1) / 2 * row_step
        return ViewVectors(self.sad[:, None] * to_source, first_pixel, column_step, row_step)

    def window(self, rows: range, columns: range) -> ConeBeam:
        """A rectangle of the panel. The ranges may reach past it, and their steps bin the pixels."""
        across = (columns.start + (len(columns) * columns.step - self.columns) / 2) * self.pixel[0]
        up = -(rows.start + (len(rows) * rows.step - self.rows) / 2) * self.pixel[1]
        cos, sin = np.cos(np.radians(self.turn)), np.sin(np.radians(self.turn))
        return self.replace(
            columns=len(columns),
            rows=len(rows),
            pixel=(self.pixel[0] * columns.step, self.pixel[1] * rows.step),
            shift_u=self.shift_u + cos * across - sin * up,
            shift_v=self.shift_v + sin * across + cos * up,
        )


def _per_view(name: str, values: ArrayLike, count: int) -> np.ndarray:
    array = np.array(values, dtype=np.float64).ravel()
    if array.size not in (1, count):
        raise Refusal(
            f"There are {count} angles but {array.size} values of {name}. Give one, or one per view."
        )
    if not np.isfinite(array).all():
        raise Refusal(f"The geometry's {name} include NaN or infinity. Correct or drop those views.")
    return np.broadcast_to(array, (count,))
