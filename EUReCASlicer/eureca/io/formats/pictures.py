"""One frame from a TIFF, PNG or MATLAB file."""

from pathlib import Path
from typing import Any

import numpy as np

from eureca.errors import Refusal
from eureca.geometry.cone import MAX_PANEL_PIXELS
from eureca.io.formats.itools import read_dataset
from eureca.io.inputs import head, kind_of, reading


def page_count(path: Path) -> int:
    if kind_of(path) == "mat":
        return 1
    with reading(path.name), _open(path) as image:
        return int(getattr(image, "n_frames", 1))


def read_picture(path: Path, page: int = 0) -> np.ndarray:
    with reading(path.name):
        return _matlab(path) if kind_of(path) == "mat" else _raster(path, page)


def _open(path: Path) -> Any:
    from PIL import Image

    try:
        return Image.open(path, formats=("PNG", "TIFF"))
    except Image.DecompressionBombError:
        raise _too_large(path) from None


def _raster(path: Path, page: int) -> np.ndarray:
    with _open(path) as image:
        image.seek(page)
        _require_panel_size(path, image.size)
        if image.mode == "P" or len(image.getbands()) > 1:
            raise Refusal(
                f"{path.name} is a colour picture, not a projection. "
                "Move it out of the folder, or export grey values."
            )
        return np.asarray(image)


def _matlab(path: Path) -> np.ndarray:
    """The variable Proj. From version 7.3 the file is HDF5, with its axes reversed."""
    if head(path, 10) == b"MATLAB 7.3":
        return read_dataset(path, "Proj").T
    from scipy import io

    try:
        _require_panel_size(path, {name: shape for name, shape, _ in io.whosmat(path)}["Proj"])
        return np.asarray(io.loadmat(path, variable_names=["Proj"])["Proj"], dtype=np.float32)
    except io.matlab.MatReadError as error:
        raise ValueError from error


def _require_panel_size(path: Path, size: tuple[int, ...]) -> None:
    if len(size) != 2 or max(size) > MAX_PANEL_PIXELS:
        raise _too_large(path)


def _too_large(path: Path) -> Refusal:
    return Refusal(f"{path.name} is not one image of at most {MAX_PANEL_PIXELS} pixels a side. Bin it first.")
