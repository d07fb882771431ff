"""RTK's circular geometry XML with a stack of projections."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import SimpleITK as sitk

from eureca.errors import Refusal
from eureca.geometry import ConeBeam
from eureca.io.images import open_image, read_values, write_image
from eureca.io.inputs import head

ROOT = "RTKThreeDCircularGeometry"
MAX_STACK_VALUES = 2**31
MAX_XML_BYTES = 32 * 2**20

# RTK does not record how its world lies in the room. For each convention: the sign of RTK's y along
# our z, and what to add to its gantry angle.
AXES = {"iec": (1, 0.0), "varian": (-1, 0.0), "elekta": (-1, 90.0)}

_UNSUPPORTED = ("OutOfPlaneAngle", "SourceOffsetX", "SourceOffsetY", "RadiusCylindricalDetector")
_JAWS = ("CollimationUInf", "CollimationUSup", "CollimationVInf", "CollimationVSup")


def is_geometry(path: Path) -> bool:
    return ROOT.encode() in head(path, 2048).replace(b"\0", b"")


def read_geometry(
    path: Path,
    axes: str,
    size: tuple[int, int],
    pixel: tuple[float, float],
    centre: tuple[float, float] = (0, 0),
) -> ConeBeam:
    """The geometry for images of `size` (columns, rows) whose centre is at `centre` in RTK's panel mm."""
    return _cone_beam(_Fields(path), axes, size, pixel, centre)


def read_set(
    geometry_file: Path, stack_file: Path, axes: str
) -> tuple[np.ndarray, ConeBeam, np.ndarray | None]:
    """Projections with row 0 on the gantry side, their geometry, and the rays that pass RTK's jaws."""
    reader, fields = open_image(stack_file, MAX_STACK_VALUES), _Fields(geometry_file)
    size, pixel = np.array(reader.GetSize()[:2]), np.array(reader.GetSpacing()[:2])
    if reader.GetSize()[2] != len(fields):
        raise Refusal(
            f"{geometry_file.name} has {len(fields)} views but {stack_file.name} has {reader.GetSize()[2]} "
            "images. "
            "Give the geometry that belongs to these projections."
        )
    direction = np.reshape(reader.GetDirection(), (3, 3))[:2, :2]
    senses = np.rint(np.diag(direction)).astype(int)
    if not (senses.all() and np.allclose(direction, np.diag(senses), atol=1e-6)):
        raise Refusal(
            f"The image axes of {stack_file.name} are turned. Put the turn in the geometry's InPlaneAngle."
        )
    centre = reader.GetOrigin()[:2] + senses * pixel * (size - 1) / 2
    geometry = _cone_beam(fields, axes, tuple(size), tuple(pixel), tuple(centre))
    projections = read_values(reader)[:, :: -AXES[axes][0] * senses[1], :: senses[0]]
    return projections, geometry, _within_jaws(fields, geometry, AXES[axes][0])


def write_set(projections: np.ndarray, geometry: ConeBeam, geometry_file: Path, stack_file: Path) -> None:
    """In IEC axes."""
    stack = sitk.GetImageFromArray(projections[:, ::-1])
    stack.SetSpacing((*geometry.pixel, 1.0))
    stack.SetOrigin(
        (-(geometry.columns - 1) / 2 * geometry.pixel[0], -(geometry.rows - 1) / 2 * geometry.pixel[1], 0.0)
    )
    write_image(stack, stack_file)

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
        if path.stat().st_size > MAX_XML_BYTES:
            raise Refusal(
                f"{path.name} is past the limit of {MAX_XML_BYTES >> 20} MB for a geometry. Check the file."
            )
        try:
            root = ElementTree.parse(path).getroot()
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise Refusal(
                f"{path.name} is not well-formed XML ({error}). Export the geometry again."
            ) from None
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


def _within_jaws(fields: _Fields, geometry: ConeBeam, sense: int) -> np.ndarray | None:
    """RTK's jaws are distances from the central ray at the isocentre, positive outward."""
    left, right, low, high = (fields.get(name, "inf")[:, None] for name in _JAWS)
    scale = (geometry.sad / geometry.sdd)[:, None]
    u, v = geometry.u() * scale, sense * geometry.v() * scale
    columns, rows = (-left <= u) & (u <= right), (-low <= v) & (v <= high)
    return None if columns.all() and rows.all() else rows[:, :, None] & columns[:, None, :]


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
