"""The config of a correction model. configs/bundled.toml explains each key."""

from dataclasses import dataclass, field

from eureca.errors import Refusal, require_range
from eureca.geometry.trajectories import TRAJECTORIES
from eureca.network.correction.folder import Description
from eureca.training.schedule import Schedule


@dataclass(frozen=True)
class Pass:
    """One U-Net, and the solver's steps after it."""

    schedule: Schedule
    solver_steps: int = 40


@dataclass(frozen=True)
class Tier:
    """The scans and passes of one level of the pyramid."""

    scans: int
    held_out_scans: int
    patch: tuple[int, int, int]
    passes: tuple[Pass, ...]
    trajectories: dict[str, float]
    lean: float = 1.0
    scale: tuple[float, float] = (0.8, 1.15)
    length_mm: tuple[float, float] = (100.0, 280.0)
    straight: float = 0.0
    cone_ends: bool = True

    def __post_init__(self) -> None:
        require_range("scans", self.scans, 1, 1e6)
        require_range("held_out_scans", self.held_out_scans, 1, 1e6)
        require_range("The number of passes", len(self.passes), 1, 8)
        require_range("straight", self.straight, 0, 1)
        require_range("lean", self.lean, 0.1, 10)
        for values, name, low, high in (
            (self.scale, "scale", 0.3, 2),
            (self.length_mm, "length_mm", 40, 400),
        ):
            require_range(name, values[0], low, high)
            require_range(name, values[1], values[0], high)
        if any(side < 8 or side % 2 for side in self.patch):
            raise Refusal("A patch's sides must be even, and 8 or more.")
        shares = self.trajectories
        if shares.keys() - TRAJECTORIES.keys() or not shares or min(shares.values()) <= 0:
            raise Refusal(f"trajectories gives positive shares to some of {', '.join(TRAJECTORIES)}.")


@dataclass(frozen=True)
class Errors:
    """The U-Net that estimates the error."""

    widths: tuple[int, ...]
    schedule: Schedule


@dataclass(frozen=True)
class Config:
    widths: tuple[int, ...]
    tiers: tuple[Tier, ...]
    errors: Errors
    start_from: str = ""
    repeated: tuple[int, ...] = ()
    chained: bool = False
    seed: int = 0
    voxel: float = 2.0
    views: tuple[int, int] = (2, 100)
    procedural: float = 0.1
    couches: float = 0.0
    held_out: tuple[str, ...] = ()
    weights: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_range("The number of tiers", len(self.tiers), 1, 3)
        require_range("seed", self.seed, 0, 2**31)
        require_range("procedural", self.procedural, 0, 1)
        require_range("couches", self.couches, 0, 1)
        for weight in self.weights.values():
            require_range("A weight", weight, 1e-6, 1e6)
        self.description()

    def description(self) -> Description:
        passes = tuple(
            (len(self.tiers) - 1 - number, turn.solver_steps)
            for number, tier in enumerate(self.tiers)
            for turn in tier.passes
        )
        return Description(
            self.voxel, self.views, self.widths, self.errors.widths, passes, repeated=self.repeated
        )
