"""A set of projections with its geometry."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eureca.errors import Refusal, require_range
from eureca.frames import Frames
from eureca.geometry import ConeBeam, FieldOfView, PatientFrame, covered_arc
from eureca.geometry.trajectories import choose_views, four_view_start, views_at
from eureca.progress import Progress, silent
from eureca.units import MU_WATER


@dataclass(frozen=True, eq=False)
class Scan:
    """Line integrals and all that is needed to place them. Indexing selects views.

    Attributes:
        projections: [view, row, column], −ln(I/I₀). Those of a loaded scan are `Frames`, which
            `np.asarray` decodes.
        mask: true where a ray was measured, of that shape or one image for all views; None if all were.
        mu_water: the attenuation in 1/mm that is 0 HU.
        history: how the scan was made and which views were chosen. It holds no patient identity.
        sources: the files that it came from, which are never overwritten.
        reference: the files of the volume that it was placed on: the given one, or the export's own.
    """

    projections: np.ndarray | Frames
    geometry: ConeBeam
    patient: PatientFrame
    mask: np.ndarray | None = None
    mu_water: float = MU_WATER
    history: Mapping[str, Any] = field(default_factory=dict)
    sources: tuple[Path, ...] = ()
    reference: Path | None = None

    def __post_init__(self) -> None:
        projections = self.projections
        if not isinstance(projections, Frames):
            projections = np.asarray(projections, dtype=np.float32).view()
            projections.flags.writeable = False
        if projections.shape != self.geometry.shape:
            views, rows, columns = self.geometry.shape
            raise Refusal(
                f"The geometry has {views} views of {rows} rows and {columns} columns, but the projections "
                f"are {'×'.join(map(str, projections.shape))}. Give one image for each angle."
            )
        object.__setattr__(self, "projections", projections)
        if self.mask is not None:
            if np.shape(self.mask) not in (projections.shape, projections.shape[1:]):
                raise Refusal("The mask must have the shape of the projections, or of one of them.")
            object.__setattr__(
                self, "mask", np.broadcast_to(np.asarray(self.mask, dtype=bool), projections.shape)
            )
        require_range("The attenuation of water", self.mu_water, 0.001, 0.1, "per mm")

    def __len__(self) -> int:
        return len(self.geometry)

    def __getitem__(self, views: Any) -> Scan:
        index = views if isinstance(views, slice) else np.atleast_1d(views)
        mask = self.mask
        if mask is not None:
            mask = mask[0] if len(self.distinct_masks()) == 1 else mask[index]
        return replace(self, projections=self.projections[index], geometry=self.geometry[index], mask=mask)

    def __repr__(self) -> str:
        return f"Scan({self.geometry}, {self.patient.position})"

    def select(
        self,
        views: int | None = None,
        trajectory: str = "uniform",
        seed: int = 0,
        *,
        start: float | None = None,
        span: float | None = None,
        angles: ArrayLike | None = None,
    ) -> Scan:
        """Choose views by angle: along a trajectory, or nearest to each of a list of `angles`.

        `start` and `span` are in degrees of rising source angle, whichever way the gantry turned.
        """
        if angles is None:
            index = self.choose(views, trajectory, seed, start=start, span=span)
        elif (views, trajectory, start, span) == (None, "uniform", None, None):
            index, trajectory = views_at(self.geometry.angles, angles), "list"
        else:
            raise Refusal("Give either a list of angles or a trajectory and a view count, not both.")
        selection = {"trajectory": trajectory, "seed": int(seed), "views": len(index), "out_of": len(self)}
        chosen = self if len(index) == len(self) else self[index]
        return replace(chosen, history={**self.history, "selection": selection})

    def choose(
        self,
        views: int | None = None,
        trajectory: str = "uniform",
        seed: int = 0,
        *,
        start: float | None = None,
        span: float | None = None,
    ) -> np.ndarray:
        """The indices of the views that `select` takes along a trajectory."""
        if trajectory == "four" and start is None:
            start = four_view_start(self.patient, covered_arc(self.geometry.angles))
        return choose_views(self.geometry.angles, views, trajectory, seed, start, span)

    def as_supine(self) -> Scan:
        """The same rays, described as if the patient lay head-first supine."""
        turned = self.patient.as_supine_images
        return replace(
            self,
            projections=turned(self.projections),
            geometry=self.patient.as_supine(self.geometry),
            patient=replace(self.patient, position="HFS"),
            mask=None if self.mask is None else turned(self.mask),
        )

    def trimmed(self) -> Scan:
        """Without the views, and the rows and columns at the panel's edges, in which nothing was measured."""
        if self.mask is None:
            return self
        masks = self.distinct_masks()
        lit_views, lit = np.asarray(masks.any(axis=(1, 2))), np.asarray(masks.any(axis=0))
        if not lit_views.any():
            raise Refusal("Every ray of the scan is masked. Check the blade positions.")
        rows, columns = np.flatnonzero(lit.any(axis=1)), np.flatnonzero(lit.any(axis=0))
        window = np.s_[:, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        geometry = self.geometry.window(range(rows[0], rows[-1] + 1), range(columns[0], columns[-1] + 1))
        scan = replace(self, projections=self.projections[window], geometry=geometry, mask=self.mask[window])
        scan = scan if lit_views.all() else scan[lit_views]
        return replace(scan, mask=None) if scan.distinct_masks().all() else scan

    def distinct_masks(self) -> np.ndarray:
        """The mask, as a single view if all views share it."""
        if self.mask is None:
            return np.ones((1, *self.geometry.shape[1:]), bool)
        return self.mask[:1] if self.mask.strides[0] == 0 else self.mask

    def decoded(self) -> Scan:
        """With the projections in memory."""
        return replace(self, projections=np.asarray(self.projections))

    def field_of_view(self) -> FieldOfView:
        """In the patient frame, within the blades."""
        return FieldOfView.of(self.patient.as_supine(self.trimmed().geometry))

    def save(self, folder: str | Path, progress: Progress = silent) -> None:
        """Write the native form: RTK's geometry.xml and projections.mha, and scan.json."""
        from eureca.io.native import write_scan

        write_scan(self, Path(folder), progress)
