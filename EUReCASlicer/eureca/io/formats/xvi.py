"""Elekta XVI 5: HIS frames and _Frames.xml. File names hold a UID, so frames are named by their number."""

import re
import struct
from pathlib import Path

import numpy as np

from eureca.errors import Refusal
from eureca.geometry import ConeBeam
from eureca.io.formats import xml
from eureca.io.formats.export import Counts, Export, Hints, Linac, one_folder, one_size, readable, uncrowded
from eureca.io.inputs import Inputs, head, reading, small_file

_PANEL_MM, _SAD, _SDD = 409.6, 1000.0, 1536.0
_UNUSABLE_BORDER = 4 / 512
_LINAC = Linac(aluminium_mm=7.0, has_grid=False)


class His:
    def __init__(self, path: Path) -> None:
        self.path, self.name = path, f"Frame {_number(path)} (.his)"
        with reading(self.name):
            extra, left, top, right, bottom, count, kind = struct.unpack_from("<6H10xH", head(path, 68), 10)
            self.rows, self.columns, self._start = bottom - top + 1, right - left + 1, 68 + extra
            if (count, kind) != (1, 4) or min(self.rows, self.columns) < 2:
                raise ValueError("not one 16-bit frame")
            if path.stat().st_size < self._start + 2 * self.rows * self.columns:
                raise ValueError("cut short")

    def counts(self) -> np.ndarray:
        with reading(self.name):
            stored = np.fromfile(self.path, "<u2", self.rows * self.columns, offset=self._start)
            return np.subtract(65536, stored, dtype=np.float32).reshape(self.rows, self.columns)


def read(inputs: Inputs, hints: Hints) -> Export | None:
    files = [file for file in inputs.of_kind("his") if _number(file) is not None]
    if not files:
        return None
    one_folder(files, "HIS frames")
    lists = [file for file in inputs.of_kind("xml") if xml.has_root(file, "ProjectionSet")]
    if len(lists) != 1:
        raise Refusal(
            "The HIS frames need their one _Frames.xml beside them. Copy it from the export. "
            "For XVI before version 5, make an RTK set from FRAME.DBF with rtkelektasynergygeometry."
        )
    root, notes = xml.parse(lists[0]), ["The distances, 1000 and 1536 mm, are XVI's nominal ones."]
    warnings: list[str] = []
    by_number: dict[float | None, Path] = {_number(file): file for file in files}
    entries, missing = {}, []
    for entry in (xml.Values(element, "_Frames.xml") for element in root.iter("Frame")):
        number = entry.number("Seq")
        if entry.text("Exposed").lower() == "false" or entry.text("Inactive").lower() == "true":
            notes.append(f"Frame {number:g} is unexposed or inactive, and was left out.")
        elif number in by_number:
            entries[by_number[number]] = entry
        else:
            missing.append(f"{number:g}")
    if not entries:
        raise Refusal("_Frames.xml lists no exposed frames that are here. Export the scan again.")
    if missing:
        some = ", ".join(missing[:5]) + ", …" * (len(missing) > 5)
        warnings.append(
            f"{len(missing)} frame(s) are missing or empty: {some}. Copy or export the scan again."
        )
    frames = list(readable(list(entries), His, warnings).values())

    def column(*names: str) -> np.ndarray:
        """Anonymisers have been seen to damage the tags, so those spellings count too."""
        return np.array([entries[frame.path].number(*names) for frame in frames])

    angle_tags = ("GantryAngle", "Angle", "antryAngle", "Gantryngle")
    frames = [frames[n] for n in uncrowded(column(*angle_tags), notes)]
    rows, columns = one_size(
        [(frame.rows, frame.columns) for frame in frames], [frame.name for frame in frames]
    )
    geometry = ConeBeam(
        column(*angle_tags) + 90,
        sad=_SAD,
        sdd=_SDD,
        columns=columns,
        rows=rows,
        pixel=(_PANEL_MM / columns, _PANEL_MM / rows),
        shift_u=-column("UCentre", "Uentre"),
        shift_v=column("VCentre", "Ventre"),
    )
    border, mask = max(round(_UNUSABLE_BORDER * columns), 1), np.zeros((rows, columns), bool)
    mask[border:-border, border:-border] = True
    kv = xml.Values(root.find("Image"), "_Frames.xml").number("kV", default=0) or None
    counts = Counts(kv=kv, linac=_LINAC, mode=_field_size(geometry))
    if isinstance(hints.air, Path):
        image = His(hints.air).counts()
        counts.air = lambda view: image
        notes.append("Air: the given frame.")
    elif hints.air is None and (level := _air_level(inputs)):
        counts.air = lambda view: level
        notes.append(f"Air: {level:.0f} counts, from the flood image's norm in the INI files.")
    return Export(
        "Elekta XVI",
        "not confirmed on a real scan",
        geometry,
        lambda view: frames[view].counts(),
        [frame.path for frame in frames],
        counts,
        mask,
        notes=notes,
        warnings=warnings,
    )


def _number(file: Path) -> int | None:
    match = re.match(r"\d{1,9}(?!\d)", file.name)
    return int(match[0]) if match else None


def _air_level(inputs: Inputs) -> float | None:
    """The flood image's counts, scaled to the scan's mA·ms."""
    text = "\n".join(small_file(file).decode("latin-1") for file in inputs.called(r".*\.ini(\.xvi)?"))
    settings = {
        key.lower(): value for key, value in re.findall(r"^(\w+)[ \t]*=[ \t]*(\S+)", text, re.MULTILINE)
    }
    flood = "floodimage" + ("open" if settings.get("kvfilter", "").upper() == "F0" else "filter")
    names = (f"{flood}norm", "tubema", "tubekvlength", f"{flood}ma", f"{flood}ms")
    if not all(name in settings for name in names):
        return None
    with reading("XVI's reconstruction INI file"):
        norm, ma, ms, flood_ma, flood_ms = (float(settings[name].replace(",", ".")) for name in names)
        return norm * ma * ms / (flood_ma * flood_ms)


def _field_size(geometry: ConeBeam) -> str:
    return ("small", "medium", "large")[np.searchsorted([50, 150], abs(geometry.shift_u.mean()))] + " field"
