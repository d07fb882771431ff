"""A regular grid of voxels in space."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from eureca.errors import Refusal, require_range

MAX_VOXELS = 2**29
"""1024 × 1024 × 512."""

IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)


@dataclass(frozen=True)
class Grid:
    """Voxel (i, j, k) is centred at origin + direction · (spacing ∘ (i, j, k)), in mm, as in ITK.

    Arrays on the grid are indexed [k, j, i].
    """

    size: tuple[int, ...]
    spacing: tuple[float, ...]
    origin: tuple[float, ...]
    direction: tuple[float, ...] = IDENTITY

    def __post_init__(self) -> None:
        for name, kind, count in (
            ("size", int, 3),
            ("spacing", float, 3),
            ("origin", float, 3),
            ("direction", float, 9),
        ):
            values = np.ravel(getattr(self, name))
            if len(values) != count or not np.isfinite(values).all():
                raise Refusal(f"A grid's {name} must be {count} finite numbers.")
            object.__setattr__(self, name, tuple(kind(value) for value in values))
        for count, step in zip(self.size, self.spacing, strict=True):
            require_range("The grid size", count, 1, 8192, "voxels")
            require_range("The voxel size", step, 0.01, 200, "mm")
        if np.prod(self.size, dtype=np.float64) > MAX_VOXELS:
            raise Refusal(
                f"A grid of {'×'.join(map(str, self.size))} is past the limit of {MAX_VOXELS:,} voxels "
                "(1024×1024×512). Use fewer or larger voxels."
            )

    def __str__(self) -> str:
        spacing = self.spacing if len(set(self.spacing)) > 1 else self.spacing[:1]
        return f"{'×'.join(map(str, self.size))} voxels of {'×'.join(f'{step:.4g}' for step in spacing)} mm"

    @classmethod
    def centred(cls, size: Sequence[int], voxel: ArrayLike, centre: ArrayLike = (0, 0, 0)) -> Grid:
        """An axis-aligned grid about `centre`. `voxel` is one size in mm, or three."""
        spacing = np.broadcast_to(np.asarray(voxel, dtype=np.float64), 3)
        return cls(
            tuple(size), tuple(spacing), tuple(np.asarray(centre) - (np.array(size) - 1) / 2 * spacing)
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return self.size[::-1]

    @property
    def axes(self) -> np.ndarray:
        """3×3: its columns are the directions of i, j and k."""
        return np.reshape(self.direction, (3, 3))

    @property
    def is_aligned(self) -> bool:
        """Whether i, j and k run along +x, +y and +z."""
        return bool(np.allclose(self.direction, IDENTITY, atol=1e-6))

    @property
    def affine(self) -> np.ndarray:
        """4×4, from (i, j, k, 1) to mm."""
        affine = np.eye(4)
        affine[:3, :3], affine[:3, 3] = self.axes * self.spacing, self.origin
        return affine

    @property
    def centre(self) -> np.ndarray:
        return self.affine[:3] @ [*((np.array(self.size) - 1) / 2), 1]

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest corner of the axis-aligned box about the voxels' outer faces."""
        half = np.abs(self.affine[:3, :3]) @ self.size / 2
        return self.centre - half, self.centre + half

    def coordinates(self) -> list[np.ndarray]:
        """x, y and z of the voxel centres, each shaped to broadcast against an array on the grid."""
        indices = np.ogrid[tuple(slice(count) for count in self.shape)][::-1]
        result = []
        for *steps, origin in self.affine[:3]:
            terms = (
                (step * index).astype(np.float32)
                for step, index in zip(steps, indices, strict=True)
                if abs(step) > 1e-9
            )
            result.append(sum(terms, np.array(origin, np.float32)))
        return result

    def moved(self, transform: np.ndarray) -> Grid:
        """The same voxels after a rigid 4×4 transform."""
        origin = transform[:3] @ [*self.origin, 1]
        return Grid(self.size, self.spacing, tuple(origin), tuple((transform[:3, :3] @ self.axes).ravel()))

    def window(self, start: ArrayLike, size: ArrayLike) -> Grid:
        """`size` voxels of the same lattice from index `start`, which may lie outside."""
        origin = self.affine[:3] @ np.append(start, 1)
        return Grid(tuple(np.asarray(size)), self.spacing, tuple(origin), self.direction)
