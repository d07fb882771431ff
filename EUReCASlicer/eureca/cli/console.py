"""Progress and warnings, on standard error. Results go to standard output."""

import logging
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from eureca.progress import Progress

_QUIET_SECONDS = 1.0
_LINE_SECONDS = 5.0


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal, and a line every few seconds in a log. Short work shows nothing."""
    from tqdm import tqdm

    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(total=1.0, bar_format=layout, delay=_QUIET_SECONDS, leave=False, disable=None) as bar:
        due = time.monotonic() + _QUIET_SECONDS

        def report(fraction: float, step: str) -> None:
            nonlocal due
            if not bar.disable:
                bar.set_description_str(step, refresh=False)
                bar.update(min(fraction, 1.0) - bar.n)
            elif fraction < 1 and time.monotonic() >= due:
                print(f"{step}: {fraction:.0%}", file=sys.stderr, flush=True)
                due = time.monotonic() + _LINE_SECONDS

        yield report


@contextmanager
def console_log() -> Iterator[None]:
    """Show the core's notes and warnings."""
    log, handler = logging.getLogger("eureca"), _Handler()
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL")  # a damaged image gets our own message
            yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def say(line: str) -> None:
    """A line that does not disturb a progress bar."""
    from tqdm import tqdm

    tqdm.write(line, file=sys.stderr)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())
