"""Progress reports. To cancel the work, raise any exception from the callback."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Called with the fraction done (0 to 1) and the name of the current step."""


def silent(fraction: float, step: str) -> None:
    """Report nothing."""


def portion(progress: Progress, start: float, stop: float) -> Progress:
    """The callback for a part of the work that runs from `start` to `stop` of the whole."""
    return lambda fraction, step: progress(start + fraction * (stop - start), step)
