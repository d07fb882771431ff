"""Volumes in HU: any CT, and our reconstructions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from eureca.errors import Refusal
from eureca.geometry import FieldOfView, Grid, PatientFrame
from eureca.geometry.grid import IDENTITY
from eureca.units import AIR_HU


@dataclass(frozen=True, eq=False, repr=False)
class Volume:
    """HU on a grid in LPS, indexed [k, j, i].

    Attributes:
        position: the patient position, if the files record it.
        isocentre: in LPS, if the files record it.
        diameter: of the reconstructed circle about the grid's axis, if the files record it.
        sources: the files that it came from, which are never overwritten.
    """

    hu: np.ndarray
    grid: Grid
    position: str | None = None
    isocentre: tuple[float, ...] | None = None
    diameter: float | None = None
    sources: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        hu = np.asarray(self.hu, dtype=np.float32).view()
        if hu.shape != self.grid.shape:
            raise Refusal(f"The array is {hu.shape} but its grid needs {self.grid.shape}, indexed [k, j, i].")
        if not np.isfinite(hu).all():
            raise Refusal(
                "The volume holds NaN or infinity. Replace those voxels, for example with −1000 HU."
            )
        hu.flags.writeable = False
        object.__setattr__(self, "hu", hu)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.grid})"

    def on(self, grid: Grid) -> np.ndarray:
        """The HU on another grid, interpolated linearly, with air outside."""
        return resample(self.hu, self.grid, grid, AIR_HU)

    def measured(self) -> np.ndarray:
        """Which voxels lie in the scanner's field of view."""
        x, y, _ = Grid.centred(self.grid.size, self.grid.spacing).coordinates()
        return np.broadcast_to(np.hypot(x, y) <= (self.diameter or np.inf) / 2, self.hu.shape)

    def known_isocentre(self) -> tuple[float, ...] | None:
        """The recorded isocentre, or else the origin if that lies on the grid's axis."""
        offset = self.grid.axes.T @ self.grid.centre
        on_axis = (
            np.hypot(*offset[:2]) < 10 and abs(offset[2]) <= self.grid.size[2] * self.grid.spacing[2] / 2
        )
        return self.isocentre or ((0.0, 0.0, 0.0) if on_axis else None)

    def find_isocentre(self) -> tuple[float, ...]:
        """The known isocentre, or else the grid's centre."""
        return self.known_isocentre() or tuple(self.grid.centre.tolist())

    def save(self, path: str | Path) -> None:
        """Write NIfTI, NRRD or MHA, by the file's extension."""
        from eureca.io.volumes import write_volume

        write_volume(self, Path(path))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Reconstruction(Volume):
    """A volume that knows where it lies, what was measured and how it was made."""

    patient: PatientFrame
    field_of_view: FieldOfView
    provenance: Mapping[str, Any] = field(default_factory=dict)
    reference: Path | None = None
    """The files of the reference that it was placed on. This is not saved."""
    error_hu: np.ndarray | None = None
    """The half-width of a 90% interval about each voxel, calibrated on simulation. This is not saved."""

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "position", self.patient.position)
        object.__setattr__(self, "isocentre", self.patient.isocentre)

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(self.provenance.get("warnings", ()))

    def measured(self) -> np.ndarray:
        return self.field_of_view.mask(self.grid.moved(self.patient.from_world))

    def describe(self) -> str:
        """In a few words."""
        made = self.provenance
        return f"{made['method']} from {made['views']} views, {self.grid}, in {made['seconds']:.1f} s"

    def save_dicom(self, folder: str | Path, reference: str | Path | Volume | None = None) -> None:
        """Write a derived CT series. It joins the study and frame of reference of a DICOM reference,
        which by default is the one that it was placed on."""
        from eureca.io.dicom_export import write_series

        write_series(self, Path(folder), self.reference if reference is None else reference)

    def placed_on(self, reference: Volume) -> Reconstruction:
        """In the reference's coordinates. One of a simulated scan stays on its CT."""
        patient = frame_in(reference, self.patient)
        if patient is self.patient:
            return self
        return replace(
            self, grid=self.grid.moved(patient.to_world @ self.patient.from_world), patient=patient
        )


def placement_warnings(reference: Volume, patient: PatientFrame) -> list[str]:
    """What is doubtful about `frame_in`."""
    warnings = []
    if patient.coordinates != "ct" and reference.known_isocentre() is None:
        warnings.append("The reference records no isocentre, so its centre is taken as the isocentre.")
    if patient.coordinates != "ct" and reference.position not in (None, patient.position):
        warnings.append(
            f"The scan is taken as {patient.position}, but the reference is {reference.position}."
        )
    return warnings


def frame_in(reference: Volume, patient: PatientFrame) -> PatientFrame:
    """Put a patient frame onto the reference's isocentre. That of a simulated scan stays on its CT."""
    if patient.coordinates == "ct":
        return patient
    # A vendor's grid follows the machine. A couch turned at the scan shows as a small tilt against LPS.
    follows_machine = reference.isocentre is not None and np.trace(reference.grid.axes) > 2.9
    rotation = reference.grid.direction if follows_machine else IDENTITY
    return replace(patient, isocentre=reference.find_isocentre(), rotation=rotation, coordinates="reference")


def to_image(values: np.ndarray, grid: Grid) -> sitk.Image:
    image = sitk.GetImageFromArray(values)
    image.SetSpacing(grid.spacing)
    image.SetOrigin(grid.origin)
    image.SetDirection(grid.direction)
    return image


def resample(values: np.ndarray, source: Grid, target: Grid, outside: float) -> np.ndarray:
    """Linear interpolation. A volume reaches half a voxel past its outer voxel centres."""
    if source.size == target.size and np.allclose(source.affine, target.affine, atol=1e-5):
        return values
    image = sitk.Resample(
        to_image(values, source), target.size, sitk.Transform(), sitk.sitkLinear,
        target.origin, target.spacing, target.direction, outside,
    )  # fmt: skip
    return np.asarray(sitk.GetArrayFromImage(image))
