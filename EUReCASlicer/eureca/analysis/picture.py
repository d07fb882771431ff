"""Pictures of slices, and of volumes side by side."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from eureca.geometry import Grid
from eureca.geometry.placement import enclosing_grid
from eureca.io.outputs import atomically
from eureca.units import AIR_HU
from eureca.volume import resample

_TILE_WIDTH, _TITLE_HEIGHT = 448, 32
_MARK_COLOUR = (255, 200, 80)


class Scale(NamedTuple):
    """RGB colours, evenly from the value `low` to `high`."""

    low: float
    high: float
    colours: tuple[tuple[int, int, int], ...] = ((0, 0, 0), (255, 255, 255))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        stops = np.linspace(self.low, self.high, len(self.colours))
        channels = [np.interp(values, stops, channel) for channel in np.transpose(self.colours)]
        return np.stack(channels, axis=-1).round().astype(np.uint8)


ANATOMY = Scale(-1000, 600)


def slices(
    values: np.ndarray, grid: Grid, point: Sequence[float], scale: Scale = ANATOMY, outside: float = AIR_HU
) -> Image.Image:
    """The axial, coronal and sagittal slice through an LPS `point`, one above the other.

    Sides are marked, as radiologists view them.
    """
    upright = enclosing_grid(grid)
    values = resample(values, grid, upright, outside)
    index = np.rint(np.subtract(point, upright.origin) / upright.spacing)
    i, j, k = np.clip(index, 0, np.subtract(upright.size, 1)).astype(int)
    lengths = np.multiply(upright.size, upright.spacing)
    x, y, z = np.maximum(np.rint(lengths * _TILE_WIDTH / lengths.max()), 1).astype(int).tolist()
    planes = [(np.s_[k], (x, y), "RLA"), (np.s_[::-1, j], (x, z), "RLS"), (np.s_[::-1, :, i], (y, z), "APS")]
    column, top = Image.new("RGB", (_TILE_WIDTH, y + 2 * z)), 0
    draw, font = ImageDraw.Draw(column), ImageFont.load_default(18)
    for plane, (width, height), sides in planes:
        left = (_TILE_WIDTH - width) // 2
        tile = Image.fromarray(scale(values[plane])).resize((width, height), Image.Resampling.BICUBIC)
        column.paste(tile, (left, top))
        places = [(14, height / 2), (width - 14, height / 2), (width / 2, 12)]
        for side, (across, down) in zip(sides, places, strict=True):
            draw.text((left + across, top + down), side, _MARK_COLOUR, font, "mm")
        top += height
    return column


def save_side_by_side(columns: Mapping[str, Image.Image], path: Path) -> None:
    """Pictures from `slices` under their titles."""
    height = max(column.height for column in columns.values())
    sheet = Image.new("RGB", (_TILE_WIDTH * len(columns), _TITLE_HEIGHT + height))
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(18)
    for number, (title, column) in enumerate(columns.items()):
        draw.text(((number + 0.5) * _TILE_WIDTH, _TITLE_HEIGHT / 2), title, "white", font, "mm")
        sheet.paste(column, (number * _TILE_WIDTH, _TITLE_HEIGHT))
    with atomically(path) as draft:
        sheet.save(draft)


def save_slices(columns: Mapping[str, np.ndarray], grid: Grid, point: Sequence[float], path: Path) -> None:
    """A titled column of `slices` for each array of HU on `grid`."""
    save_side_by_side({title: slices(hu, grid, point) for title, hu in columns.items()}, path)
