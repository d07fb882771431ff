"""RTK's circular geometry XML."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from eureca.errors import Refusal
from eureca.geometry import ConeBeam
from eureca.geometry.machines import check_degrees
from eureca.io.formats import xml

ROOT = "RTKThreeDCircularGeometry"

# RTK does not record how its world lies in the room. For each convention: the sign of RTK's y along
# our z, and what to add to its gantry angle.
AXES = {"iec": (1, 0.0), "varian": (-1, 0.0), "elekta": (-1, 90.0)}

_UNSUPPORTED = ("OutOfPlaneAngle", "SourceOffsetX", "SourceOffsetY", "RadiusCylindricalDetector")
_JAWS = ("CollimationUInf", "CollimationUSup", "CollimationVInf", "CollimationVSup")


def read_geometry(
    path: Path, axes: str, size: tuple[int, ...], pixel: tuple[float, ...], centre: tuple[float, ...] = (0, 0)
) -> tuple[ConeBeam, np.ndarray | None]:
    """The geometry, and the rays that pass RTK's jaws.

    The images are `size` (columns, rows) pixels, with their centre at `centre` in RTK's panel millimetres.
    """
    fields = _Fields(path)
    check_degrees(fields.get("GantryAngle"))
    geometry = _cone_beam(fields, axes, size, pixel, centre)
    # The jaws are distances from the central ray at the isocentre, positive outward.
    left, right, *along = (fields.get(name, "inf") for name in _JAWS)
    low, high = along[:: AXES[axes][0]]
    rows, columns = geometry.between(-left, right, -low, high)
    return geometry, None if rows.all() and columns.all() else rows[:, :, None] & columns[:, None, :]


def write_geometry(geometry: ConeBeam, geometry_file: Path) -> None:
    """In IEC axes, for centred images whose rows rise toward the gantry."""
    offset_x, offset_y = _turned(geometry.shift_u, geometry.shift_v, -geometry.turn)
    fields = {
        "SourceToIsocenterDistance": geometry.sad,
        "SourceToDetectorDistance": geometry.sdd,
        "GantryAngle": geometry.angles % 360,
        "InPlaneAngle": geometry.turn % 360,
        "ProjectionOffsetX": offset_x,
        "ProjectionOffsetY": offset_y,
    }
    root = ElementTree.Element(ROOT, version="3")
    for view, matrix in enumerate(_matrices(geometry, offset_x, offset_y)):
        projection = ElementTree.SubElement(root, "Projection")
        for name, values in fields.items():
            ElementTree.SubElement(projection, name).text = repr(float(values[view]))
        ElementTree.SubElement(projection, "Matrix").text = " ".join(map(repr, matrix.ravel().tolist()))
    ElementTree.indent(root)
    body = ElementTree.tostring(root, encoding="unicode")
    geometry_file.write_text(f'<?xml version="1.0"?>\n<!DOCTYPE RTKGEOMETRY>\n{body}\n', encoding="utf-8")


class _Fields:
    """The per-view values of a geometry file. As in RTK, a value holds until the next of its name."""

    def __init__(self, path: Path) -> None:
        self.name = path.name
        root = xml.parse(path)
        self._views: list[dict[str, str]] = []
        current: dict[str, str] = {}
        for element in root:
            for field in element if element.tag == "Projection" else [element]:
                current[field.tag] = field.text or ""
            if element.tag == "Projection":
                self._views.append(dict(current))
        if not self._views:
            raise Refusal(f"{path.name} lists no projections. Export the geometry again.")

    def __len__(self) -> int:
        return len(self._views)

    def get(self, name: str, default: str = "0") -> np.ndarray:
        try:
            return np.array([float(view.get(name, default)) for view in self._views])
        except ValueError as error:
            raise Refusal(
                f"{name} in {self.name} is not a number ({error}). Write it with a decimal point."
            ) from None


def _cone_beam(
    fields: _Fields, axes: str, size: tuple[int, ...], pixel: tuple[float, ...], centre: tuple[float, ...]
) -> ConeBeam:
    for name in _UNSUPPORTED:
        values = fields.get(name)
        if np.abs(_signed(values) if name.endswith("Angle") else values).max() > 1e-3:
            raise Refusal(
                f"{fields.name} sets {name}. Only a flat panel and a source on a circle are supported."
            )
    (sense, lead), turn = AXES[axes], _signed(fields.get("InPlaneAngle"))
    shift_u, shift_v = _turned(
        fields.get("ProjectionOffsetX") + centre[0], fields.get("ProjectionOffsetY") + centre[1], turn
    )
    return ConeBeam(
        fields.get("GantryAngle") + lead,
        sad=fields.get("SourceToIsocenterDistance"),
        sdd=fields.get("SourceToDetectorDistance"),
        columns=size[0],
        rows=size[1],
        pixel=(pixel[0], pixel[1]),
        shift_u=shift_u,
        shift_v=sense * shift_v,
        turn=sense * turn,
    )


def _matrices(geometry: ConeBeam, offset_x: np.ndarray, offset_y: np.ndarray) -> np.ndarray:
    """[view, 3, 4], from RTK's world to panel mm. RTK checks them against the other fields."""
    sin, cos = np.sin(np.radians(geometry.angles)), np.cos(np.radians(geometry.angles))
    zero = np.zeros_like(sin)
    depth = np.array([sin, zero, cos, -geometry.sad])
    x, y = _turned(np.array([cos, zero, -sin, zero]), np.array([zero, zero + 1, zero, zero]), -geometry.turn)
    return np.array(
        [-geometry.sdd * x - offset_x * depth, -geometry.sdd * y - offset_y * depth, depth]
    ).transpose(2, 0, 1)


def _turned(x: np.ndarray, y: np.ndarray, degrees: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return cos * x - sin * y, sin * x + cos * y


def _signed(degrees: np.ndarray) -> np.ndarray:
    return (degrees + 180) % 360 - 180
