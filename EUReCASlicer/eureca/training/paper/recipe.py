"""What a config of the kind "paper" says. The defaults are the paper's; docs/training.md explains each."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from eureca.errors import Refusal, require_range
from eureca.geometry.machines import machine_named
from eureca.network.config import Architecture, Frame
from eureca.training.paper.views import Views
from eureca.training.schedule import Schedule
from eureca.training.selection import Selection
from eureca.training.tables import from_table


@dataclass(frozen=True)
class Augmentation:
    """`blades`, `procedural` and `inserts` are shares of the samples. From `machines` on, all is off."""

    rotation_degrees: float = 5.0
    shift_mm: float = 5.0
    unmoved: float = 1 / 3
    blades: float = 0.2
    blade_depth: float = 0.07
    machines: tuple[str, ...] = ()
    photons: tuple[float, float] | None = None
    scatter: float = 0.0
    deformation_mm: float = 0.0
    procedural: float = 0.0
    inserts: float = 0.0

    def __post_init__(self) -> None:
        limits = {
            "rotation_degrees": 45,
            "shift_mm": 50,
            "blade_depth": 0.4,
            "scatter": 5,
            "deformation_mm": 30,
        }
        for name in (*limits, "unmoved", "blades", "procedural", "inserts"):
            require_range(name, getattr(self, name), 0, limits.get(name, 1))
        if self.photons:
            require_range("The least of photons", self.photons[0], 10, 1e12)
            require_range("The most of photons", self.photons[1], self.photons[0], 1e12)
        for name in self.machines:
            machine_named(name)


@dataclass(frozen=True)
class LossWeights:
    l1: float = 50.0
    ssim: float = 50.0
    maga: float = 1.0
    render: float = 0.0
    l2: float = 0.0

    def __post_init__(self) -> None:
        for name, weight in vars(self).items():
            require_range(name, weight, 0, 1e6)
        if not any(vars(self).values()):
            raise Refusal("Every weight is 0. Give one above 0.")


@dataclass(frozen=True)
class Resources:
    """Time against memory. These may change when a run resumes. A chunk of 0 means no recomputing."""

    view_chunk: int = 16
    node_chunk: int = 8192
    workers: int = 4
    cache_gb: float = 4.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require_range(name, value, 0, 256 if name == "workers" else 1e9)


@dataclass(frozen=True)
class EarlyFrame:
    """A cheaper frame for a `share` of the steps. No weight depends on a size, so learning carries over."""

    share: float
    frame: Frame

    def __post_init__(self) -> None:
        require_range("share", self.share, 0, 1)


@dataclass(frozen=True)
class Recipe:
    """All but the [schedule], whose length may follow from the number of CTs."""

    seed: int = 42
    epochs: int = 50
    draws_per_ct: int = 5
    start_from: str | None = None
    first: str | None = None
    backbone: str = "none"
    backbone_rate: float = 0.1
    zero_fdk: bool = False
    source_voxel: float | None = None
    review_cts: int = 30
    data: Selection = field(default_factory=Selection)
    frame: Frame | None = None
    early: tuple[EarlyFrame, ...] = ()
    architecture: Architecture = field(default_factory=Architecture)
    views: tuple[Views, ...] = (Views(),)
    augmentation: Augmentation = field(default_factory=Augmentation)
    loss: LossWeights = field(default_factory=LossWeights)
    resources: Resources = field(default_factory=Resources)

    def __post_init__(self) -> None:
        require_range("seed", self.seed, 0, 2**62)
        require_range("backbone_rate", self.backbone_rate, 0, 10)
        for name in ("epochs", "draws_per_ct", "review_cts"):
            require_range(name, getattr(self, name), 1, 1e6)
        if self.source_voxel is not None:
            require_range("source_voxel", self.source_voxel, 0.2, 32, "mm")
        if not self.views:
            raise Refusal("views is empty. Give at least one [[views]] table.")
        if sum(early.share for early in self.early) >= 1:
            raise Refusal("The early frames leave no steps for the model's own. Lower their shares.")

    def early_frame(self, fraction: float) -> Frame | None:
        """The frame when `fraction` of the run is done, unless that is the model's own."""
        for early in self.early:
            fraction -= early.share
            if fraction < 0:
                return early.frame
        return None


def read_recipe(table: dict[str, Any], steps: int | None = None) -> tuple[Recipe, Callable[[int], Schedule]]:
    """The recipe, and the schedule as a function of the number of CTs."""
    rest = dict(table)
    written = rest.pop("schedule", {})
    if not isinstance(written, dict):
        raise Refusal("The config's schedule is not a table. Write its keys under [schedule].")
    recipe = from_table(Recipe, rest)
    written = written if steps is None else {**written, "steps": steps}
    batch = from_table(Schedule, {"steps": 1, **written}, "schedule").batch

    def schedule_for(cts: int) -> Schedule:
        by_epochs = math.ceil(recipe.epochs * recipe.draws_per_ct * cts / batch)
        return from_table(Schedule, {"steps": by_epochs, **written}, "schedule")

    return recipe, schedule_for
