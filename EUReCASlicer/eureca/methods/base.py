"""What every method takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from eureca.geometry import Grid
from eureca.progress import Progress
from eureca.scan import Scan

PRECISIONS = ("auto", "fp32", "bf16")


@dataclass(frozen=True)
class Settings:
    """The user's choices. A method reads those that concern it."""

    device: str = "auto"
    model: str | Path | None = None
    precision: str = "auto"


@dataclass(frozen=True)
class Outcome:
    """A method's volume, float32 HU indexed [z, y, x], and its account of how it was made.

    `details` goes into the provenance, so it holds only JSON values, and no paths or patient identity.
    `error_hu` is the half-width of a 90% interval about each voxel, if the method can tell.
    """

    hu: np.ndarray
    details: dict[str, Any] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    error_hu: np.ndarray | None = None


Method = Callable[[Scan, Grid, Settings, Progress], Outcome]
"""The scan is head-first supine, with at least two views and finite values wherever it is not masked.
The grid is axis-aligned, in LPS about the isocentre."""
