"""Varian TrueBeam, Halcyon and Ethos: XIM frames, Scan.xml and air calibrations."""

import math
from itertools import groupby
from pathlib import Path

import numpy as np

from eureca.errors import Refusal
from eureca.geometry import POSITIONS, ConeBeam, covered_arc
from eureca.io.formats import xml
from eureca.io.formats.export import (
    Counts,
    Export,
    Hints,
    Linac,
    blade_mask,
    frame_name,
    one_size,
    readable,
    uncrowded,
)
from eureca.io.formats.truebeam_air import air_frames, is_calibration
from eureca.io.formats.xim import Xim
from eureca.io.inputs import Inputs, list_files

_LINAC = Linac(aluminium_mm=11.0, has_grid=True)


def read(inputs: Inputs, hints: Hints) -> Export | None:
    files = [file for file in inputs.of_kind("xim") if not is_calibration(file, inputs.root)]
    if not files:
        if inputs.named in inputs.of_kind("xim"):
            raise Refusal(f"{inputs.path.name} is a calibration frame, not a scan. Name the export's folder.")
        return None
    notes: list[str] = []
    warnings: list[str] = []
    frames = _exposed(list(readable(files, Xim, warnings).values()), notes)
    frames = [frames[n] for n in uncrowded(np.array([frame.source_angle for frame in frames]), notes)]
    export_files = _whole_export(inputs, frames[0].path)
    settings_file = next((file for file in export_files if file.name.lower() == "scan.xml"), None)
    settings = xml.Values(xml.parse(settings_file) if settings_file else None, "Scan.xml")
    geometry = _geometry(frames, settings)
    if np.abs(geometry.shift_v).max() > 2:
        warnings.append(
            "The panel is shifted along the couch, and the sign of that shift is unconfirmed. "
            "Check against the reference."
        )
    kv = frames[0].number("KVKiloVolts", settings.number("Voltage", default=0)) or None
    air = air_frames(frames, export_files, settings.text("Bowtie"), hints.air, notes)
    position = settings.text("PatientPosition").upper()
    fan = "half" if geometry.is_half_fan else "full"
    return Export(
        "Varian XIM",
        "columns and panel shift confirmed on a real frame; angles and rows not confirmed on a real scan",
        geometry,
        lambda view: frames[view].pixels(),
        [frame.path for frame in frames],
        Counts(air, kv=kv, linac=_LINAC, mode=f"{fan} fan"),
        blade_mask(geometry, [_blade(name, frames, settings) for name in ("X1", "X2", "Y1", "Y2")]),
        position if position in POSITIONS else None,
        notes=notes,
        warnings=warnings,
    )


def _blade(name: str, frames: list[Xim], settings: xml.Values) -> float:
    """Its signed edge in mm. The frames give openings in cm, and the narrowest counts."""
    opening = 10 * np.min([frame.number(f"KVCollimator{name}") for frame in frames])
    if math.isnan(opening):
        return settings.number(f"Blade{name}", default=math.nan)
    return float(-opening if name.endswith("1") else opening)


def _exposed(frames: list[Xim], notes: list[str]) -> list[Xim]:
    for frame in frames:
        if frame.text("ImageSourceId").upper().startswith("MV"):
            raise Refusal(
                f"{frame_name(frame.path)} is an MV portal image. "
                "Export the kV cone-beam scan, with no MV images."
            )
    usual_output = np.median([frame.number("KVNormChamber", 0) for frame in frames])
    kept = []
    for frame in frames:
        dark = (
            frame.number("KVBeamOn", 1) == 0
            or frame.number("KVNormChamber", usual_output) < 0.2 * usual_output
        )
        if frame.is_empty or dark or math.isnan(frame.source_angle):
            notes.append(f"{frame_name(frame.path)} is empty, unexposed or has no angle, and was left out.")
        else:
            kept.append(frame)
    if not kept:
        raise Refusal(
            f"{frame_name(frames[0].path)} and the other frames are empty or unexposed. "
            "Export the scan again."
        )
    # An interrupted scan goes on in a new folder. Repeated scans cover the same angles twice.
    parts = [
        [frame.source_angle for frame in part] for _, part in groupby(kept, lambda frame: frame.path.parent)
    ]
    if (
        len(parts) > 1
        and sum(covered_arc(part).span for part in parts) > covered_arc(np.concatenate(parts)).span + 20
    ):
        raise Refusal(
            f"There are {len(parts)} acquisitions of the same angles. "
            "Name the folder of one, under Acquisitions."
        )
    return kept


def _whole_export(inputs: Inputs, frame: Path) -> list[Path]:
    """All files of the export, also when only its frames' folder or one frame was named."""
    acquisitions = frame.resolve().parent.parent
    if acquisitions.name.lower() == "acquisitions" and not acquisitions.parent.is_relative_to(
        inputs.root.resolve()
    ):
        return list_files(acquisitions.parent)
    return inputs.files


def _geometry(frames: list[Xim], settings: xml.Values) -> ConeBeam:
    """From each frame's own properties, which are in cm, or else from Scan.xml, which is in mm."""

    def millimetres(name: str, setting: str, default: float | None = None) -> np.ndarray:
        values = 10 * np.array([frame.number(name) for frame in frames])
        return (
            values
            if np.isfinite(values).all()
            else np.full(len(frames), settings.number(setting, default=default))
        )

    rows, columns = one_size(
        [(frame.rows, frame.columns) for frame in frames], [frame_name(frame.path) for frame in frames]
    )
    sad = millimetres("KVSourceVrt", "SAD")
    sdd = sad - 10 * np.array([frame.number("KVDetectorVrt") for frame in frames])
    return ConeBeam(
        [frame.source_angle for frame in frames],
        sad=sad,
        sdd=sdd if np.isfinite(sdd).all() else settings.number("SID"),
        columns=columns,
        rows=rows,
        pixel=(millimetres("PixelWidth", "ImagerResX")[0], millimetres("PixelHeight", "ImagerResY")[0]),
        shift_u=millimetres("KVDetectorLat", "ImagerLat"),
        shift_v=millimetres("KVDetectorLng", "ImagerLng", 0),
    )
