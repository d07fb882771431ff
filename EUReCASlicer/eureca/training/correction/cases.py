"""A simulated scan part-way through the alternation, with its truth."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from eureca.geometry import FieldOfView, Grid
from eureca.geometry.machines import PAPER_GRID
from eureca.methods.iterative.domain import covering, regridded
from eureca.methods.iterative.pyramid import Pyramid
from eureca.methods.refined.state import MIRRORED_FACTS, State, Step, alternate
from eureca.network.correction.stages import Evidence
from eureca.progress import silent
from eureca.projector import Array, Backend
from eureca.scan import Scan
from eureca.units import to_attenuation
from eureca.volume import Volume

_HIGHEST = 2.0
"""Scores stop at 1000 HU. Errors above it count a fifth."""


@dataclass(frozen=True, eq=False)
class Case:
    """Its volumes are float16 on the host, in units of water.

    Attributes:
        within: the voxels whose errors count in full: those of the field of view.
        square_error: the estimate's mean there, or the solver's if that is less.
    """

    state: State
    truth: np.ndarray
    within: np.ndarray
    square_error: float = 1.0

    @classmethod
    def of(
        cls, scan: Scan, patient: Volume, voxel: float, depth: int, steps: Sequence[Step], cone_ends: bool
    ) -> Case:
        """Take the steps of the coarser levels, and stop on reaching level `depth`."""
        lattice = Grid.centred(PAPER_GRID.size, voxel)
        state = alternate(Pyramid(scan, lattice, "auto", silent), steps, silent, stop=depth)
        grid, backend, field = state.level.grid, state.level.backend, FieldOfView.of(scan.geometry)
        truth, source = backend.xp.asarray(to_attenuation(patient.hu.T, 1)), patient.grid
        if depth:  # a coarse voxel stands for a mean
            halves = covering(grid.bounds, lattice, 2 ** (depth - 1))
            truth, source = regridded(truth, source, halves, backend), halves
        truth = _stored(regridded(truth, source, grid, backend), backend)
        border = 0 if cone_ends else 2 * grid.spacing[2]
        field = replace(field, bottom=field.bottom + border, top=field.top - border)
        within = np.ascontiguousarray(replace(field, sad=np.inf if cone_ends else field.sad).mask(grid).T)
        return cls(state, truth, within)._holding(state)

    @cached_property
    def slices(self) -> np.ndarray:
        return np.flatnonzero(self.within.any(axis=(0, 1)))

    def after(self, change: Callable[[State], State]) -> Case:
        return self._holding(change(self.working_state()))

    def working_state(self) -> State:
        xp = self.state.level.backend.xp
        return _converted(self.state, lambda volume: xp.asarray(volume, dtype=np.float32))

    def error_of(self, volume: np.ndarray) -> float:
        """The mean square error over the field of view."""
        ours, truth = (
            np.minimum(values[self.within].astype(np.float32), _HIGHEST) for values in (volume, self.truth)
        )
        return float(np.square(ours - truth).sum() / max(len(truth), 1))

    def patch(self, size: Sequence[int], rng: np.random.Generator) -> tuple[Evidence, Tensor, Tensor]:
        """The evidence, the truth and the field of view, mirrored half the time, and padded with 0."""
        state, slices = self.state, self.slices
        spans = [(0, self.truth.shape[0]), (0, self.truth.shape[1]), (0, self.truth.shape[2])]
        if len(slices):
            spans[2] = (slices[0] - 2, slices[-1] + 3)
        starts = []
        for (low, high), side, length in zip(spans, size, self.truth.shape, strict=True):
            start = rng.integers(min(low, high - side) - side // 8, max(low, high - side) + side // 8 + 1)
            starts.append(int(np.clip(start, 0, max(length - side, 0))) // 2 * 2)
        x, y, z = (slice(start, start + side) for start, side in zip(starts, size, strict=True))
        cells = tuple(slice(part.start // 2, part.stop // 2) for part in (x, y, z))
        volumes = [volume[x, y, z] for volume in (state.estimate, state.plain, state.change, self.truth)]
        mirror = rng.random() < 0.5
        estimate, plain, change, truth, field = (
            _tensor(part, size, mirror) for part in (*volumes, self.within[x, y, z])
        )
        maps = _tensor(state.maps[cells], [side // 2 for side in size], mirror)
        facts = torch.from_numpy(state.facts * (MIRRORED_FACTS if mirror else 1))[None]
        return Evidence(estimate, plain, change, maps, facts), truth, field

    def _holding(self, state: State) -> Case:
        state = _converted(state, lambda volume: _stored(volume, state.level.backend))
        return replace(self, state=state, square_error=min(map(self.error_of, (state.estimate, state.plain))))


def softened(attenuation: Tensor) -> Tensor:
    return attenuation - 0.8 * (attenuation - _HIGHEST).relu()


def _converted(state: State, convert: Callable[[Array], Array]) -> State:
    return replace(state, **{name: convert(getattr(state, name)) for name in ("estimate", "plain", "change")})


def _stored(volume: Array, backend: Backend) -> np.ndarray:
    return torch.from_numpy(backend.to_host(volume)).half().numpy()  # NumPy converts ten times slower


def _tensor(values: np.ndarray, size: Sequence[int], mirror: bool) -> Tensor:
    result = torch.zeros(1, *size, *values.shape[3:])
    result[0, : len(values), : values.shape[1], : values.shape[2]] = torch.from_numpy(values)
    return result.flip(1) if mirror else result
