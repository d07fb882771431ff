"""Varian iTools dumps in HDF5: line integrals that the vendor has already corrected."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from eureca.geometry import ConeBeam
from eureca.geometry.cone import MAX_PANEL_PIXELS
from eureca.io.formats.export import (
    Export,
    Hints,
    blade_mask,
    frame_name,
    one_folder,
    one_size,
    readable,
    uncrowded,
)
from eureca.io.inputs import Inputs, reading


class _Frame(NamedTuple):
    path: Path
    shape: tuple[int, ...]
    values: dict[str, float]


_ATTRIBUTES = {
    "ProjParams": ("GantryRtn",),
    "AcqParams": ("SAD", "SID", "ImagerResX", "ImagerResY", "ImagerLng"),
}
_BLADES = ("BladeY1", "BladeY2")


def read(inputs: Inputs, hints: Hints) -> Export | None:
    files = inputs.of_kind("hdf5")
    files = [file for file in files if file.name.lower().startswith("proj")] or files
    if not any(map(_is_projection, files[:3])):
        return None
    one_folder(files, "HDF5 frames")
    notes: list[str] = []
    warnings: list[str] = []
    frames = list(readable(files, _header, warnings).values())
    frames = [frames[n] for n in uncrowded(np.array([frame.values["GantryRtn"] for frame in frames]), notes)]
    rows, columns = one_size([frame.shape for frame in frames], [frame_name(frame.path) for frame in frames])
    values = {name: np.array([frame.values[name] for frame in frames]) for name in frames[0].values}
    geometry = ConeBeam(
        values["GantryRtn"] - 90,  # here it is IEC, unlike in XIM
        sad=values["SAD"],
        sdd=values["SID"],
        columns=columns,
        rows=rows,
        pixel=(values["ImagerResX"][0], values["ImagerResY"][0]),
        shift_v=values["ImagerLng"],
    )
    return Export(
        "Varian iTools HDF5",
        "as the paper's authors confirmed on 15 scans; this reader has not met a real file",
        geometry,
        lambda view: read_dataset(frames[view].path, "Projection"),
        [frame.path for frame in frames],
        mask=blade_mask(geometry, [math.nan, math.nan, values["BladeY1"].max(), values["BladeY2"].min()]),
        notes=notes,
        warnings=warnings,
    )


def read_dataset(path: Path, name: str) -> np.ndarray:
    import h5py

    with reading(frame_name(path)), h5py.File(path, "r") as file:
        return np.asarray(_dataset(file, name), dtype=np.float32)


def _dataset(file: Any, name: str) -> Any:
    """A 2-D dataset that lies in this very file: HDF5 can point to others."""
    import h5py

    if not isinstance(file.get(name, getlink=True), h5py.HardLink):
        raise KeyError(name)
    dataset = file[name]
    if dataset.ndim != 2 or dataset.external or dataset.is_virtual or max(dataset.shape) > MAX_PANEL_PIXELS:
        raise ValueError("not a plain image")
    return dataset


def _is_projection(path: Path) -> bool:
    import h5py

    try:
        with h5py.File(path, "r") as file:
            return "Projection" in file
    except OSError:
        return False


def _header(path: Path) -> _Frame:
    import h5py

    with reading(frame_name(path)), h5py.File(path, "r") as file:
        groups = {group: file[group].attrs for group in _ATTRIBUTES}
        raw = {name: groups[group][name] for group, names in _ATTRIBUTES.items() for name in names}
        raw |= {name: groups["AcqParams"].get(name, math.nan) for name in _BLADES}
        # A value may be a number, an array of one, or text.
        return _Frame(
            path,
            _dataset(file, "Projection").shape,
            {name: float(np.ravel(value)[0]) for name, value in raw.items()},
        )
