"""Ordered-subset descent with momentum, on one grid."""

import math

import numpy as np

from eureca.geometry import Grid, covered_arc
from eureca.methods.iterative.noise import MAX_DEPTH
from eureca.progress import Progress
from eureca.projector import Array, Backend, Projector, to_panels
from eureca.projector.backend import Penalty
from eureca.scan import Scan

SUBSET_VIEWS = 5
_MIN_PASSES = 3
_ANNEALING = 5.0
"""The penalty starts this many times stronger, which fills the unmeasured directions sooner."""
_DAMPING = 0.0075
"""Momentum is held this far below 1 for each subset, as it also carries the subsets' errors along."""
_TYPICAL_CHORD = 300.0
_IMMOVABLE = 1e20
_GOLDEN = (math.sqrt(5) - 1) / 2


class Solver:
    """Minimises the mean over views of ½ Σ weight · area · (projection − measurement)², plus a penalty.

    A ray's weight is 1/(1 + noise · exp(p)), for a line integral p. As in SART it is also
    divided by the ray's chord through the grid, so that short rays converge as fast as long ones.
    """

    def __init__(self, scan: Scan, grid: Grid, backend: Backend, noise: float, steps: int) -> None:
        self._projector, self._backend, self._steps = Projector(scan.geometry, grid, backend), backend, steps
        xp, geometry = backend.xp, scan.geometry
        self._measured = to_panels(
            scan.projections if scan.mask is None else np.where(scan.mask, scan.projections, 0), backend
        )
        self._weights = xp.exp(xp.minimum(self._measured, MAX_DEPTH))
        self._weights *= np.float32(noise)
        self._weights += 1
        xp.divide(
            np.float32(
                min(_TYPICAL_CHORD, 0.75 * grid.size[0] * grid.spacing[0])
                * np.prod(geometry.pixel_at_isocentre)
            ),
            self._weights,
            out=self._weights,
        )
        if scan.mask is not None:
            self._weights *= to_panels(scan.mask, backend)

        count = int(np.clip(round(len(scan) / SUBSET_VIEWS), 1, steps // _MIN_PASSES))
        by_angle = np.argsort(covered_arc(geometry.angles).along(geometry.angles), kind="stable")
        order = np.argsort(np.argsort(np.arange(count) * _GOLDEN % 1))  # each subset far from the last
        self._subsets = [by_angle[first::count] for first in order]
        self._chords = xp.asarray(_chords(scan, grid)[:, :, None], dtype=np.float32)
        self._curvature, self._support = backend.zeros(grid.size), xp.asarray(True)

    def subtract(self, volume: Array, grid: Grid) -> None:
        """Take a fixed part of the patient, on another grid, out of the measurements."""
        self._measured -= Projector(self._projector.geometry, grid, self._backend).forward(volume)

    def solve(
        self,
        estimate: Array,
        penalty: Penalty,
        progress: Progress,
        floor: Array | None = None,
        annealing: float = _ANNEALING,
    ) -> None:
        """Improve `estimate` in place, to no less than `floor` or 0. Voxels that no ray crosses become 0."""
        backend, xp = self._backend, self._backend.xp
        point, gradient, scratch = (backend.zeros(estimate.shape) for _ in range(3))
        # A bound on every subset's curvature keeps the steps safe where subsets differ, as in a half fan.
        for views in self._subsets:
            progress(0, "Preparing")
            gradient.fill(0)
            self._projector.adjoint(self._weights[views] / np.float32(len(views)), views, add_to=gradient)
            xp.maximum(self._curvature, gradient, out=self._curvature)
        unseen = (self._curvature == 0) | ~self._support
        self._curvature += 0.02 * self._curvature.mean() + np.float32(1e-12)
        self._curvature += ~self._support * np.float32(_IMMOVABLE)
        estimate *= self._support
        point[...] = estimate
        momentum = _Momentum(len(self._subsets))
        for step in range(self._steps):
            progress(step / self._steps, "Iterating")
            views = self._subsets[step % len(self._subsets)]
            residual = self._projector.forward(point, views)
            residual -= self._measured[views]
            weighted = self._weights[views]
            weighted *= residual
            weighted /= self._chords[views] * len(views)
            gradient.fill(0)
            self._projector.adjoint(weighted, views, add_to=gradient)
            residual *= weighted
            now = penalty._replace(strength=penalty.strength * annealing ** (1 - step / (self._steps - 1)))
            backend.descend(
                point,
                gradient,
                self._curvature,
                estimate,
                scratch,
                now,
                momentum.after(float(residual.sum())),
                floor,
            )
            point, gradient = gradient, point
        estimate[unseen] = 0

    def confine(self, support: Array) -> None:
        """Hold the voxels outside a mask at 0."""
        self._support = support

    def residual(self, estimate: Array) -> Array:
        """Projection minus measurement, for every ray, times the root of its weight."""
        return (self._projector.forward(estimate) - self._measured) * self._backend.xp.sqrt(self._weights)

    def misfit(self, estimate: Array) -> float:
        """The typical residual of a ray through the patient, discounted for its noise as the weights are."""
        views, host = self._subsets[0], self._backend.to_host
        measured, weights = host(self._measured[views]), host(self._weights[views])
        shadow = (weights > 0) & (measured > 0.1 * measured.max())
        residual = host(self._projector.forward(estimate, views)) - measured
        return (
            float(np.median((np.abs(residual) * np.sqrt(weights / weights.max()))[shadow]))
            if shadow.any()
            else 0.0
        )


class _Momentum:
    """Nesterov's sequence. Subsets can make it swing, so it restarts lower when a pass fits much worse."""

    def __init__(self, steps_per_pass: int) -> None:
        self._period = steps_per_pass * math.ceil(4 / steps_per_pass)
        self._misfits: list[float] = []
        self._best, self._age, self._limit = math.inf, 0, 1 - _DAMPING * max(steps_per_pass, 4)

    def after(self, misfit: float) -> float:
        self._misfits.append(misfit)
        self._age += 1
        if len(self._misfits) == self._period:
            total, self._misfits = sum(self._misfits), []
            if total > 1.5 * self._best:
                self._best, self._age, self._limit = total, 0, 0.9 * self._limit
            self._best = min(self._best, total)
        return min(self._age / (self._age + 3), self._limit)


def _chords(scan: Scan, grid: Grid) -> np.ndarray:
    """[view, column]: mm of each column's middle ray within the grid, and at least a sixth of its width."""
    source, first_pixel, column_step, _ = (vector[:, None, :2] for vector in scan.geometry.vectors())
    aim = first_pixel + np.arange(scan.geometry.columns)[:, None] * column_step - source
    aim /= np.linalg.norm(aim, axis=2, keepdims=True)
    low, high = (corner[:2] for corner in grid.bounds)
    crossings = np.array([low - source, high - source]) / np.where(aim == 0, 1e-12, aim)
    length = crossings.max(axis=0).min(axis=2) - crossings.min(axis=0).max(axis=2)
    return np.asarray(np.maximum(length, (high - low).max() / 6))
