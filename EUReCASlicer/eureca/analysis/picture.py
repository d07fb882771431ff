"""A picture of volumes side by side."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from eureca.geometry import Grid
from eureca.io.outputs import atomically

_TILE_WIDTH, _TITLE_HEIGHT = 448, 32
_WINDOW_HU = (-1000, 600)
_MARK_COLOUR = (255, 200, 80)


def save_slices(columns: Mapping[str, np.ndarray], grid: Grid, point: Sequence[float], path: Path) -> None:
    """A PNG with the axial, coronal and sagittal slice through an LPS `point`, in a titled column per array.

    The arrays hold HU on `grid`, which runs along LPS. Sides are marked, as radiologists view them.
    """
    i, j, k = np.clip(
        np.rint(np.linalg.solve(grid.affine, [*point, 1])[:3]), 0, np.subtract(grid.size, 1)
    ).astype(int)
    x, y, z = (
        np.multiply(grid.size, grid.spacing) * _TILE_WIDTH / max(np.multiply(grid.size, grid.spacing)[:2])
    )
    planes = [(np.s_[k], (x, y), "RLA"), (np.s_[::-1, j], (x, z), "RLS"), (np.s_[::-1, :, i], (y, z), "APS")]
    sheet = Image.new("RGB", (_TILE_WIDTH * len(columns), _TITLE_HEIGHT + round(y) + 2 * round(z)))
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(18)
    for number, (title, hu) in enumerate(columns.items()):
        left, top = number * _TILE_WIDTH, _TITLE_HEIGHT
        draw.text((left + _TILE_WIDTH / 2, top / 2), title, "white", font, "mm")
        for index, extent, sides in planes:
            width, height = round(extent[0]), round(extent[1])
            grey = np.interp(hu[index], _WINDOW_HU, (0, 255)).astype(np.uint8)
            sheet.paste(Image.fromarray(grey).resize((width, height), Image.Resampling.BICUBIC), (left, top))
            places = [(14, height / 2), (width - 14, height / 2), (width / 2, 12)]
            for side, (across, down) in zip(sides, places, strict=True):
                draw.text((left + across, top + down), side, _MARK_COLOUR, font, "mm")
            top += height
    with atomically(path) as draft:
        sheet.save(draft)
