"""What a device must provide. Everything else is written once, over its arrays."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np

Array = Any
"""A float32 NumPy or CuPy array."""


class Penalty(NamedTuple):
    """An edge-preserving roughness penalty: strength · Σ edge · ln(1 + s/edge) over the voxels.

    The steepness s is √(flat² + ½ Σ w·d²), over the differences d to the six neighbours with the weight w
    of their axis. The penalty is quadratic below `flat`, total variation above it, and lenient above `edge`.
    """

    weight_x: float
    weight_y: float
    weight_z: float
    flat: float
    edge: float
    strength: float


class Backend(Protocol):
    """The innermost loops. Volumes are [x, y, z]; panels are [view, column, row], rows rising along +z."""

    name: str
    xp: ModuleType
    fft: ModuleType
    views_at_once: int
    """For array operations: one view stays in a CPU's cache, and many share the cost of a GPU's launch."""

    def zeros(self, shape: tuple[int, ...]) -> Array:
        """A new array, laid out as the kernels like it."""

    def to_host(self, array: Array) -> np.ndarray: ...

    def to_grid_order(self, volume: Array) -> np.ndarray:
        """A new host array indexed [z, y, x]."""

    def for_each(self, count: int, work: Callable[[int], None]) -> None:
        """Call `work` for 0 … count − 1, in any order, and in parallel where that helps."""

    def forward(self, volume: Array, rays: np.ndarray, spacing: np.ndarray, panels: Array) -> None:
        """Fill `panels` with line integrals."""

    def adjoint(self, panels: Array, rays: np.ndarray, spacing: np.ndarray, volume: Array) -> None:
        """Add the transpose of `forward` to `volume`."""

    def backproject(self, panels: Array, views: np.ndarray, inside: Array, volume: Array) -> None:
        """Add FDK's back-projection to the lines of `volume` where `inside` [x, y] holds."""

    def descend(
        self,
        point: Array,
        gradient: Array,
        curvature: Array,
        estimate: Array,
        penalty: Penalty,
        momentum: float,
        floor: Array | None = None,
    ) -> None:
        """One step from `point`, down the data's `gradient` plus the penalty's, to no less than `floor` or 0.

        Each voxel's step is divided by its `curvature` plus the penalty's. The result replaces `estimate`,
        and `gradient` receives the next point: the result, plus `momentum` times its change. All four are
        distinct arrays from `zeros`, with lines that are a multiple of 16 long.
        """
