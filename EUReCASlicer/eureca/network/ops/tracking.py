"""Progress from deep inside a forward pass, without a callback in every signature."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from eureca.progress import Progress


@dataclass
class _Tracker:
    progress: Progress
    message: str = ""
    start: float = 0.0
    end: float = 0.0
    done: float = 0.0


_current: ContextVar[_Tracker | None] = ContextVar("tracker", default=None)


@contextmanager
def tracking(progress: Progress) -> Iterator[None]:
    """Send what `announce` and `report` say inside this block to `progress`."""
    token = _current.set(_Tracker(progress))
    try:
        yield
    finally:
        _current.reset(token)


def announce(message: str, share: float) -> None:
    """Begin a stage that takes `share` of the whole."""
    if tracker := _current.get():
        tracker.message, tracker.start, tracker.end = message, tracker.end, min(tracker.end + share, 1.0)
        report()


def report(fraction: float = 0.0) -> None:
    """Say that at least `fraction` of the stage is done, which also gives the caller a chance to cancel."""
    if tracker := _current.get():
        tracker.done = max(tracker.done, tracker.start + fraction * (tracker.end - tracker.start))
        tracker.progress(tracker.done, tracker.message)
