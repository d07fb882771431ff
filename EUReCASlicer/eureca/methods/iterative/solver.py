"""Ordered-subset descent with momentum, on one grid."""

import math

import numpy as np

from eureca.geometry import Grid
from eureca.methods.iterative.rays import Rays
from eureca.progress import Progress
from eureca.projector import Array, Backend, Projector
from eureca.projector.backend import Penalty
from eureca.scan import Scan

SUBSET_VIEWS = 5
_MIN_PASSES = 3
_ANNEALING = 5.0
"""The penalty starts this many times stronger, which fills the unmeasured directions sooner."""
_DAMPING = 0.0075
"""Momentum is held this far below 1 for each subset, as it also carries the subsets' errors along."""
_MOST_DAMPED = 20
"""Subsets. Damped any further, a long scan would not converge."""
_IMMOVABLE = 1e20


class Solver:
    """Minimises the mean over views of ½ Σ weight · (projection − measurement)², plus a penalty.

    As in SART, the weight that `Rays` gives is also divided by the ray's chord through the grid, so that
    short rays converge as fast as long ones.
    """

    def __init__(self, scan: Scan, grid: Grid, backend: Backend, noise: float, steps: int) -> None:
        self._projector, self._backend, self._steps = Projector(scan.geometry, grid, backend), backend, steps
        subsets = int(np.clip(round(len(scan) / SUBSET_VIEWS), 1, steps // _MIN_PASSES))
        self._rays = Rays(scan, grid, backend, noise, subsets)
        chords = _chords(scan, grid)[:, :, None].astype(np.float32)
        self._divisors = [backend.xp.asarray(chords[views] * len(views)) for views in self._rays.subsets]
        self._support = backend.xp.asarray(True)

    def subtract(self, volume: Array, grid: Grid) -> None:
        """Take a fixed part of the patient, on another grid, out of the measurements."""
        self._rays.subtract(volume, grid)

    def solve(
        self,
        estimate: Array,
        penalty: Penalty,
        progress: Progress,
        floor: Array | None = None,
    ) -> None:
        """Improve `estimate` in place, to no less than `floor` or 0. Voxels that no ray crosses become 0."""
        backend, subsets = self._backend, self._rays.subsets
        point, gradient, curvature = (backend.zeros(estimate.shape) for _ in range(3))
        # A bound on every subset's curvature keeps the steps safe where subsets differ, as in a half fan.
        for subset, views in enumerate(subsets):
            progress(0, "Preparing")
            gradient.fill(0)
            self._projector.adjoint(self._rays[subset][1] / np.float32(len(views)), views, add_to=gradient)
            backend.xp.maximum(curvature, gradient, out=curvature)
        unseen = curvature == 0
        unseen |= ~self._support
        curvature += (0.02 * curvature.mean() + np.float32(1e-12)) + ~self._support * np.float32(_IMMOVABLE)
        estimate *= self._support
        point[...] = estimate
        momentum = _Momentum(len(subsets))
        for step in range(self._steps):
            progress(step / self._steps, "Iterating")
            misfit = self._differentiate(point, step % len(subsets), gradient)
            now = penalty._replace(strength=penalty.strength * _ANNEALING ** (1 - step / (self._steps - 1)))
            backend.descend(point, gradient, curvature, estimate, now, momentum.after(misfit), floor)
            point, gradient = gradient, point
        estimate[unseen] = 0

    def confine(self, support: Array) -> None:
        """Hold the voxels outside a mask at 0."""
        self._support = support

    def residual(self, estimate: Array) -> Array:
        """Projection minus measurement, for every ray in the subsets' order, times the root of its weight."""
        xp, parts = self._backend.xp, []
        for subset, views in enumerate(self._rays.subsets):
            measured, weights = self._rays[subset]
            parts.append((self._projector.forward(estimate, views) - measured) * xp.sqrt(weights))
        return xp.concatenate(parts)

    def misfit(self, estimate: Array) -> float:
        """The typical residual of a ray through the patient, discounted for its noise as the weights are."""
        views, host = self._rays.subsets[0], self._backend.to_host
        measured, weights = map(host, self._rays[0])
        shadow = (weights > 0) & (measured > 0.1 * measured.max())
        residual = host(self._projector.forward(estimate, views)) - measured
        return (
            float(np.median((np.abs(residual) * np.sqrt(weights / weights.max()))[shadow]))
            if shadow.any()
            else 0.0
        )

    def _differentiate(self, point: Array, subset: int, gradient: Array) -> float:
        """A subset's weighted squared residual. Half its gradient replaces `gradient`."""
        views, (measured, weights) = self._rays.subsets[subset], self._rays[subset]
        residual = self._projector.forward(point, views)
        residual -= measured
        weighted = weights * residual
        weighted /= self._divisors[subset]
        gradient.fill(0)
        self._projector.adjoint(weighted, views, add_to=gradient)
        residual *= weighted
        return float(residual.sum())


class _Momentum:
    """Nesterov's sequence. Subsets can make it swing, so it restarts lower when a pass fits much worse."""

    def __init__(self, steps_per_pass: int) -> None:
        self._period = steps_per_pass * math.ceil(4 / steps_per_pass)
        self._misfits: list[float] = []
        self._best, self._age, self._limit = (
            math.inf,
            0,
            1 - _DAMPING * min(max(steps_per_pass, 4), _MOST_DAMPED),
        )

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
