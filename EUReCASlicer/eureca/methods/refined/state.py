"""The steps of the alternation. Reconstruction and training both take them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from eureca.analysis.coverage import coverage
from eureca.geometry import Grid
from eureca.methods.iterative.domain import regridded
from eureca.methods.iterative.level import Level
from eureca.methods.iterative.pyramid import Pyramid
from eureca.methods.iterative.tuning import Tuning
from eureca.progress import Progress, portion, silent
from eureca.projector import Array

MIRRORED_FACTS = np.array([1, 1, 1, 1, 1, -1, 1, -1], np.float32)
"""What becomes of the facts when left and right are swapped."""
_FLAT = 0.0018
"""Of water, over two voxels."""
_METAL = 2.5
"""Of water. The solver alone finds what is denser than this well, and a U-Net would blur it."""


@dataclass(frozen=True, eq=False)
class State:
    """The alternation on one level. The arrays are those of `Evidence`, without its batch axis."""

    level: Level
    estimate: Array
    plain: Array
    change: Array
    maps: np.ndarray
    facts: np.ndarray

    @classmethod
    def on(cls, level: Level, attenuation: Array, tuning: Tuning, coarser: State | None) -> State:
        """Take up a level that the solver has solved alone, with what was learned on the one before."""
        plain = attenuation / np.float32(level.scan.mu_water)
        estimate = blurred = plain
        if coarser is not None:
            estimate, blurred = (
                regridded(volume, coarser.level.grid, level.grid, level.backend)
                for volume in (coarser.estimate, coarser.plain)
            )
        return cls(level, estimate, plain, plain - blurred, _maps(level), _facts(level, tuning))


class Step(NamedTuple):
    """One turn of the alternation: on which level, with which prior, and how long the solver then runs."""

    depth: int
    prior: Callable[[State], Array]
    solver_steps: int
    is_last: bool = False

    def take(self, state: State, progress: Progress = silent) -> State:
        """Ask the prior, then make its answer agree with the rays."""
        level, water, xp = state.level, np.float32(state.level.scan.mu_water), state.level.backend.xp
        progress(0, "Correcting")
        proposal = xp.maximum(self.prior(state), 0)
        if level.depth == 0:
            # The streaks are gone, so quiet rays are trusted further. This keeps faint lesions' contrast.
            least = 0.7 if self.is_last and _is_of_plain_materials(state.plain) else 0.15
            strength = level.penalty.strength * min(least + 40 * level.noise, 1 if self.is_last else 2)
            level = replace(level, penalty=level.penalty._replace(strength=strength))
        if self.is_last:  # the solver has the last word on edges and on metal
            metal = state.plain * _widened(state.plain > _METAL)
            estimate = level.settled(xp.maximum(proposal, metal) * water, self.solver_steps, progress)
            estimate = xp.maximum(estimate / water, metal)
        else:
            estimate = level.reconciled(proposal * water, self.solver_steps, progress) / water
        return replace(state, estimate=estimate, change=estimate - proposal)


def alternate(pyramid: Pyramid, steps: Sequence[Step], progress: Progress, stop: int = 0) -> State:
    """Go down the pyramid to level `stop`, taking each level's steps. `progress` follows the last's."""
    state, top = None, max([stop, *(step.depth for step in steps)])
    for level, attenuation in pyramid:
        if level.depth > top:
            continue
        state = State.on(level, attenuation, pyramid.tuning, state)
        here = [step for step in steps if step.depth == level.depth]
        for done, step in enumerate(here):
            share = portion(progress, done / len(here), (done + 1) / len(here))
            state = step.take(state, share if level.depth == stop else pyramid.waiting_at(level))
        if level.depth == stop:
            return state
    raise ValueError(f"The pyramid has no level {stop}.")


def _is_of_plain_materials(volume: Array) -> bool:
    """Whether a quarter of the solid is flat, as in a phantom. Total variation suits those."""
    sample = volume[::2, ::2]
    solid = (sample[1:] > 0.5) & (sample[:-1] > 0.5)
    return bool(4 * (solid & (abs(sample[1:] - sample[:-1]) < _FLAT)).sum() > solid.sum())


def _widened(mask: Array) -> Array:
    """By one voxel, in place."""
    for axis in range(3):
        lines = mask.swapaxes(0, axis)
        before = lines.copy()
        lines[1:] |= before[:-1]
        lines[:-1] |= before[1:]
    return mask


def _maps(level: Level) -> np.ndarray:
    """Per cell of 2×2×2 voxels: the share of the views that see it, and their angular spread."""
    grid, scan = level.grid, level.scan
    spacing = np.array(grid.spacing)
    cells = Grid(tuple(-(-np.array(grid.size) // 2)), tuple(2 * spacing), tuple(grid.origin + spacing / 2))
    seen = coverage(scan, grid=cells.moved(scan.patient.to_world))
    return np.stack([seen.views.T / len(scan), seen.spread.T], axis=-1)


def _facts(level: Level, tuning: Tuning) -> np.ndarray:
    """The errors' scale, the views, the noise, and which directions the views favour."""
    turns = np.exp(2j * np.radians(level.scan.geometry.angles))
    second, fourth = turns.mean(), (turns**2).mean()
    counts = [
        0.35 / np.sqrt(tuning.views + 1),
        np.log(len(turns) / 12) / 2,
        np.log(max(tuning.views, 1) / 12) / 2,
    ]
    noise = np.log1p(min(tuning.noise / 1e-5, 1000)) / 3
    return np.array([*counts, noise, second.real, second.imag, fourth.real, fourth.imag], np.float32)
