"""A reconstruction as a derived DICOM CT series."""

import datetime
import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pydicom
from pydicom import dcmwrite
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import PYDICOM_IMPLEMENTATION_UID, CTImageStorage, ExplicitVRLittleEndian, generate_uid

from eureca import __version__
from eureca.analysis.orientation import require_same_orientation
from eureca.errors import Misoriented, Refusal
from eureca.io.dicom import quiet_pydicom, series_header
from eureca.io.inputs import Inputs
from eureca.io.outputs import atomically, check_writable
from eureca.io.volumes import is_series, load_volume
from eureca.volume import Reconstruction, Volume

# Taken from the reference, so that the series joins its patient and study. Without one they are empty.
_SHARED = (
    "PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID",
    "AccessionNumber", "ReferringPhysicianName", "PositionReferenceIndicator",
)  # fmt: skip
_COMMENT_LENGTH = 10240


def check_dicom_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    check_writable(path, inputs)
    if path.exists() and (not path.is_dir() or any(path.iterdir()) or path.samefile(".")):
        raise Refusal(f"{path} already exists and is in use. Name a new folder for the DICOM series.")


def write_series(result: Reconstruction, folder: Path, reference: str | Path | Volume | None) -> None:
    folder, volume = folder.expanduser(), None if reference is None else load_volume(reference)
    check_dicom_output(folder, result.sources + (volume.sources if volume else ()))
    if volume:
        result = result.placed_on(volume)
        require_same_orientation(result, volume)
    elif result.provenance.get("misoriented"):
        raise Misoriented(result.provenance["misoriented"])
    grid = result.grid
    with quiet_pydicom(), atomically(folder) as draft:
        source = next((path for path in volume.sources[:1] if is_series(path)), None) if volume else None
        image = _series(result, series_header(Inputs(source, only="dicom")) if source else Dataset())
        draft.mkdir()
        for k, hu in enumerate(result.hu):
            corner = grid.affine[:3] @ [0, 0, k, 1]
            image.SOPInstanceUID = image.file_meta.MediaStorageSOPInstanceUID = generate_uid(None)
            image.InstanceNumber, image.ImagePositionPatient = k + 1, _decimals(corner)
            image.PixelData = np.clip(np.rint(hu), -32768, 32767).astype("<i2").tobytes()
            dcmwrite(draft / f"CT{k + 1:04}.dcm", image)


def _series(result: Reconstruction, study: Dataset) -> Dataset:
    """What all slices share."""
    image, grid, now = Dataset(), result.grid, datetime.datetime.now()
    image.preamble, image.file_meta = bytes(128), FileMetaDataset()
    image.SOPClassUID = image.file_meta.MediaStorageSOPClassUID = CTImageStorage
    image.file_meta.TransferSyntaxUID, image.file_meta.FileMetaInformationVersion = (
        ExplicitVRLittleEndian,
        b"\0\1",
    )
    image.file_meta.ImplementationClassUID, image.file_meta.FileMetaInformationGroupLength = (
        PYDICOM_IMPLEMENTATION_UID,
        0,
    )
    if int(pydicom.__version__.split(".")[0]) < 3:  # Slicer 5.10's, which does not read the transfer syntax
        image.is_little_endian, image.is_implicit_VR = True, False
    image.SpecificCharacterSet = "ISO_IR 192"
    for keyword in _SHARED:
        value = str(study.get(keyword) or "")
        setattr(
            image, keyword, "" if keyword.endswith("Date") and value.startswith("0") else value
        )  # anonymisers' year 1
    image.StudyInstanceUID = study.get("StudyInstanceUID") or generate_uid(None)
    image.FrameOfReferenceUID = study.get("FrameOfReferenceUID") or generate_uid(None)
    image.SeriesInstanceUID, image.SeriesNumber = generate_uid(None), 9000
    image.SeriesDate = image.ContentDate = now.strftime("%Y%m%d")
    image.SeriesTime = image.ContentTime = now.strftime("%H%M%S")
    made = result.provenance
    image.Modality, image.ImageType = "CT", ["DERIVED", "SECONDARY", "AXIAL"]
    image.SeriesDescription = f"RESEARCH ONLY: EUReCA {made['method']}, {made['views']} views"
    image.DerivationDescription = "Reconstructed from cone-beam projections by EUReCA. Not for clinical use."
    image.Manufacturer, image.SoftwareVersions = "EUReCA", __version__
    image.PatientPosition, image.Laterality = result.patient.position, ""
    image.KVP = image.AcquisitionNumber = None
    records = (made, {key: value for key, value in made.items() if key not in ("angles", "scan")})
    image.ImageComments = next(
        (text for text in map(json.dumps, records) if len(text) <= _COMMENT_LENGTH), ""
    )
    image.Columns, image.Rows = grid.size[:2]
    image.PixelSpacing, (image.SliceThickness,) = _decimals(grid.spacing[1::-1]), _decimals(grid.spacing[2:])
    image.ImageOrientationPatient = _decimals(grid.axes.T[:2].ravel())
    image.SamplesPerPixel, image.PhotometricInterpretation = 1, "MONOCHROME2"
    image.BitsAllocated, image.BitsStored, image.HighBit, image.PixelRepresentation = 16, 16, 15, 1
    image.RescaleIntercept, image.RescaleSlope, image.RescaleType = 0, 1, "HU"
    image.WindowCenter, image.WindowWidth = 40, 400
    return image


def _decimals(values: Iterable[float]) -> list[str]:
    """Within DICOM's 16 characters."""
    return [f"{value:.9g}" for value in values]
