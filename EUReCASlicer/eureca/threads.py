"""One pool of threads for work that releases the GIL."""

import functools
import itertools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


def thread_count() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS."""
    from numba import config

    return int(config.NUMBA_NUM_THREADS)


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Keyed by process, as a forked child inherits no threads."""
    return ThreadPoolExecutor(thread_count(), thread_name_prefix="eureca")


def split(count: int, work: Callable[[int, int], object], per_thread: int = 2) -> None:
    """Call `work(start, stop)` in parallel on ranges that together cover 0 … count. Do not nest."""
    pieces = min(count, thread_count() * per_thread)
    if pieces <= 1 or thread_count() == 1:
        work(0, count)
        return
    ranges = itertools.pairwise(count * piece // pieces for piece in range(pieces + 1))
    list(_pool(os.getpid()).map(lambda bounds: work(*bounds), ranges))


def for_each(count: int, work: Callable[[int], object]) -> None:
    """Call `work(index)` in parallel for 0 … count − 1."""
    split(count, lambda start, stop: list(map(work, range(start, stop))))
