"""Keeping a run fed: which CT a sample takes, a cache of CTs, and samples made ahead on threads."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from eureca.volume import Volume

T = TypeVar("T")


def ct_for(index: int, cts: int, draws: int, batch: int, seed: int) -> int:
    """Each place in the batch stays on a CT for `draws` steps. Each epoch visits all CTs, in a new order."""
    step, place = divmod(index, batch)
    epoch, visit = divmod(step // draws * batch + place, cts)
    return int(np.random.default_rng([seed, 0, epoch]).permutation(cts)[visit])


class CtCache:
    """Keeps the CTs that were used last, up to `limit` bytes. Threads that want the same one share a read."""

    def __init__(self, load: Callable[[Path], Volume], limit: float) -> None:
        self._load, self._limit = load, limit
        self._kept: OrderedDict[Path, Volume] = OrderedDict()
        self._reading: dict[Path, threading.Lock] = {}
        self._lock = threading.Lock()

    def __getitem__(self, path: Path) -> Volume:
        with self._reading.setdefault(path, threading.Lock()):
            ct = self._kept.get(path) or self._load(path)
            with self._lock:
                self._kept[path] = ct
                self._kept.move_to_end(path)
                while len(self._kept) > 1 and sum(x.hu.nbytes for x in self._kept.values()) > self._limit:
                    self._kept.popitem(last=False)
            return ct


class Ahead(Generic[T]):
    """`make(index)`, for indices that are asked for in steps of `stride`. Without workers, on demand."""

    def __init__(self, make: Callable[[int], T], workers: int, stride: int, stop: int) -> None:
        self._make, self._reach, self._stride, self._stop = make, 2 * workers * stride, stride, stop
        self._pool = ThreadPoolExecutor(max(workers, 1), thread_name_prefix="eureca-samples")
        self._pending: dict[int, Future[T]] = {}

    def __getitem__(self, index: int) -> T:
        if not self._reach:
            return self._make(index)
        for later in range(index, min(index + self._reach + 1, self._stop), self._stride):
            if later not in self._pending:
                self._pending[later] = self._pool.submit(self._make, later)
        return self._pending.pop(index).result()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
