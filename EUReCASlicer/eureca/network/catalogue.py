"""The five published models, and which views each was trained for."""

from dataclasses import dataclass

import numpy as np

from eureca.errors import Refusal
from eureca.geometry.arcs import separation
from eureca.network.angular import arc_order, span
from eureca.network.config import SOURCE_ANGLE_AT_THETA_0

SPAN_SLACK = 3.0  # degrees
FIXED_ANGLE_SLACK = 1.5


@dataclass(frozen=True)
class TrainedViews:
    """The least and most views and degrees of arc in training, and the angles θ if they never varied."""

    count: tuple[int, int]
    arc: tuple[float, float]
    fixed: tuple[float, ...] = ()

    def __str__(self) -> str:
        if self.fixed:
            angles = ", ".join(f"{theta + SOURCE_ANGLE_AT_THETA_0:g}" for theta in self.fixed)
            return f"{len(self.fixed)} views at source angles {angles}° (head-first supine)"
        count, arc = (
            f"{low:g}" if low == high else f"{low:g}–{high:g}" for low, high in (self.count, self.arc)
        )
        return f"{count} views over {arc}°"

    def include(self, angles: np.ndarray) -> bool:
        """Whether views at these angles θ are like those of training."""
        if not self.count[0] <= len(angles) <= self.count[1]:
            return False
        if self.fixed:
            return bool(separation(angles[arc_order(angles)], self.fixed).max() <= FIXED_ANGLE_SLACK)
        return self.arc[0] - SPAN_SLACK <= span(angles) <= self.arc[1] + SPAN_SLACK


@dataclass(frozen=True)
class PublishedModel:
    """`mode` is the name of its trajectory in train_opt.ini."""

    name: str
    trained: TrainedViews
    mode: str | None


PUBLISHED = {
    model.name: model
    for model in (
        PublishedModel("eureca_main", TrainedViews((8, 100), (172, 211)), "halcyon"),
        PublishedModel("eureca_arc120", TrainedViews((15, 50), (108, 120)), "shortarc120"),
        PublishedModel("eureca_arc90", TrainedViews((15, 45), (80, 90)), "shortarc"),
        PublishedModel("eureca_4view", TrainedViews((4, 4), (134, 134), (0, 44, 90, 134)), None),
        PublishedModel("eureca_2ortho", TrainedViews((2, 2), (90, 90)), "2orthogonal"),
    )
}


def published_model(name: str) -> PublishedModel:
    if name not in PUBLISHED:
        raise Refusal(f"{name!r} is not a published model. Use one of {', '.join(PUBLISHED)}.")
    return PUBLISHED[name]


def describe_views(angles: np.ndarray) -> str:
    start = (angles[arc_order(angles)[0]] + SOURCE_ANGLE_AT_THETA_0) % 360
    return f"{len(angles)} views over {span(angles):.0f}° from {start:.0f}°"


def suitable_model(angles: np.ndarray) -> PublishedModel:
    """The published model that was trained for views at these angles θ."""
    for model in PUBLISHED.values():
        if model.trained.include(angles):
            return model
    known = "; ".join(str(model.trained) for model in PUBLISHED.values())
    raise Refusal(
        f"No published model was trained for {describe_views(angles)}. They know: {known}. "
        "Choose such views, for example with --trajectory half-scan --views 20, "
        "or use the method iterative."
    )
