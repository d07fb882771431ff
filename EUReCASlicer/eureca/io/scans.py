"""Opening a scan: finding its files by their content, and settling how the patient lay."""

from dataclasses import replace
from pathlib import Path

from eureca.errors import NotProjections, Refusal
from eureca.geometry import POSITIONS, PatientFrame
from eureca.geometry.machines import check_degrees, check_units
from eureca.io import native, rtk
from eureca.io.inputs import files_in, head, is_zip
from eureca.io.volumes import load_volume
from eureca.scan import Scan
from eureca.units import MU_WATER
from eureca.volume import Volume, frame_in

_STACK_SUFFIXES = (".mha", ".mhd", ".nrrd", ".nii", ".nii.gz")


class OrientationNeeded(Refusal):
    """The files do not say how the patient lay. `missing` names the arguments to give: axes, position."""

    def __init__(self, missing: tuple[str, ...]) -> None:
        remedies = {
            "axes": f"the axes (--axes {'|'.join(rtk.AXES)})",
            "position": f"the patient position (--position {'|'.join(POSITIONS)})",
        }
        super().__init__(
            "The files do not record how the patient lay, and a guess could mirror the patient. "
            f"Give {' and '.join(remedies[name] for name in missing)}."
        )
        self.missing = missing

    def __reduce__(self) -> tuple[type, tuple[tuple[str, ...]]]:
        return type(self), (self.missing,)


def load(
    path: str | Path,
    *,
    axes: str | None = None,
    position: str | None = None,
    reference: str | Path | Volume | None = None,
    mu_water: float | None = None,
) -> Scan:
    """Open a scan from a folder, a zip, or one of its files.

    Args:
        axes: how a plain RTK set lies in the room: iec, varian or elekta.
        position: DICOM patient position, such as HFS. It overrides the one in the files.
        reference: the vendor's volume. Results are placed on it, and it supplies a missing position.
        mu_water: the attenuation in 1/mm that is 0 HU. It overrides the one in the files.
    """
    path = Path(path).expanduser()
    if axes is not None and (axes := axes.lower()) not in rtk.AXES:
        raise Refusal(f"{axes!r} is not a set of axes. Use one of {', '.join(rtk.AXES)}.")
    volume = None if reference is None else load_volume(reference)
    zipped = path.is_file() and is_zip(path)
    with files_in(path) as files:
        geometry_file, stack_file = _find_set(path, files, named=path.is_file() and not zipped)
        record_file = next(
            (file for file in geometry_file.parent.iterdir() if file.name.lower() == native.RECORD), None
        )
        record = native.read_record(record_file) if record_file else None
        if record and axes not in (None, "iec"):
            raise Refusal(f"This scan records that its axes are iec, not {axes}. Leave the axes out.")
        axes = "iec" if record else axes
        position = position or (record.patient.position if record else volume.position if volume else None)
        if axes is None or position is None:
            raise OrientationNeeded(
                tuple(name for name, value in (("axes", axes), ("position", position)) if value is None)
            )
        patient = replace(record.patient, position=position) if record else PatientFrame(position)
        projections, geometry, jaws = rtk.read_set(geometry_file, stack_file, axes)
    check_units(geometry)
    check_degrees(geometry.angles - rtk.AXES[axes][1])
    used = [path] if zipped else [geometry_file, stack_file, *filter(None, [record_file])]
    return Scan(
        projections,
        geometry,
        patient if volume is None else frame_in(volume, patient),
        mask=record.mask(geometry.shape) if record else jaws,
        mu_water=mu_water if mu_water is not None else record.mu_water if record else MU_WATER,
        history=record.history if record else {"format": "RTK", "axes": axes},
        sources=(*(file.resolve() for file in used), *(volume.sources if volume else ())),
    )


def _find_set(path: Path, files: list[Path], named: bool) -> tuple[Path, Path]:
    """The geometry and the stack. If one file is `named`, the other is looked for beside it."""
    if named:
        files = sorted(
            file for file in path.parent.iterdir() if file.is_file() and not file.name.startswith(".")
        )
    geometries = [file for file in files if file.suffix.lower() == ".xml" and rtk.is_geometry(file)]
    geometries = [path] if path in geometries else geometries
    if not geometries:
        raise _not_a_scan(path, [path] if named else files)
    if len(geometries) > 1:
        raise Refusal(f"{path} holds {len(geometries)} RTK geometries. Name the geometry file of one scan.")
    stacks = [
        file
        for file in files
        if file.parent == geometries[0].parent and file.name.lower().endswith(_STACK_SUFFIXES)
    ]
    likely = [file for file in stacks if file.name.lower() == native.STACK] or [
        file for file in stacks if "proj" in file.name.lower()
    ]
    if path in stacks:
        if likely and path not in likely:
            raise _not_a_scan(path, [path])
        likely = [path]
    stacks = likely or stacks
    if len(stacks) != 1:
        remedy = "Name the file of projections." if stacks else f"Put {native.STACK} beside it."
        raise Refusal(f"There are {len(stacks) or 'no'} image stacks beside {geometries[0].name}. {remedy}")
    return geometries[0], stacks[0]


def _not_a_scan(path: Path, files: list[Path]) -> Refusal:
    if any(
        file.name.lower().endswith(_STACK_SUFFIXES) or head(file, 132)[128:] == b"DICM" for file in files[:50]
    ):
        return NotProjections(
            f"{path.name} holds images but no projection geometry. "
            "If it is a reconstructed CT, make projections "
            "from it with `eureca simulate`, or give it as the reference. "
            "Projections need an RTK geometry.xml."
        )
    return Refusal(
        f"{path} holds no scan. Give a folder or zip with an RTK geometry.xml and projections.mha."
    )
