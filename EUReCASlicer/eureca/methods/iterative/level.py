"""The problem on one grid of the pyramid."""

from dataclasses import dataclass

from eureca.geometry import Grid
from eureca.methods.iterative.domain import within_all_fans
from eureca.methods.iterative.solver import Solver
from eureca.progress import Progress
from eureca.projector import Array, Backend
from eureca.projector.backend import Penalty
from eureca.scan import Scan

_FINEST_OVERSHOOT, _COARSE_OVERSHOOT = 1 / 16, 1 / 10
"""The solver fits the coefficients of a linear interpolant, which overshoot a curved function by 1/12 of
its second difference. Binned rays take back about 1/48 of that. A coarse voxel stands for a mean, which
is flatter again."""


@dataclass(frozen=True, eq=False)
class Level:
    """Volumes are attenuation on `grid`, in the projector's layout.

    Attributes:
        depth: the voxels are 2 to this power times those of the result.
        noise: as `Solver` takes it.
        outside: a fixed part of the patient that lies beyond `grid`, with its own grid.
        confined: whether the patient is known to lie within the width of every beam.
    """

    depth: int
    grid: Grid
    scan: Scan
    backend: Backend
    noise: float
    penalty: Penalty
    outside: tuple[Array, Grid] | None = None
    confined: bool = False

    def solver(self, steps: int) -> Solver:
        solver = Solver(self.scan, self.grid, self.backend, self.noise, steps)
        if self.outside:
            solver.subtract(*self.outside)
        if self.confined:
            solver.confine(self.backend.xp.asarray(within_all_fans(self.scan.geometry, self.grid)))
        return solver

    def values(self, coefficients: Array) -> Array:
        """The voxels' attenuation, from the coefficients that the solver fits."""
        return self._blurred(coefficients, 1)

    def coefficients(self, values: Array) -> Array:
        """The reverse, to first order."""
        return self._blurred(values, -1)

    def reconciled(self, prior: Array, steps: int, progress: Progress) -> Array:
        """The prior plus the plainest change that makes it agree with the rays.

        The penalty acts on the change alone, so the prior stays as it is where the rays say nothing.
        """
        solver = self.solver(steps)
        solver.subtract(self.coefficients(prior), self.grid)
        change, floor = self.backend.zeros(prior.shape), self.backend.zeros(prior.shape)
        floor -= prior
        solver.solve(change, self.penalty, progress, floor)
        change = self.values(change)
        change += prior
        return self.backend.xp.maximum(change, 0, out=change)

    def settled(self, start: Array, steps: int, progress: Progress) -> Array:
        """A run of the solver from a volume. It sharpens edges, and keeps most of what no ray sees."""
        estimate = self.coefficients(start)
        lost = start - self.values(estimate)  # of the sharpest peaks, such as markers
        self.solver(steps).solve(estimate, self.penalty, progress)
        return self.backend.xp.maximum(self.values(estimate) + lost * (estimate > 0), 0)

    def _blurred(self, volume: Array, sign: int) -> Array:
        result = self.backend.zeros(volume.shape)
        result[...] = volume
        for axis in range(3):
            lines = result.swapaxes(0, axis)
            flow = lines[1:] - lines[:-1]
            flow *= sign * (_COARSE_OVERSHOOT if self.depth else _FINEST_OVERSHOOT)
            lines[:-1] += flow
            lines[1:] -= flow
        return result
