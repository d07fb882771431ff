"""An RTK geometry with a stack of projections: plain, or our native form with its scan.json."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np

from eureca.errors import Refusal
from eureca.geometry.cone import MAX_STACK_VALUES
from eureca.io import native
from eureca.io.formats import rtk_geometry, xml
from eureca.io.formats.export import AxesNeeded, Counts, Export, Hints, looks_like_counts
from eureca.io.images import VOLUME_NAME, open_image, read_values, start_of_floats
from eureca.io.inputs import Inputs, head


def read(inputs: Inputs, hints: Hints) -> Export | None:
    geometries = [file for file in inputs.of_kind("xml") if xml.has_root(file, rtk_geometry.ROOT)]
    geometries = [inputs.named] if inputs.named in geometries else geometries
    if len(geometries) > 1:
        raise Refusal(f"There are {len(geometries)} RTK geometries. Name the geometry file of one scan.")
    stack_file = _find_stack(inputs, geometries[0]) if geometries else None
    if stack_file is None:
        return None
    record_file = next(
        (file for file in inputs.called(native.RECORD) if file.parent == stack_file.parent), None
    )
    record = native.read_record(record_file) if record_file else None
    if record and hints.axes not in (None, "iec"):
        raise Refusal(f"This scan records that its axes are iec, not {hints.axes}. Leave the axes out.")
    axes = "iec" if record else hints.axes
    if axes is None:
        raise AxesNeeded

    reader = open_image(stack_file, MAX_STACK_VALUES)
    size, pixel, views = (
        np.array(reader.GetSize()[:2]),
        np.array(reader.GetSpacing()[:2]),
        reader.GetSize()[2],
    )
    direction = np.reshape(reader.GetDirection(), (3, 3))[:2, :2]
    senses = np.rint(np.diag(direction)).astype(int)
    if not (senses.all() and np.allclose(direction, np.diag(senses), atol=1e-6)):
        raise Refusal(
            f"The image axes of {stack_file.name} are turned. Put the turn in the geometry's InPlaneAngle."
        )
    centre = reader.GetOrigin()[:2] + senses * pixel * (size - 1) / 2
    geometry, jaws = rtk_geometry.read_geometry(geometries[0], axes, tuple(size), tuple(pixel), tuple(centre))
    if views != len(geometry):
        raise Refusal(
            f"{geometries[0].name} has {len(geometry)} views but {stack_file.name} has {views} images. "
            "Give the geometry that belongs to these projections."
        )
    stored, flips = (
        _frames(stack_file, geometry.shape),
        np.s_[:: -rtk_geometry.AXES[axes][0] * senses[1], :: senses[0]],
    )
    export = Export(
        "RTK",
        "as the axes say; iec agrees with itk-rtk, and varian and elekta are not confirmed on a real scan",
        geometry,
        lambda view: stored(view)[flips],
        [stack_file] * views,
        mask=jaws,
        history={"axes": axes},
        other_files=[*geometries, *filter(None, [record_file])],
    )
    last = stored(views - 1)  # also shows at once whether the file is whole
    if record:
        export.confirmed, export.history = "recorded in scan.json", record.history
        export.patient, export.mu_water, export.mask = (
            record.patient,
            record.mu_water,
            record.mask(geometry.shape),
        )
    elif hints.air is not None or looks_like_counts(last):
        export.counts = Counts()
        if isinstance(hints.air, Path):
            air = read_values(open_image(hints.air, MAX_STACK_VALUES, flat_too=True))
            image = air.reshape(-1, *air.shape[-2:]).mean(axis=0)[flips]
            export.counts.air = lambda view: image
            export.notes.append("Air: the given frame.")
    return export


def _find_stack(inputs: Inputs, geometry_file: Path) -> Path | None:
    stacks = [file for file in inputs.called(VOLUME_NAME) if file.parent == geometry_file.parent]
    likely = [file for file in stacks if file.name.lower() == native.STACK] or [
        file for file in stacks if "proj" in file.name.lower()
    ]
    if inputs.named in stacks:
        return inputs.named if inputs.named in (likely or stacks) else None
    if len(likely or stacks) > 1:
        raise Refusal(
            f"There are {len(stacks)} image stacks beside {geometry_file.name}. Name the file of projections."
        )
    if not stacks and not any(inputs.of_kind(kind) for kind in ("xim", "hnd", "his")):
        raise Refusal(f"There are no projections beside {geometry_file.name}. Put {native.STACK} there.")
    return next(iter(likely or stacks), None)


def _frames(path: Path, shape: tuple[int, int, int]) -> Callable[[int], np.ndarray]:
    """An uncompressed MetaImage is read a frame at a time. Anything else can only be read whole."""
    if path.suffix.lower() not in (".mha", ".mhd") or b"CompressedData = True" in head(path, 4096):
        return functools.partial(np.ndarray.__getitem__, read_values(open_image(path, MAX_STACK_VALUES)))

    pixels = shape[1] * shape[2]
    if start := start_of_floats(path, shape[0] * pixels):  # several times faster than through ITK
        return lambda view: np.fromfile(path, "<f4", pixels, offset=start + 4 * pixels * view).reshape(
            shape[1:]
        )

    def frame(view: int) -> np.ndarray:
        reader = open_image(path, MAX_STACK_VALUES)
        reader.SetExtractIndex((0, 0, int(view)))
        reader.SetExtractSize((*reader.GetSize()[:2], 1))
        return np.asarray(read_values(reader)[0])

    return frame
