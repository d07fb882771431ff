"""How the patient lies in the scanner."""

from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np

from eureca.errors import Refusal
from eureca.geometry.cone import ConeBeam
from eureca.geometry.grid import IDENTITY

# The source angle at which the patient is seen from the front, by the last letters of the DICOM code.
_FRONT_ANGLE = {"HFS": 0, "HFP": 180, "HFDL": 90, "HFDR": 270, "FFS": 0, "FFP": 180, "FFDL": 270, "FFDR": 90}
POSITIONS = tuple(_FRONT_ANGLE)

Images = TypeVar("Images", bound=Any)
Coordinates = Literal["isocentre", "ct", "reference"]


@dataclass(frozen=True)
class PatientFrame:
    """Ties the scanner to the coordinates in which results are given.

    The *patient frame* is LPS about the isocentre. Results are in the LPS `coordinates` of a reference,
    of the CT that was simulated, or of the patient frame itself.

    Attributes:
        position: DICOM patient position, one of `POSITIONS`.
        isocentre: in those coordinates, mm.
        rotation: 3×3, row by row, from the patient frame to those coordinates.
    """

    position: str
    isocentre: tuple[float, ...] = (0.0, 0.0, 0.0)
    rotation: tuple[float, ...] = IDENTITY
    coordinates: Coordinates = "isocentre"

    def __post_init__(self) -> None:
        position = str(self.position).strip().upper()
        if position not in POSITIONS:
            raise Refusal(f"{self.position!r} is not a patient position. Use one of {', '.join(POSITIONS)}.")
        isocentre, rotation = np.ravel(self.isocentre).astype(float), np.ravel(self.rotation).astype(float)
        if isocentre.size != 3 or not np.isfinite(isocentre).all():
            raise Refusal("The isocentre must be three finite numbers: L, P and S in mm.")
        matrix = np.resize(rotation, (3, 3))
        if not (
            rotation.size == 9
            and np.allclose(matrix @ matrix.T, np.eye(3), atol=1e-3)
            and np.linalg.det(matrix) > 0
        ):
            raise Refusal("The patient's rotation must be a 3×3 rotation matrix, without mirroring.")
        object.__setattr__(self, "position", position)
        object.__setattr__(self, "isocentre", tuple(isocentre.tolist()))
        object.__setattr__(self, "rotation", tuple(rotation.tolist()))

    @property
    def is_feet_first(self) -> bool:
        return self.position.startswith("FF")

    @property
    def to_world(self) -> np.ndarray:
        """4×4, from the patient frame to the coordinates of results."""
        transform = np.eye(4)
        transform[:3, :3], transform[:3, 3] = np.reshape(self.rotation, (3, 3)), self.isocentre
        return transform

    @property
    def from_world(self) -> np.ndarray:
        return np.linalg.inv(self.to_world)

    def source_angles(self, supine_angles: np.ndarray) -> np.ndarray:
        """The machine's angles that see this patient as those angles would see them head-first supine."""
        return _FRONT_ANGLE[self.position] + (-1 if self.is_feet_first else 1) * supine_angles

    def as_supine(self, geometry: ConeBeam) -> ConeBeam:
        """The geometry that gives the same rays through this patient lying head-first supine.

        For feet-first positions its images are the real ones turned by 180°: see `as_supine_images`.
        """
        sense = -1 if self.is_feet_first else 1
        return geometry.replace(
            angles=sense * (geometry.angles - _FRONT_ANGLE[self.position]),
            shift_u=sense * geometry.shift_u,
            shift_v=sense * geometry.shift_v,
        )

    def as_supine_images(self, images: Images) -> Images:
        """The images that go with `as_supine`, without a copy. The change is its own inverse."""
        return images[:, ::-1, ::-1] if self.is_feet_first else images
