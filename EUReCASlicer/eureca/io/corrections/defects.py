"""Dead and stuck pixels."""

import numpy as np

_AROUND = np.array([(dr, dc) for dr in (-1, 0, 1) for dc in (-1, 0, 1) if dr or dc]).T[:, None, :]


def stuck_pixels(air: np.ndarray) -> np.ndarray:
    """Those that differ by a third from the median of five along their row, or along their column."""
    found = np.zeros(air.shape, bool)
    for axis in (0, 1):
        lines = np.pad(air.swapaxes(0, axis), ((2, 2), (0, 0)), "reflect")
        a, b, here, d, e = (lines[shift : len(lines) - 4 + shift] for shift in range(5))
        low, high = (
            np.maximum(np.minimum(a, b), np.minimum(d, e)),
            np.minimum(np.maximum(a, b), np.maximum(d, e)),
        )
        median = np.clip(here, np.minimum(low, high), np.maximum(low, high))
        found |= (np.abs(here - median) > median / 3).swapaxes(0, axis)
    return found


def repair(image: np.ndarray, bad: np.ndarray) -> None:
    """Give each bad pixel the mean of its good neighbours, in place. One that has none stays as it is."""
    where = np.flatnonzero(bad)
    rows, columns = np.array(np.divmod(where, image.shape[1]))[:, :, None] + _AROUND
    around = np.clip(rows, 0, image.shape[0] - 1), np.clip(columns, 0, image.shape[1] - 1)
    good = ~bad[around]
    count = good.sum(axis=1)
    image.flat[where[count > 0]] = (image[around] * good).sum(axis=1)[count > 0] / count[count > 0]
