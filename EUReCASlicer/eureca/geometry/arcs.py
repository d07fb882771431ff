"""The part of the circle that a set of source angles covers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Arc(NamedTuple):
    """From `start`, through `span` degrees of rising source angle."""

    start: float
    span: float

    @property
    def is_full(self) -> bool:
        return self.span >= 360

    def along(self, angles: ArrayLike, slack: float = 1e-6) -> np.ndarray:
        """Degrees from the start to each angle. Those within `slack` before it come out negative."""
        return (np.asarray(angles, dtype=np.float64) - self.start + slack) % 360 - slack


def covered_arc(angles: ArrayLike) -> Arc:
    """The arc from the first view to the last, whatever their order, or the full circle.

    Views go all the way round unless one gap stands out from the others, so neither jitter nor a few
    dropped frames make a short scan.
    """
    given = np.asarray(angles, dtype=np.float64) % 360
    ordered = np.sort(given)
    gaps = np.diff(ordered, append=ordered[0] + 360)
    widest = int(np.argmax(gaps))
    gap, others = float(gaps[widest]), np.delete(gaps, widest)
    if gap <= 180 and (gap < 20 or gap < 2 * others.max() or gap < 2.5 * others.mean()):
        return Arc(float(given[0]), 360.0)
    return Arc(float(ordered[(widest + 1) % len(ordered)]), 360 - gap)


def separation(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """The smaller angle between two directions, in degrees."""
    return np.abs((np.subtract(first, second) + 180) % 360 - 180)
