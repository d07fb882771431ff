"""How long a reconstruction will take on this computer."""

import math
from typing import NamedTuple

from eureca.geometry import ConeBeam, Grid
from eureca.threads import thread_count

Work = tuple[str, ...]
"""The methods whose costs add up to that of one reconstruction."""


class _Cost(NamedTuple):
    """Seconds on one core of a server CPU. Voxels and pixels are counted in millions."""

    fixed: float
    per_voxel: float
    per_voxel_and_view: float
    per_pixel: float


_COSTS = {
    "fdk": _Cost(0.02, 0.008, 0.0004, 0.02),
    "iterative": _Cost(0.4, 0.7, 0.002, 0.02),
    "refined": _Cost(1.0, 1.8, 0.006, 0.02),
    "network": _Cost(50.0, 0.0, 0.0, 1.3),
}
_GPU_SPEED_UP = 20.0
"""Over one core. A first guess, which the first run replaces."""


class Pace:
    """Estimates from the size of the work, scaled by how the last run of the same work went."""

    def __init__(self) -> None:
        self._factors: dict[tuple[Work, str], float] = {}

    def is_measured(self, work: Work, device: str) -> bool:
        return (work, device) in self._factors

    def seconds(self, work: Work, device: str, geometry: ConeBeam, grid: Grid) -> float:
        guess = 1 / (_GPU_SPEED_UP if device == "cuda" else thread_count() ** 0.8)
        return _cost(work, geometry, grid) * self._factors.get((work, device), guess)

    def record(self, work: Work, device: str, geometry: ConeBeam, grid: Grid, seconds: float) -> None:
        self._factors[work, device] = seconds / _cost(work, geometry, grid)


def _cost(work: Work, geometry: ConeBeam, grid: Grid) -> float:
    voxels, pixels = math.prod(grid.size) / 1e6, math.prod(geometry.shape) / 1e6
    return sum(
        cost.fixed
        + voxels * (cost.per_voxel + cost.per_voxel_and_view * len(geometry))
        + pixels * cost.per_pixel
        for cost in map(_COSTS.__getitem__, work)
    )
