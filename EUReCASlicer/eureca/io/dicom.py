"""A DICOM CT series as a volume, with its patient position and isocentre. No identity is kept."""

import logging
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk

from eureca.errors import Refusal
from eureca.geometry import POSITIONS, Grid
from eureca.io.inputs import Inputs, reading
from eureca.volume import Volume

_PLACEMENT = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "Rows", "Columns")


def read_series(inputs: Inputs, voxels: bool = True) -> Volume:
    """The one CT series among the inputs, or that of a named file.

    Without `voxels` they are all 0, and only a series that may be the vendor's counts.
    """
    path = inputs.path
    with quiet_pydicom(), reading("The DICOM series"):
        headers = {file: read_header(file) for file in inputs.of_kind("dicom")}
        slices = _one_series(headers, path, others_too=voxels)
        grid, ordered = _place(slices, path)
        first = slices[ordered[0]]
        position = str(first.get("PatientPosition", ""))
        return Volume(
            _pixels(ordered, grid) if voxels else np.broadcast_to(np.float32(0), grid.shape),
            grid,
            position=position if position in POSITIONS else None,
            isocentre=_isocentre(list(headers.values()), first.get("FrameOfReferenceUID")),
            diameter=float(first.get("ReconstructionDiameter") or 0) or None,
            sources=(path.resolve(),),
        )


def series_header(inputs: Inputs) -> pydicom.Dataset:
    """Of one slice of the series. It identifies the patient. Use it under `quiet_pydicom`."""
    headers = {file: read_header(file) for file in inputs.of_kind("dicom")}
    return next(iter(_one_series(headers, inputs.path).values()))


@contextmanager
def quiet_pydicom() -> Iterator[None]:
    """pydicom logs and warns of invalid values by quoting them, and they may identify the patient."""
    log = logging.getLogger("pydicom")
    was_disabled, log.disabled = log.disabled, True
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        log.disabled = was_disabled


def read_header(file: Path) -> pydicom.Dataset:
    try:
        return pydicom.dcmread(file, stop_before_pixels=True)
    except Exception:  # pydicom raises many kinds on a damaged file
        raise Refusal("One of the DICOM files is damaged. Export them again.") from None


def _one_series(
    headers: dict[Path, pydicom.Dataset], path: Path, others_too: bool = True
) -> dict[Path, pydicom.Dataset]:
    series: dict[str, dict[Path, pydicom.Dataset]] = defaultdict(dict)
    for file, header in headers.items():
        is_slice = header.get("Modality") == "CT" and "LOCALIZER" not in header.get("ImageType", ())
        if is_slice and all(header.get(tag) for tag in _PLACEMENT):
            series[str(header.get("SeriesInstanceUID"))][file] = header
    found = [slices for slices in series.values() if path not in headers or path in slices]
    vendors = [slices for slices in found if _may_be_vendors(*next(iter(slices.items())))]
    found = vendors or (found if others_too else [])
    if len(found) != 1:
        remedy = (
            "Name one file of the series that you want."
            if found
            else "Give a CT series, or a NIfTI, NRRD or MHA file."
        )
        raise Refusal(f"{path.name} holds {len(found) or 'no'} DICOM CT series. {remedy}")
    # A slice that was exported twice counts once. Anonymisers can give all slices one UID.
    copies = {
        (header.get("SOPInstanceUID"), *header.ImagePositionPatient): (file, header)
        for file, header in found[0].items()
    }
    return dict(copies.values())


def _may_be_vendors(file: Path, header: pydicom.Dataset) -> bool:
    """Not a result that was saved into an export, nor the planning CT that XVI keeps in CT_SET."""
    return header.get("Manufacturer") != "EUReCA" and "CT_SET" not in map(str.upper, file.parts)


def _place(slices: dict[Path, pydicom.Dataset], path: Path) -> tuple[Grid, list[Path]]:
    first = next(iter(slices.values()))
    across, down = np.reshape(np.array(first.ImageOrientationPatient, float), (2, 3))
    normal = np.cross(across, down)
    corners = {file: np.array(header.ImagePositionPatient, float) for file, header in slices.items()}
    ordered = sorted(corners, key=lambda file: corners[file] @ normal)
    points = np.array([corners[file] for file in ordered])
    if len(points) < 2:
        raise Refusal(f"{path.name} holds a series of one slice. Give a whole CT.")
    step = (points[-1] - points[0]) @ normal / (len(points) - 1)
    regular = points[0] + step * np.arange(len(points))[:, None] * normal
    if step <= 0 or np.abs(points - regular).max() > 0.1 * step:
        raise Refusal(
            f"{path.name} holds slices that are unevenly spaced or sheared: one may be missing, or the "
            "gantry was tilted. Export the whole series, or resample it."
        )
    spacing = (first.PixelSpacing[1], first.PixelSpacing[0], step)
    direction = np.column_stack([across, down, normal]).ravel()
    return Grid(
        (first.Columns, first.Rows, len(points)), spacing, tuple(points[0]), tuple(direction)
    ), ordered


def read_pixels(file: Path) -> np.ndarray:
    """[frame, row, column], through SimpleITK, which applies the rescale and decodes compressed files."""
    return np.asarray(sitk.GetArrayFromImage(sitk.ReadImage(str(file), sitk.sitkFloat32, "GDCMImageIO")))


def _pixels(files: list[Path], grid: Grid) -> np.ndarray:
    hu = np.empty(grid.shape, np.float32)
    for k, file in enumerate(files):
        with reading(f"Slice {k + 1} of the DICOM series"):
            hu[k] = read_pixels(file)
    return hu


def _isocentre(headers: list[pydicom.Dataset], frame: str | None) -> tuple[float, ...] | None:
    """The acquisition isocentre that a structure set marks in this frame of reference."""
    for header in headers:
        if frame not in [
            item.get("FrameOfReferenceUID") for item in header.get("ReferencedFrameOfReferenceSequence", ())
        ]:
            continue
        marked = {
            note.get("ReferencedROINumber")
            for note in header.get("RTROIObservationsSequence", ())
            if note.get("RTROIInterpretedType") == "ACQ_ISOCENTER"
        }
        for roi in header.get("ROIContourSequence", ()):
            if roi.get("ReferencedROINumber") in marked and roi.get("ContourSequence"):
                return tuple(float(value) for value in roi.ContourSequence[0].ContourData[:3])
    return None
