"""3-D image files through SimpleITK, with its failures turned into refusals."""

import math
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from eureca.errors import Refusal
from eureca.io import nifti
from eureca.io.inputs import head

VOLUME_NAME = r".*\.(mha|mhd|nrrd|nii|nii\.gz)"
_PLAIN_FLOATS = {b"ElementType = MET_FLOAT", b"BinaryData = True", b"BinaryDataByteOrderMSB = False"}
_NOT_PLAIN = (b"CompressedData = T", b"ElementByteOrderMSB = T", b"HeaderSize")


def open_image(path: Path, max_values: int, flat_too: bool = False) -> sitk.ImageFileReader:
    """A reader that has read the header alone, of a 3-D image with one value per voxel."""
    if nifti.is_nifti(path):
        nifti.require_whole(path)
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.SetOutputPixelType(sitk.sitkFloat32)
    try:
        reader.ReadImageInformation()
    except RuntimeError:
        raise Refusal(
            f"{path.name} is damaged, or is not a NIfTI, NRRD or MHA file. Export it again."
        ) from None
    size = "×".join(map(str, reader.GetSize()))
    if reader.GetDimension() not in (3, 3 - flat_too) or reader.GetNumberOfComponents() != 1:
        raise Refusal(
            f"{path.name} is {size} with {reader.GetNumberOfComponents()} channel(s). "
            "Give a 3-D image with one."
        )
    if math.prod(reader.GetSize()) > max_values:
        raise Refusal(
            f"{path.name} is {size}, past the limit of {max_values:,} values. Bin or crop it first."
        )
    if path.suffix.lower() == ".mha":
        _require_whole_metaimage(
            path,
            math.prod(reader.GetSize()) * sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent(),
        )
    return reader


def _require_whole_metaimage(path: Path, data_bytes: int) -> None:
    """Checked here because MetaIO prints its own complaints."""
    header, found, _ = head(path, 1 << 18).partition(b"ElementDataFile = LOCAL")
    if (
        found
        and b"CompressedData = True" not in header
        and path.stat().st_size <= len(header + found) + data_bytes
    ):
        raise Refusal(f"{path.name} is cut short. Copy or export it again.")


def start_of_floats(path: Path, count: int) -> int | None:
    """Where the values begin, if this is a MetaImage that ends in `count` plain little-endian float32."""
    header, found, _ = head(path, 1 << 18).partition(b"ElementDataFile = LOCAL\n")
    lines, start = set(header.splitlines()), len(header + found)
    is_plain = lines >= _PLAIN_FLOATS and not any(line.startswith(_NOT_PLAIN) for line in lines)
    return start if found and is_plain and path.stat().st_size == start + 4 * count else None


def read_values(reader: sitk.ImageFileReader) -> np.ndarray:
    """float32, indexed [k, j, i]."""
    try:
        return np.asarray(_Pixels(reader.Execute()))
    except RuntimeError:
        raise Refusal(
            f"{Path(reader.GetFileName()).name} is cut short or damaged. Copy or export it again."
        ) from None


def write_image(image: sitk.Image, path: Path, compress: bool = False) -> None:
    try:
        sitk.WriteImage(image, str(path), compress, 1)
    except RuntimeError:
        raise Refusal(f"Writing {path.name} failed. Check that the disk has room.") from None


class _Pixels:
    """Lends an image's buffer to NumPy, and keeps the image alive meanwhile. This saves a copy."""

    def __init__(self, image: sitk.Image) -> None:
        self._image = image
        self.__array_interface__ = sitk.GetArrayViewFromImage(image).__array_interface__
