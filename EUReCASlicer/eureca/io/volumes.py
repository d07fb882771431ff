"""Reading and writing volumes. A reconstruction's record travels inside its file."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import SimpleITK as sitk

from eureca.errors import Refusal
from eureca.geometry import FieldOfView, Grid, PatientFrame
from eureca.geometry.grid import MAX_VOXELS
from eureca.io import nifti
from eureca.io.images import open_image, read_values, write_image
from eureca.io.inputs import Inputs, kind_of
from eureca.io.outputs import atomically, check_writable
from eureca.volume import Reconstruction, Volume, to_image

EXTENSIONS = (".nii.gz", ".nii", ".nrrd", ".mha")
RECORD_VERSION = 1
_KEY = "eureca"
_FIELD_LENGTH = 400
"""MetaImage cuts long values short, so the record is spread over numbered fields."""


def load_volume(source: str | Path | Volume) -> Volume:
    """Read NIfTI, NRRD or MHA, or a DICOM CT series from a folder or zip."""
    if isinstance(source, Volume):
        return source
    path = Path(source).expanduser()
    if is_series(path):
        from eureca.io.dicom import read_series

        return read_series(Inputs(path, only="dicom"))
    reader = open_image(path, MAX_VOXELS)
    grid = Grid(reader.GetSize(), reader.GetSpacing(), reader.GetOrigin(), reader.GetDirection())
    if nifti.is_nifti(path):
        text = nifti.read_comment(path).decode("ascii", "replace")
    else:
        text = "".join(
            reader.GetMetaData(key) for key in sorted(reader.GetMetaDataKeys()) if key.startswith(f"{_KEY}_")
        )
    hu, sources = read_values(reader), (path.resolve(),)
    if not text.startswith(f'{{"{_KEY}"'):
        return Volume(hu, grid, sources=sources)
    try:
        record = json.loads(text)
        if record[_KEY] > RECORD_VERSION:
            raise Refusal(f"{path.name} was written by a newer EUReCA. Update EUReCA to open it.")
        patient, field = PatientFrame(**record["patient"]), FieldOfView(**record["field_of_view"])
        return Reconstruction(
            hu, grid, sources=sources, patient=patient, field_of_view=field, provenance=record["provenance"]
        )
    except (json.JSONDecodeError, KeyError, TypeError):
        raise Refusal(f"The EUReCA record in {path.name} is damaged. Reconstruct the volume again.") from None


def is_series(path: Path) -> bool:
    """Whether a path that is given as a volume stands for DICOM."""
    return path.is_dir() or kind_of(path) in ("zip", "dicom")


def check_volume_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    if not path.name.endswith(EXTENSIONS) or path.is_dir():
        raise Refusal(
            f"Cannot write a volume to {path}. Give a file name that ends in {', '.join(EXTENSIONS)}."
        )
    check_writable(path, inputs)


def write_volume(volume: Volume, path: Path) -> None:
    path = path.expanduser()
    check_volume_output(path, volume.sources)
    image = to_image(volume.hu, volume.grid)
    text = _record(volume) if isinstance(volume, Reconstruction) else ""
    with atomically(path) as draft:
        if nifti.is_nifti(path):
            plain = draft.parent.parent / "plain.nii"
            write_image(image, plain)
            nifti.add_comment(plain, text.encode("ascii"), draft)
        else:
            _add_fields(image, text)
            write_image(image, draft)


def _record(result: Reconstruction) -> str:
    record = {
        _KEY: RECORD_VERSION,
        "patient": asdict(result.patient),
        "field_of_view": asdict(result.field_of_view),
        "provenance": dict(result.provenance),
    }
    return json.dumps(record, separators=(",", ":"))


def _add_fields(image: sitk.Image, text: str) -> None:
    text = text.replace(" ", "\\u0020")  # readers strip the ends of a field
    for number, start in enumerate(range(0, len(text), _FIELD_LENGTH)):
        image.SetMetaData(f"{_KEY}_{number:04}", text[start : start + _FIELD_LENGTH])
