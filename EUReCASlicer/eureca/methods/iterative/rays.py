"""The measurements as the solver takes them: in subsets of views, with their weights."""

import math

import numpy as np

from eureca.geometry import Grid, covered_arc
from eureca.methods.iterative.noise import MAX_DEPTH
from eureca.projector import Array, Backend, Projector, to_panels
from eureca.scan import Scan

_KEPT_VIEWS = 128
"""A longer scan's panels and weights are made again at each use, which saves two copies of it."""
_TYPICAL_CHORD = 300.0
_GOLDEN = (math.sqrt(5) - 1) / 2


class Rays:
    """Indexing gives a subset's measurements and their weights, as panels that must not be changed.

    A ray's weight is its area times 1/(1 + noise · exp(p)), for a line integral p.

    Attributes:
        subsets: the views of each, spread over the arc. Each subset lies far from the one before.
    """

    def __init__(self, scan: Scan, grid: Grid, backend: Backend, noise: float, subsets: int) -> None:
        self._scan, self._backend, self._noise = scan, backend, np.float32(noise)
        chord = min(_TYPICAL_CHORD, 0.75 * grid.size[0] * grid.spacing[0])
        self._scale = np.float32(chord * np.prod(scan.geometry.pixel_at_isocentre))
        angles = scan.geometry.angles
        by_angle = np.argsort(covered_arc(angles).along(angles), kind="stable")
        order = np.argsort(np.argsort(np.arange(subsets) * _GOLDEN % 1))
        self.subsets = [by_angle[first::subsets] for first in order]
        self._measured: dict[int, Array] = {}
        self._weights: dict[int, Array] = {}

    def __getitem__(self, subset: int) -> tuple[Array, Array]:
        if subset in self._weights:
            return self._measured[subset], self._weights[subset]
        scan, backend, views = self._scan, self._backend, self.subsets[subset]
        images, mask = scan.projections[views], None if scan.mask is None else scan.mask[views]
        measured = to_panels(images if mask is None else np.where(mask, images, 0), backend)
        weights = backend.xp.minimum(measured, MAX_DEPTH)
        backend.xp.exp(weights, out=weights)
        weights *= self._noise
        weights += 1
        backend.xp.divide(self._scale, weights, out=weights)
        if mask is not None:
            weights *= to_panels(mask, backend)
        if len(scan) <= _KEPT_VIEWS:
            self._measured[subset], self._weights[subset] = measured, weights
        return self._measured.get(subset, measured), weights

    def subtract(self, volume: Array, grid: Grid) -> None:
        projector = Projector(self._scan.geometry, grid, self._backend)
        for subset, views in enumerate(self.subsets):
            measured, _ = self[subset]
            measured -= projector.forward(volume, views)
            self._measured[subset] = measured
