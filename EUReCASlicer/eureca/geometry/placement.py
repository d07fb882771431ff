"""Which grid a result is given on."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from eureca.errors import Refusal, require_range
from eureca.geometry.cone import ConeBeam
from eureca.geometry.field import FieldOfView
from eureca.geometry.grid import Grid
from eureca.geometry.machines import MACHINES, PAPER_GRID
from eureca.geometry.patient import PatientFrame


def output_grid(
    geometry: ConeBeam,
    field: FieldOfView,
    patient: PatientFrame,
    grid: Grid | None = None,
    size: Sequence[int] | None = None,
    voxel: ArrayLike | None = None,
) -> Grid:
    """The user's `grid`, or the default one with their `size` or `voxel`, in the coordinates of results.

    `geometry` and `field` are in the patient frame. A voxel size alone keeps the default extent.
    """
    if grid is not None:
        if size is not None or voxel is not None:
            raise Refusal("Give either a grid or a size and a voxel size, not both.")
        low, high = grid.moved(patient.from_world).bounds
        if (low > (field.radius, field.radius, field.top)).any() or (
            high < (-field.radius, -field.radius, field.bottom)
        ).any():
            isocentre = ", ".join(f"{value:.0f}" for value in patient.isocentre)
            raise Refusal(
                f"The grid lies outside the field of view about the isocentre ({isocentre}). Move it there."
            )
        return grid
    is_papers = (
        MACHINES["halcyon"].has_panel_of(geometry) and np.abs([geometry.shift_u, geometry.shift_v]).max() < 5
    )
    default = PAPER_GRID if is_papers else field.fitting_grid()
    spacing = np.ravel(default.spacing if voxel is None else voxel).astype(np.float64)
    if len(spacing) not in (1, 3) or (size is not None and len(size) != 3):
        raise Refusal("Give one or three voxel sizes, and three voxel counts.")
    for step in spacing:
        require_range("The voxel size", step, 0.05, 32, "mm")
    if size is None:
        size = np.ceil(np.multiply(default.size, default.spacing) / spacing - 1e-6).astype(int).tolist()
    return Grid.centred(size, spacing, default.centre).moved(patient.to_world)


def enclosing_grid(grid: Grid) -> Grid:
    """An axis-aligned grid that holds another. If that is only flipped or permuted, the voxels coincide."""
    if grid.is_aligned:
        return Grid(grid.size, grid.spacing, grid.origin)
    spacing = np.array(grid.spacing)[np.abs(grid.axes).argmax(axis=1)]
    extent = np.abs(grid.affine[:3, :3]) @ (np.array(grid.size) - 1)
    return Grid.centred(np.ceil(extent / spacing - 1e-3).astype(int) + 1, spacing, grid.centre)
