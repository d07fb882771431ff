"""Varian OBI: HND frames and ProjectionInfo.xml."""

import math
import struct
from pathlib import Path

import numpy as np

from eureca.errors import Refusal
from eureca.geometry import POSITIONS, ConeBeam
from eureca.geometry.cone import MAX_PANEL_PIXELS
from eureca.io.formats import xml
from eureca.io.formats.export import (
    Counts,
    Export,
    Hints,
    Linac,
    blade_mask,
    frame_name,
    one_folder,
    one_size,
    readable,
    uncrowded,
)
from eureca.io.formats.stack_files import AIR
from eureca.io.formats.varian_pixels import data_length, decompress
from eureca.io.inputs import Inputs, reading

_HEADER, _NOT_SET = 1024, 99999999
_LINAC = Linac(aluminium_mm=6.0, has_grid=True)


class Hnd:
    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(frame_name(path)), path.open("rb") as file:
            header = file.read(_HEADER)
            self.columns, self.rows = struct.unpack_from("<2I", header, 120)
            if not (2 <= self.columns <= MAX_PANEL_PIXELS and 2 <= self.rows <= MAX_PANEL_PIXELS):
                raise ValueError("impossible size")
            table = file.read((self.rows - 1) * self.columns // 4)
            self._table_length, self._data_length = len(table), data_length(table, self.rows, self.columns)
            if path.stat().st_size < _HEADER + len(table) + self._data_length:
                raise ValueError("cut short")

            def numbers(offset: int, count: int) -> list[float]:
                return [
                    value if abs(value) < _NOT_SET else math.nan
                    for value in struct.unpack_from(f"<{count}d", header, offset)
                ]

            self.blades, self.pixel, (self.kv,) = numbers(248, 4), numbers(352, 2), numbers(400, 1)
            self.source_angle, self.chamber = numbers(432, 2)
            if math.isnan(self.source_angle):
                raise ValueError("no angle")

    def pixels(self) -> np.ndarray:
        with reading(frame_name(self.path)), self.path.open("rb") as file:
            file.seek(_HEADER)
            return decompress(
                file.read(self._table_length), file.read(self._data_length), self.rows, self.columns
            )


def read(inputs: Inputs, hints: Hints) -> Export | None:
    airs = (
        [hints.air]
        if isinstance(hints.air, Path)
        else [file for file in inputs.of_kind("hnd") if AIR.match(file.name)]
    )
    files = [
        file for file in inputs.of_kind("hnd") if not (AIR.match(file.name) or any(map(file.samefile, airs)))
    ]
    if not files:
        return None
    one_folder(files, "HND frames")
    above = [] if inputs.is_zip else files[0].resolve().parent.parent.glob("*.[xX][mM][lL]")
    nearby = [*inputs.of_kind("xml"), *above]
    info_file = next((file for file in nearby if xml.has_root(file, "DataSetSessionInfo")), None)
    if info_file is None:
        raise Refusal(
            "ProjectionInfo.xml is missing. Copy it from the export, beside the folder of HND frames."
        )
    info = xml.Values(xml.parse(info_file), "ProjectionInfo.xml")
    notes: list[str] = []
    warnings: list[str] = []
    frames = list(readable(files, Hnd, warnings).values())
    frames = [frames[n] for n in uncrowded(np.array([frame.source_angle for frame in frames]), notes)]
    rows, columns = one_size(
        [(frame.rows, frame.columns) for frame in frames], [frame_name(frame.path) for frame in frames]
    )
    half_fan = info.text("FanType").lower() == "halffan"
    geometry = ConeBeam(
        [frame.source_angle for frame in frames],
        sad=info.number("CalibratedSAD"),
        sdd=info.number("CalibratedSID"),
        columns=columns,
        rows=rows,
        pixel=(frames[0].pixel[0], frames[0].pixel[1]),
        # A full fan records the half fan's lateral position too.
        shift_u=info.number("CalibratedDetectorOffsetX") + (info.number("DetectorPosLat") if half_fan else 0),
        shift_v=-info.number("CalibratedDetectorOffsetY"),
    )
    chambers, position = np.array([frame.chamber for frame in frames]), info.text("PatientPosition").upper()
    output = chambers if (chambers > 0).all() else None
    counts = Counts(
        output=output,
        kv=frames[0].kv if frames[0].kv > 0 else None,
        linac=_LINAC,
        mode=f"{'half' if half_fan else 'full'} fan",
    )
    if len(airs) == 1 and isinstance(hints.air, Path | None):
        air = Hnd(airs[0])
        image = air.pixels().astype(np.float32)
        scales = output / air.chamber if output is not None and air.chamber > 0 else np.ones(len(frames))
        counts.air, counts.output = lambda view: image * np.float32(scales[view]), None
        notes.append(f"Air: the {'given frame' if hints.air else 'air frame in the export'}.")
    # Which side each blade is on has not been seen for a half fan, so only the rows are masked there.
    blades = [math.nan, math.nan, *frames[0].blades[2:]] if half_fan else frames[0].blades
    return Export(
        "Varian HND",
        "rows and columns confirmed on a real frame; angles and the half fan not confirmed on a real scan",
        geometry,
        lambda view: frames[view].pixels(),
        [frame.path for frame in frames],
        counts,
        blade_mask(geometry, blades),
        position if position in POSITIONS else None,
        notes=notes,
        warnings=warnings,
    )
