"""The order of views along their arc, and the weights that the network's FDK gives them.

These rules are what the published weights were trained with, oddities included. They are not for an FDK that
users see.
"""

from typing import NamedTuple

import numpy as np

from eureca.network.config import Frame

PARKER_SPANS = (180.0, 270.0)
GAP_CAP = 3  # median gaps


class FdkWeights(NamedTuple):
    redundancy: np.ndarray  # [view, column]
    view: np.ndarray  # [view], in radians


def _round_the_circle(angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The views in rising order from the first one given, and the gap in degrees after each."""
    turned = (np.asarray(angles, np.float64) - float(angles[0])) % 360
    order = np.argsort(turned, kind="stable")
    return order, np.diff(turned[order], append=360)


def span(angles: np.ndarray) -> float:
    """The circle less its widest gap, in degrees."""
    return 360 - float(_round_the_circle(angles)[1].max())


def arc_order(angles: np.ndarray) -> np.ndarray:
    """Indices in rising order from the view after the widest gap. In a tie the first view stays first."""
    order, gaps = _round_the_circle(angles)
    return np.roll(order, int(np.argmax(gaps[::-1].round(3))))


def uses_parker(angles: np.ndarray) -> bool:
    return len(angles) >= 3 and PARKER_SPANS[0] <= span(angles) <= PARKER_SPANS[1]


def fdk_weights(angles: np.ndarray, frame: Frame) -> FdkWeights:
    """Parker weights or gap weights, never both. Parker weights suit only views in `arc_order`."""
    if uses_parker(angles):
        return _parker_weights(np.asarray(angles, np.float64), frame)
    return FdkWeights(np.ones((len(angles), frame.columns)), _gap_weights(angles))


def _lower_median(values: np.ndarray) -> float:
    return float(np.sort(values)[(len(values) - 1) // 2])


def _gap_weights(angles: np.ndarray) -> np.ndarray:
    if len(angles) == 1:
        return np.array([np.pi])
    order, gaps = _round_the_circle(angles)
    capped = np.radians(np.minimum(gaps, GAP_CAP * _lower_median(gaps)))
    return ((capped + np.roll(capped, 1)) / 2)[np.argsort(order)]


def _parker_weights(angles: np.ndarray, frame: Frame) -> FdkWeights:
    """The window is always 180° plus the fan, whatever the arc, and every view weighs the same."""
    sense = -1 if _lower_median((np.diff(angles) + 180) % 360 - 180) < 0 else 1
    beta = np.radians(sense * (angles - angles[0]) % 360)[:, None]
    u = frame.cone_beam(angles[:1]).u()[0]
    # Exactly odd in u, so that the first view keeps its weight of 1 in column 0.
    gamma = np.sign(u) * np.arctan(np.abs(u) / frame.source_distance)
    fan = -gamma[0]
    falling = np.sin(np.pi / 4 * (np.pi + 2 * fan - beta) / np.maximum(fan - gamma, 1e-6)) ** 2
    rising = np.sin(np.pi / 4 * beta / np.maximum(fan + gamma, 1e-6)) ** 2
    cases = [beta > np.pi + 2 * fan, beta > np.pi + 2 * gamma, beta < 2 * (fan + gamma)]
    redundancy = np.select(cases, [0.0, falling, rising], 1.0)
    return FdkWeights(redundancy, np.full(len(angles), beta.max() / (len(angles) - 1)))
