"""What a request asks for, as plain values. Applications import this, so it needs no package.

Scenes store these fields by name: add new ones with defaults, and never rename one or change its meaning.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from eureca.methods import DEFAULT_METHOD

BY_HAND = "by-hand"
"""The trajectory of views that were picked one by one."""
SUITABLE = "published"
"""In place of a model: the published one that was trained for the chosen views."""


@dataclass(frozen=True)
class Source:
    """Where a scan comes from: the files at `path`, or else a simulation of a CT that is sent along.

    The fields up to `geometry` are arguments of `load`, those from `air` to `calibration` of `Corrections`,
    and the rest of `simulate`.

    Attributes:
        binning: of the simulated panel. By default to about 1 mm at the isocentre.
    """

    path: str | None = None
    axes: str | None = None
    position: str | None = None
    mu_water: float | None = None
    geometry: str | None = None
    air: float | str | None = None
    invert: bool = False
    defects: bool = True
    scatter: float | None = None
    beam_hardening: bool | None = None
    kv: float | None = None
    calibration: str | None = None
    machine: str = "halcyon"
    views: int | None = None
    binning: int | None = None
    photons: float | None = None
    isocentre: Sequence[float] | None = None
    rotation: Sequence[float] = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class GeometryChanges:
    """Corrections of a scan's geometry, in mm and degrees. None keeps what the files say.

    A distance or shift replaces the mean over the views, so their recorded flex is kept.
    """

    sad: float | None = None
    sdd: float | None = None
    pixel_u: float | None = None
    pixel_v: float | None = None
    shift_u: float | None = None
    shift_v: float | None = None
    angle_offset: float | None = None


@dataclass(frozen=True)
class Selection:
    """The arguments of `Scan.select`, or the trajectory `BY_HAND` and the indices that were `picked`."""

    trajectory: str = "uniform"
    views: int | None = 20
    start: float | None = None
    span: float | None = None
    seed: int = 0
    picked: Sequence[int] = ()


@dataclass(frozen=True)
class Method:
    """The arguments of `reconstruct`. With `reference_grid` the result has the reference's voxels.

    `model` may also be `SUITABLE`. The methods that use none ignore it.
    """

    method: str = DEFAULT_METHOD
    model: str | None = None
    device: str = "auto"
    precision: str = "auto"
    voxel: float | None = None
    size: Sequence[int] | None = None
    reference_grid: bool = False
