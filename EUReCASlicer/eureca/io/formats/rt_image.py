"""DICOM RT Images of the kV imager, one view to a file or several."""

import functools
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from eureca.errors import Refusal
from eureca.geometry import POSITIONS, ConeBeam
from eureca.io.dicom import quiet_pydicom, read_header, read_pixels
from eureca.io.formats.export import AxesNeeded, Counts, Export, Hints, one_folder, one_size
from eureca.io.inputs import Inputs, reading

# GantryAngle is the treatment head's for some writers and the kV source's for others.
_SOURCE_LEAD = {"iec": 0, "varian": -90, "elekta": 90}


class _View(NamedTuple):
    path: Path
    page: int
    header: Any
    angle: float


def read(inputs: Inputs, hints: Hints) -> Export | None:
    with quiet_pydicom():
        headers = {file: read_header(file) for file in inputs.of_kind("dicom")}
        images = {file: header for file, header in headers.items() if header.get("Modality") == "RTIMAGE"}
        images = {
            file: header
            for file, header in images.items()
            if not (isinstance(hints.air, Path) and file.samefile(hints.air))
        }
        if not images:
            return None
        with reading("An RT Image"):
            return _export([view for file, header in images.items() for view in _views(file, header)], hints)


def _views(path: Path, header: Any) -> list[_View]:
    exposures = list(header.get("ExposureSequence", ()))
    kv = float(exposures[0].get("KVP") or 0) if exposures else 0
    if kv > 200 or (not kv and header.get("PrimaryDosimeterUnit") == "MU"):
        raise Refusal(
            f"RT Image {header.get('InstanceNumber', '')} is an MV portal image. Export the kV images alone."
        )
    if list(map(float, header.get("RTImageOrientation") or (1, 0, 0, 0, -1, 0))) != [1, 0, 0, 0, -1, 0]:
        raise Refusal(
            "The RT Images are flipped or tilted on the receptor, which is not supported. "
            "Export them unprocessed."
        )
    pages = int(header.get("NumberOfFrames") or 1)
    angles = (
        [header.get("GantryAngle")] if pages == 1 else [exposure.get("GantryAngle") for exposure in exposures]
    )
    if len(angles) != pages or None in angles:
        raise Refusal(
            "An RT Image lacks a gantry angle for each frame. Export the images with their geometry."
        )
    return [_View(path, page, header, float(angle)) for page, angle in enumerate(angles)]


def _export(views: list[_View], hints: Hints) -> Export:
    headers, first = [view.header for view in views], views[0].header
    sizes = [(header.Rows, header.Columns, *map(float, header.ImagePlanePixelSpacing)) for header in headers]
    rows, columns, dv, du = one_size(sizes, ["An RT Image"] * len(sizes))
    if len(views) < 2:
        raise Refusal(
            "This is a single RT Image, which shows no depth. "
            "Give a folder with at least two, from different angles."
        )
    if (
        len(
            {
                tuple(str(header.get(tag)) for tag in ("PatientID", "StudyInstanceUID", "PatientPosition"))
                for header in headers
            }
        )
        > 1
    ):
        raise Refusal(
            "The RT Images are of several patients, studies or positions. Name the folder of one scan."
        )
    one_folder([view.path for view in views], "RT Images")
    if hints.axes is None:
        raise AxesNeeded
    half = np.array([(columns - 1) * du, -(rows - 1) * dv]) / 2
    centres = np.array([np.array(header.get("RTImagePosition") or -half, float) + half for header in headers])
    shifts = np.array([header.get("XRayImageReceptorTranslation") or (0, 0, 0) for header in headers], float)
    turns = np.array([header.get("XRayImageReceptorAngle") or 0 for header in headers], float)
    cos, sin = np.cos(np.radians(turns)), np.sin(np.radians(turns))
    geometry = ConeBeam(
        np.array([view.angle for view in views]) + _SOURCE_LEAD[hints.axes],
        sad=[float(header.RadiationMachineSAD) for header in headers],
        sdd=[float(header.RTImageSID) for header in headers],
        columns=columns,
        rows=rows,
        pixel=(du, dv),
        shift_u=shifts[:, 0] + cos * centres[:, 0] - sin * centres[:, 1],
        shift_v=shifts[:, 1] + sin * centres[:, 0] + cos * centres[:, 1],
        turn=(turns + 180) % 360 - 180,
    )
    if first.get("PixelIntensityRelationship") == "LOG":
        raise Refusal(
            "The RT Images hold logarithms with an unknown scale. Export them with linear intensities."
        )
    slope, intercept = float(first.get("RescaleSlope") or 1), float(first.get("RescaleIntercept") or 0)
    exposure = first.ExposureSequence[0] if first.get("ExposureSequence") else {}
    counts = Counts(
        kv=float(exposure.get("KVP") or 0) or None, full_scale=2 ** int(first.BitsStored) * slope + intercept
    )
    outputs = np.array([_output(view.header, view.page) for view in views])
    counts.output = outputs if outputs.all() else None
    inverted, decode = first.get("PixelIntensityRelationshipSign") == -1, _decoder()

    def intensities(path: Path, page: int = 0) -> np.ndarray:
        values = decode(path)[page]
        return counts.full_scale - values if inverted else values

    if isinstance(hints.air, Path):
        air, level = intensities(hints.air), _output(read_header(hints.air), 0)
        scales = outputs / level if level and counts.output is not None else np.ones(len(views))
        counts.air, counts.output = lambda view: air * np.float32(scales[view]), None
    position = str(first.get("PatientPosition", ""))
    days = len({str(header.get("AcquisitionDate") or header.get("ContentDate")) for header in headers})
    mixed = (
        f"The RT Images were taken on {days} different days. Keep only those of one session in the folder."
    )
    return Export(
        "DICOM RT Image",
        "rows and columns agree with a real image's tags; angles not confirmed on a real scan",
        geometry,
        lambda view: intensities(views[view].path, views[view].page),
        [view.path for view in views],
        counts,
        position=position if position in POSITIONS else None,
        warnings=[mixed] * (days > 1),
    )


def _output(header: Any, page: int) -> float:
    """mA·ms, or 0 if it is not recorded."""
    exposure = header.ExposureSequence[page] if header.get("ExposureSequence") else {}
    return float(exposure.get("XRayTubeCurrent") or 0) * float(exposure.get("ExposureTime") or 0)


def _decoder() -> Callable[[Path], np.ndarray]:
    """[page, row, column], rescaled. The last file is kept, so that one with many pages is decoded once."""
    lock = threading.Lock()

    @functools.lru_cache(1)
    def decode(path: Path) -> np.ndarray:
        with reading("An RT Image"):
            return read_pixels(path)

    def locked(path: Path) -> np.ndarray:
        with lock:
            return decode(path)

    return locked
