"""Solids painted into an array of HU, with edges about one voxel wide. Lengths are in mm, in LPS."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from eureca.geometry import Grid
from eureca.units import AIR_HU
from eureca.volume import Volume

Shape = Literal["ellipsoid", "cylinder", "box"]
Box = tuple[slice, ...]

_ROUND_AXES: dict[Shape, list[tuple[int, ...]]] = {
    "ellipsoid": [(0, 1, 2)],
    "cylinder": [(0, 1), (2,)],
    "box": [(0,), (1,), (2,)],
}


def solid(
    grid: Grid,
    centre: ArrayLike,
    radii: ArrayLike,
    shape: Shape = "ellipsoid",
    turn: np.ndarray | None = None,
) -> tuple[Box, np.ndarray]:
    """The slices of the solid's bounding box, and the share of each voxel there that it fills.

    The columns of `turn` are the solid's axes. A cylinder runs along the third.
    """
    sizes = np.broadcast_to(np.asarray(radii, np.float64), 3)
    axes = grid.axes if turn is None else grid.axes @ turn
    middle = grid.axes.T @ np.subtract(centre, grid.origin) / grid.spacing
    reach = np.abs(grid.axes.T @ axes) @ sizes / grid.spacing + 2
    start, stop = (np.clip(bound, 0, grid.size).astype(int) for bound in (middle - reach, middle + reach + 1))
    box = tuple(slice(*ends) for ends in zip(start[::-1], stop[::-1], strict=True))
    if (stop <= start).any():
        return box, np.zeros((), np.float32)
    into_solid = np.eye(4)
    into_solid[:3] = axes.T @ np.column_stack([np.eye(3), np.negative(centre)])
    offsets = grid.window(start, stop - start).moved(into_solid).coordinates()
    steps = np.sqrt((axes.T @ grid.axes) ** 2 @ np.square(grid.spacing))
    share = np.ones((), np.float32)
    for group in _ROUND_AXES[shape]:
        level = np.sqrt(sum((offsets[axis] / np.float32(sizes[axis])) ** 2 for axis in group))
        sharpness = np.float32(min(sizes[axis] / steps[axis] for axis in group))
        share = share * np.clip(0.5 + (1 - level) * sharpness, 0, 1)
    return box, share


@dataclass(frozen=True)
class Canvas:
    """Each shape is painted over the earlier ones."""

    hu: np.ndarray
    grid: Grid

    @classmethod
    def of_air(cls, lengths: ArrayLike, voxel: float) -> "Canvas":
        """About the origin."""
        grid = Grid.centred([round(length / voxel) for length in np.ravel(lengths)], voxel)
        return cls(np.full(grid.shape, AIR_HU, np.float32), grid)

    def volume(self) -> Volume:
        return Volume(self.hu, self.grid)

    def paint(
        self,
        centre: ArrayLike,
        radii: ArrayLike,
        value: float,
        shape: Shape = "ellipsoid",
        turn: np.ndarray | None = None,
        inside: bool = False,
    ) -> None:
        """With `inside`, air stays air."""
        box, share = solid(self.grid, centre, radii, shape, turn)
        part = self.hu[box]
        if inside:
            share = share * (part > -500)
        part += share * (np.float32(value) - part)

    def beads(
        self,
        centres: np.ndarray,
        radii: ArrayLike,
        value: float,
        within: tuple[float, float] = (-np.inf, np.inf),
    ) -> None:
        """Many small spheres at once, where the HU are `within` a range. A chain of them makes a tube."""
        voxel = self.grid.spacing[0]
        sizes = np.broadcast_to(np.asarray(radii, np.float32) / np.float32(voxel), len(centres))
        middles = ((centres - self.grid.origin) / voxel).astype(np.float32)
        reach = int(sizes.max(initial=0) + 1)
        cells = np.rint(middles).astype(np.int32)[..., None] + np.arange(-reach, reach + 1, dtype=np.int32)
        squares = (cells.astype(np.float32) - middles[..., None]) ** 2
        squares[(cells < 0) | (cells >= np.array(self.grid.size)[:, None])] = np.inf
        strides = np.cumprod([1, *self.grid.size[:2]], dtype=np.int32)[:, None]
        distance, index = (
            part[:, 0, None, None, :] + part[:, 1, None, :, None] + part[:, 2, :, None, None]
            for part in (squares, cells * strides)
        )
        share = sizes[:, None, None, None] + 0.5 - np.sqrt(distance)
        touched = share > 0
        index, flat = index[touched], self.hu.reshape(-1)
        filled = np.zeros(flat.size, np.float32)
        np.maximum.at(filled, index, np.minimum(share[touched], 1))
        before = flat[index]
        flat[index] = before + filled[index] * ((before > within[0]) & (before < within[1])) * (
            np.float32(value) - before
        )


def random_turn(rng: np.random.Generator, degrees: float) -> np.ndarray:
    """A rotation by about that much about each axis."""
    return np.asarray(Rotation.from_rotvec(rng.normal(0, degrees, 3), degrees=True).as_matrix())
