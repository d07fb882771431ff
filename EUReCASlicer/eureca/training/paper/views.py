"""The source angles of a training sample."""

import math
from dataclasses import dataclass

import numpy as np

from eureca.errors import Refusal, require_range
from eureca.geometry import Arc
from eureca.geometry.trajectories import FIXED_VIEWS, trajectory_angles, trajectory_arc
from eureca.network.catalogue import PUBLISHED, TrainedViews
from eureca.network.config import SOURCE_ANGLE_AT_THETA_0
from eureca.network.framing import MAX_VIEWS

_STRATIFIED = ("half-scan", "arc120", "arc90", "arc")
_AS_PUBLISHED = {"half-scan": "eureca_main", "arc120": "eureca_arc120", "arc90": "eureca_arc90"}


@dataclass(frozen=True)
class Views:
    """One trajectory of a run.

    Attributes:
        count: the least and the most views, drawn log-uniformly. Two and four views need none.
        span: in degrees, for the trajectories arc, uniform and random.
        start: the first source angle. By default it is random, except for four views.
        step: the degrees between the angles from which an arc's views are drawn.
        weight: how often this trajectory is drawn, against the others.
    """

    trajectory: str = "half-scan"
    count: tuple[int, int] = (8, 100)
    span: float | None = None
    start: float | None = None
    step: float = 2.0
    weight: float = 1.0

    def __post_init__(self) -> None:
        if self.trajectory in FIXED_VIEWS:
            object.__setattr__(self, "count", (len(FIXED_VIEWS[self.trajectory]),) * 2)
        require_range("The least of count", self.count[0], 2, MAX_VIEWS)
        require_range("The most of count", self.count[1], self.count[0], MAX_VIEWS)
        require_range("step", self.step, 0.01, 10, "degrees")
        require_range("weight", self.weight, 1e-6, 1e6)
        if self._positions() < self.count[0] and self.trajectory in _STRATIFIED:
            raise Refusal(f"The arc has fewer than {self.count[0]} angles {self.step:g}° apart. Lower step.")

    @property
    def arc(self) -> Arc:
        return trajectory_arc(self.trajectory, Arc(0, 360), self.start, self.span)

    def _positions(self) -> int:
        return int(self.arc.span / self.step + 1e-9)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Source angles in degrees, rising along the arc."""
        least, most = self.count
        count = min(int(math.exp(rng.uniform(math.log(least), math.log(most + 1))) + 1e-9), most)
        arc = self.arc
        if self.start is None and self.trajectory != "four":
            arc = Arc(self.step * int(rng.integers(round(360 / self.step))), arc.span)
        if self.trajectory not in _STRATIFIED:
            return trajectory_angles(self.trajectory, arc, count, int(rng.integers(2**62)))
        # Every other one of 2 · least strata gives a view, and the rest fall anywhere on the arc.
        positions = self._positions()
        edges = np.arange(2 * least + 1) * positions // (2 * least)
        parity = int(rng.integers(2))
        strata = zip(edges[parity:-1:2], edges[parity + 1 :: 2], strict=True)
        spread = np.array([rng.integers(low, high) for low, high in strata if high > low], int)
        rest = rng.permutation(np.setdiff1d(np.arange(positions), spread))[: count - len(spread)]
        return arc.start + self.step * np.sort(np.concatenate([spread, rest]))

    def trained(self) -> TrainedViews:
        """What a model may expect after training on these views."""
        arc, (least, most) = self.arc, self.count
        if self.trajectory in FIXED_VIEWS:
            theta = (trajectory_angles(self.trajectory, arc, None) - SOURCE_ANGLE_AT_THETA_0) % 360
            is_fixed = self.start is not None or self.trajectory == "four"
            return TrainedViews(self.count, (arc.span, arc.span), tuple(theta.tolist()) if is_fixed else ())
        if self.trajectory in _STRATIFIED:
            most = min(most, self._positions())
        if self.trajectory in _AS_PUBLISHED:
            return TrainedViews((least, most), PUBLISHED[_AS_PUBLISHED[self.trajectory]].trained.arc)
        # The share of the arc that the fewest views leave open, in nearly all draws.
        gaps = {"uniform": float(arc.is_full), "random": math.log(least) + 4}.get(self.trajectory, 1.5)
        shortest = math.floor(arc.span * max(1 - gaps / least, 0))
        return TrainedViews((least, most), (shortest, arc.span))


def draw_views(mixture: tuple[Views, ...], rng: np.random.Generator) -> np.ndarray:
    weights = np.array([views.weight for views in mixture])
    return mixture[rng.choice(len(mixture), p=weights / weights.sum())].draw(rng)


def trained_views(mixture: tuple[Views, ...]) -> TrainedViews:
    """The ranges that hold those of all the trajectories."""
    known = [views.trained() for views in mixture]
    if len(set(known)) == 1:
        return known[0]
    counts, arcs = [n for one in known for n in one.count], [span for one in known for span in one.arc]
    return TrainedViews((min(counts), max(counts)), (min(arcs), max(arcs)))
