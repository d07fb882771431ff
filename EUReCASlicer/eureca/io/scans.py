"""Opening a scan: recognising its format, correcting it, and settling how the patient lay."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from eureca.errors import NotProjections, Refusal, require_range
from eureca.frames import Frames
from eureca.geometry import POSITIONS, PatientFrame
from eureca.geometry.machines import check_degrees, check_units
from eureca.io.corrections.options import Corrections
from eureca.io.formats import itools, obi, paper_arrays, rtk_set, stack, truebeam, xml, xvi
from eureca.io.formats.export import AxesNeeded, Export, Hints
from eureca.io.formats.rtk_geometry import AXES, ROOT
from eureca.io.images import VOLUME_NAME
from eureca.io.inputs import Inputs, kind_of
from eureca.io.volumes import load_volume
from eureca.scan import Scan
from eureca.units import MU_WATER
from eureca.volume import Volume, frame_in, placement_warnings


def _read_rt_images(inputs: Inputs, hints: Hints) -> Export | None:
    """Other scans are spared the import of pydicom, which takes longer than opening them."""
    if not inputs.of_kind("dicom"):
        return None
    from eureca.io.formats import rt_image

    return rt_image.read(inputs, hints)


# In order of preference where a folder holds several, with the kinds of file that each one reads.
_READERS = [
    (itools.read, ("hdf5",)),
    (truebeam.read, ("xim",)),
    (obi.read, ("hnd",)),
    (xvi.read, ("his",)),
    (paper_arrays.read, ("npy", "mat")),
    (_read_rt_images, ("dicom",)),
    (rtk_set.read, ()),
    (stack.read, ("picture", "mat")),
]

_log = logging.getLogger("eureca")


class OrientationNeeded(Refusal):
    """The files do not say how the patient lay. `missing` names the arguments to give: axes, position."""

    def __init__(self, missing: tuple[str, ...]) -> None:
        remedies = {
            "axes": f"the axes (--axes {'|'.join(AXES)})",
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
    geometry: str | Path | None = None,
    panel_offset: float = 0.0,
    corrections: Corrections | None = None,
) -> Scan:
    """Open a scan from a folder, a zip, or one of its files. Frames are decoded only when they are used.

    Args:
        axes: how the files' angles lie in the room, where they do not say: iec, varian or elekta.
        position: DICOM patient position, such as HFS. It overrides the one in the files.
        reference: the vendor's volume. Results are placed on it, and it supplies a missing position.
            By default, a CT series inside the export.
        mu_water: the attenuation in 1/mm that is 0 HU. It overrides the files and the beam model.
        geometry: a geometry.toml for plain images, if it does not lie beside them.
        panel_offset: mm to add to the panel's sideways shift, as `panel_offset` estimates it.
        corrections: for raw counts.
    """
    path, options = Path(path).expanduser(), corrections or Corrections()
    if axes is not None and (axes := axes.lower()) not in AXES:
        raise Refusal(f"{axes!r} is not a set of axes. Use one of {', '.join(AXES)}.")
    require_range("The panel offset", panel_offset, -100, 100, "mm")
    volume = None if reference is None else load_volume(reference)
    inputs = Inputs(path)
    try:
        export = _recognise(
            inputs, Hints(axes, Path(geometry).expanduser() if geometry else None, options.air)
        )
    except AxesNeeded:
        has_position = position or (volume and volume.position) or inputs.of_kind("dicom")
        raise OrientationNeeded(("axes",) if has_position else ("axes", "position")) from None
    check_units(export.geometry)
    check_degrees(export.geometry.angles)
    if panel_offset:
        export.geometry = export.geometry.replace(shift_u=export.geometry.shift_u + panel_offset)
        export.notes.append(f"The panel was shifted sideways by a further {panel_offset:+.2f} mm.")
    inside = _vendor_series(inputs, export)
    placed_on = volume or inside
    patient = _patient(export, position, placed_on)
    decode, history = _corrected(export, options)
    for warning in export.warnings:
        _log.warning(warning)
    history |= {
        name: [*history.get(name, ()), *texts]
        for name, texts in (("notes", export.notes), ("warnings", export.warnings))
        if texts
    }
    used = {path} if inputs.is_zip else {*export.files, *export.other_files}
    used |= {options.air} if isinstance(options.air, Path) else set()
    return Scan(
        Frames(_guarded(decode, export, inputs), np.arange(len(export.geometry)), export.geometry.shape[1:]),
        export.geometry,
        patient,
        export.mask,
        mu_water if mu_water is not None else export.mu_water or MU_WATER,
        history,
        sources=(*(file.absolute() for file in used), *(volume.sources if volume else ())),
        reference=placed_on.sources[0] if placed_on and placed_on.sources else None,
    )


def _recognise(inputs: Inputs, hints: Hints) -> Export:
    named_kind = inputs.named and kind_of(inputs.named)
    readers = [stack.read] if hints.geometry else [read for read, kinds in _READERS if named_kind in kinds]
    if not readers:
        is_volume = inputs.named in inputs.called(VOLUME_NAME)
        readers = [] if is_volume else [read for read, _ in _READERS]
        # An RTK set at the top is the scan. One further down was probably made from the scan.
        if is_volume or any(
            file.parent == inputs.root and xml.has_root(file, ROOT) for file in inputs.of_kind("xml")
        ):
            readers.insert(0, rtk_set.read)
        elif inputs.called(stack.GEOMETRY_NAME):
            readers.remove(rtk_set.read)
    for read in readers:
        if export := read(inputs, hints):
            return export
    volumes = [*inputs.called(VOLUME_NAME), *inputs.of_kind("dicom")]
    if volumes and inputs.named in (None, *volumes):
        raise NotProjections(
            f"{inputs.path.name} is a reconstructed volume, or projections without their geometry. "
            "Give a volume as the reference, or make projections from it with `eureca simulate`. "
            "An RTK stack needs its geometry.xml."
        )
    raise Refusal(
        "No projections were recognised there. Give the folder or zip of a scanner's export: "
        "docs/formats.md lists the formats."
    )


def _vendor_series(inputs: Inputs, export: Export) -> Volume | None:
    """The place of a CT series inside the export, without its voxels."""
    if export.patient or inputs.named or not set(inputs.of_kind("dicom")) - set(export.files):
        return None
    from eureca.io.dicom import read_series

    try:
        series = read_series(inputs, voxels=False)
    except Refusal:
        export.notes.append(
            "The export's DICOM files are not one whole series of this scan, so they are no reference."
        )
        return None
    export.notes.append("The export holds the vendor's CT series.")
    return series


def _patient(export: Export, position: str | None, reference: Volume | None) -> PatientFrame:
    recorded = export.patient.position if export.patient else export.position
    recorded = recorded.strip().upper() if recorded else None
    position = position or recorded or (reference.position if reference else None)
    if position is None:
        raise OrientationNeeded(("position",))
    patient = replace(export.patient, position=position) if export.patient else PatientFrame(position)
    if recorded not in (None, patient.position):
        export.warnings.append(f"The scan is taken as {patient.position}, but its files record {recorded}.")
    if reference is None:
        return patient
    export.warnings += placement_warnings(reference, patient)
    return frame_in(reference, patient)


def _corrected(export: Export, options: Corrections) -> tuple[Callable[[int], np.ndarray], dict]:
    """The decoder of line integrals, and the scan's history. Updates the export's mask and water."""
    history = {"format": export.format, "orientation": export.confirmed, **export.history}
    if export.counts is None:
        if options != Corrections():
            raise Refusal(
                f"These {export.format} projections are line integrals already. "
                "Corrections and calibrations are for raw counts."
            )
        return export.frame, history
    from eureca.io.corrections.chain import Chain

    chain = Chain(export, export.counts, options)
    export.mask, export.mu_water = chain.mask, chain.mu_water
    return chain, history | {"mode": chain.mode, "corrections": chain.applied}


def _guarded(
    decode: Callable[[int], np.ndarray], export: Export, inputs: Inputs
) -> Callable[[int], np.ndarray]:
    """Refuses a frame that is wrong, or whose file has changed. It keeps an unpacked zip alive."""

    def stamp(file: Path) -> tuple[int, int] | None:
        return (file.stat().st_size, file.stat().st_mtime_ns) if file.exists() else None

    stamps = {file: stamp(file) for file in set(export.files)}
    shape, mask = export.geometry.shape, export.mask

    def guarded(view: int) -> np.ndarray:
        name = f"The view at {export.geometry.angles[view] % 360:.1f}°"
        if stamp(export.files[view]) != stamps[export.files[view]]:
            raise Refusal(
                f"The files of the scan{' in the zip' * inputs.is_zip} have changed or moved since it was "
                "opened. Open it again."
            )
        if (image := np.asarray(decode(view), dtype=np.float32)).shape != shape[1:]:
            raise Refusal(
                f"{name} differs in size from the first. Move files of other scans out of the folder."
            )
        if not np.isfinite(image).all():
            image = image if mask is None else np.where(np.broadcast_to(mask, shape)[view], image, 0)
            if not np.isfinite(image).all():
                raise Refusal(f"{name} holds NaN or infinity. Repair those pixels, or leave the view out.")
        return image

    return guarded
