"""The NumPy layouts of the paper's authors, and iTools' .mat frames with the authors' angles.npy."""

import json
from collections.abc import Callable
from pathlib import Path, PureWindowsPath

import numpy as np

from eureca.errors import Refusal
from eureca.geometry import MACHINES, ConeBeam
from eureca.geometry.machines import check_degrees
from eureca.io.formats.export import AxesNeeded, Export, Hints, one_folder
from eureca.io.formats.pictures import read_picture
from eureca.io.inputs import Inputs, reading, small_file
from eureca.units import MU_WATER

_PITCH_AT_ISOCENTRE, _SHAPE = 0.7273, (384, 768)
_CONFIRMED = "derived from the authors' documents; not confirmed on a real file"


def read(inputs: Inputs, hints: Hints) -> Export | None:
    if listing := inputs.called(r"meta_data\.json"):
        one_folder(listing, "files called meta_data.json")
        return _one_file_per_view(listing[0], inputs)
    if not (angles := inputs.called(r"angles\.npy")):
        return None
    if len(angles) > 1:
        raise Refusal(f"There are {len(angles)} files called angles.npy. Name the folder of one scan.")
    if stacks := inputs.called(r"projs\.npy") or inputs.called(r"projections\.npy"):
        return _stack(stacks[0], angles[0], inputs, hints)
    if frames := inputs.of_kind("mat"):
        return _mat_frames(frames, angles[0], hints)
    if inputs.called(r"projections_modelnorm\.npy"):
        raise Refusal(
            "projections_modelnorm.npy has lost its scale, and with it the HU. Put projections.npy beside it."
        )
    return None


def _stack(path: Path, angles_file: Path, inputs: Inputs, hints: Hints) -> Export:
    count, scale = len(_mapped(path)), None
    for meta in inputs.called(r"meta\.json")[:1]:
        with reading(meta.name):
            scale = json.loads(small_file(meta)).get("scale")
            scale = scale and float(scale)
    # Two of their programs write an angles.npy, with different meanings.
    is_simulated = (
        path.name.lower() == "projections.npy" and _mapped(path).dtype == np.float16 and bool(scale)
    )
    known = (
        "iec"
        if path.name.lower() == "projs.npy" or is_simulated
        else "varian"
        if inputs.called(r"projections_modelnorm\.npy")
        else None
    )
    angles = _source_angles(angles_file, count, known or hints.axes)
    export = _on_model_detector(angles, lambda view: _mapped(path)[view], [path] * count)
    if is_simulated and scale:
        # Their simulation stores HU·mm, times the cosine of the ray, divided by `scale`.
        u, v, stored = export.geometry.u()[0], export.geometry.v()[0, :, None], export.frame
        factor = (scale * MU_WATER / 1000 * np.sqrt(1 + (u**2 + v**2) / export.geometry.sdd[0] ** 2)).astype(
            np.float32
        )
        export.frame, export.position = lambda view: stored(view) * factor, "HFS"
    export.other_files = [angles_file]
    return export


def _one_file_per_view(listing: Path, inputs: Inputs) -> Export:
    with reading(listing.name):
        content = json.loads(small_file(listing))
        if isinstance(content, dict) and "scanner" in content:
            raise Refusal(
                "This meta_data.json is R2-Gaussian's, which has no patient orientation or HU. "
                "It is not supported."
            )
        views = (
            content
            if isinstance(content, list)
            else [
                view
                for value in content.values()
                if isinstance(value, list)
                for view in value
                if isinstance(view, dict)
            ]
        )
        # Only the name is used, so a listing cannot point outside the scan.
        names, angles = (
            [PureWindowsPath(view["file_path"]).name for view in views],
            [float(view["angle_rad"]) for view in views],
        )
    if not names:
        raise Refusal("meta_data.json lists no views. Export the scan again.")
    by_name = {file.name.lower(): file for file in inputs.of_kind("npy")}
    if missing := [name for name in names if name.lower() not in by_name]:
        raise Refusal(
            f"{len(missing)} of the .npy files that meta_data.json lists are missing. "
            "Name the folder that holds them all."
        )
    if sum(file.name.lower() == names[0].lower() for file in inputs.of_kind("npy")) > 1:
        raise Refusal(
            "Several folders hold the files that meta_data.json lists. Leave only those of one scan."
        )
    files = [by_name[name.lower()] for name in names]
    return _on_model_detector(np.degrees(angles) + 90, lambda view: _mapped(files[view]), files)


def _mat_frames(files: list[Path], angles_file: Path, hints: Hints) -> Export:
    machine, (rows, columns) = MACHINES["halcyon-unbinned"], read_picture(files[0]).shape
    if abs(columns - machine.columns) > 16:
        raise Refusal(
            f"{files[0].name} is not a HyperSight frame, and .mat holds no geometry. "
            "Write a geometry.toml beside it."
        )
    geometry = machine.geometry(_source_angles(angles_file, len(files), hints.axes)).replace(
        rows=rows, columns=columns
    )
    warning = (
        ".mat holds no geometry, so a centred HyperSight band is assumed. "
        "The result may be shifted along the couch."
    )
    return Export(
        "Varian iTools .mat",
        _CONFIRMED,
        geometry,
        lambda view: read_picture(files[view]),
        files,
        warnings=[warning],
    )


def _source_angles(path: Path, count: int, axes: str | None) -> np.ndarray:
    """With iec the file holds the model's θ; with varian, XIM's KVSourceRtn."""
    with reading(path.name):
        values = np.array(_mapped(path), np.float64).ravel()
    if len(values) != count:
        raise Refusal(
            f"angles.npy has {len(values)} angles but there are {count} views. "
            "Give the angles of these projections."
        )
    check_degrees(values)
    if axes is None:
        raise AxesNeeded
    if axes == "elekta":
        raise Refusal(
            "For angles.npy the axes are iec, if it holds the model's θ, or varian, if it holds KVSourceRtn."
        )
    return values + 90 if axes == "iec" else 180 - values


def _on_model_detector(angles: np.ndarray, frame: Callable[[int], np.ndarray], files: list[Path]) -> Export:
    machine = MACHINES["halcyon"]
    geometry: ConeBeam = machine.geometry(angles).replace(
        pixel=(_PITCH_AT_ISOCENTRE * machine.sdd / machine.sad,) * 2
    )
    samples = [frame(view) for view in (0, len(files) // 2, len(files) - 1)]
    if any(sample.shape != _SHAPE for sample in samples):
        raise Refusal(
            f"The views in {files[0].name} are not 384×768, so they are not the paper's layout. "
            "Save them as TIFF with a geometry.toml."
        )
    # Rows behind the blades are stored as 0. They differ from air in that the patient ends abruptly there.
    profile, mask = np.abs(samples).mean(axis=(0, 2)), np.ones(_SHAPE, bool)
    lit = np.flatnonzero(profile)
    if len(lit) > 8:
        top, bottom = (profile[edge] > 0.8 * profile[inner] for edge, inner in (lit[[0, 4]], lit[[-1, -5]]))
        mask[: lit[0]], mask[lit[-1] + 1 :] = not top, not bottom
    return Export(
        "EUReCA authors' NumPy arrays", _CONFIRMED, geometry, frame, files, mask=None if mask.all() else mask
    )


def _mapped(path: Path) -> np.ndarray:
    with reading(path.name):
        array = np.load(path, mmap_mode="r", allow_pickle=False)
        if array.dtype.kind not in "fiu" or array.size == 0 or array.ndim == 0:
            raise ValueError("not an array of numbers")
        return np.asarray(array)
