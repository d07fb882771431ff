"""Work that goes on between the application's events: coroutines, advanced by a timer or by waiting."""

from __future__ import annotations

import math
import time
import types
from collections.abc import Callable, Coroutine, Generator
from typing import Any, Generic, TypeVar

from eureca.errors import Refusal

T = TypeVar("T")

_WAIT_INTERVAL = 0.003


class Cancelled(Refusal):
    def __init__(self) -> None:
        super().__init__("Cancelled.")


@types.coroutine
def pause() -> Generator[None, None, None]:
    """Give the application a turn."""
    yield


def secondsLeft(elapsed: float, fraction: float, expected: float | None) -> float:
    """From the `expected` total at first, and from the work's own pace from a third on. 0 if unknown."""
    if expected is None:
        return elapsed * (1 - fraction) / fraction if fraction > 0.05 else 0
    weight = min(3 * fraction, 1)
    return (1 - fraction) * ((1 - weight) * expected + elapsed / max(fraction, 1 / 3))


class Task(Generic[T]):
    """Work that has begun. Block on it with `wait`, or be called back through `then`.

    Attributes:
        fraction, step: how far it has come.
        error: why it failed, once it is `finished`. A `Refusal` has a message for the user.
    """

    def __init__(self, title: str, work: Coroutine[None, None, T], scheduler: Scheduler) -> None:
        self.title, self.fraction, self.step = title, 0.0, title
        self.began, self.finished = time.monotonic(), False
        self.error: Exception | None = None
        self._value: T
        self._work, self._scheduler = work, scheduler
        self._running = self._cancelled = False
        self._onFinish: list[Callable[[], object]] = []
        self._onProgress: list[Callable[[float, str], object]] = []

    def wait(self) -> T:
        """Block until the work is done. Returns its value, or raises its error."""
        while not self.finished:
            self._scheduler.tick()
            time.sleep(_WAIT_INTERVAL)
        return self._outcome()

    def then(
        self,
        onDone: Callable[[T], object] | None = None,
        onError: Callable[[Exception], object] | None = None,
        onProgress: Callable[[float, str], object] | None = None,
    ) -> Task[T]:
        """The callbacks run on the main thread. After `cancel`, `onError` is given `Cancelled`."""

        def report() -> None:
            if self.error is None and onDone:
                onDone(self._value)
            elif self.error is not None and onError:
                onError(self.error)

        if onProgress:
            self._onProgress.append(onProgress)
        if self.finished:
            report()
        else:
            self._onFinish.append(report)
        return self

    def cancel(self) -> None:
        self._cancelled = True
        self.advance()

    def __await__(self) -> Generator[None, None, T]:
        while not self.finished:
            yield
        return self._outcome()

    def report(self, fraction: float, step: str) -> None:
        self.fraction, self.step = fraction, step
        for callback in self._onProgress:
            callback(fraction, step)

    def advance(self) -> None:
        """Run up to the next pause."""
        if self.finished or self._running:
            return
        outer, self._scheduler.current, self._running = self._scheduler.current, self, True
        try:
            self._work.throw(Cancelled()) if self._cancelled else self._work.send(None)
            return
        except StopIteration as stop:
            self._value = stop.value
        except Exception as error:
            self.error = error
        finally:
            self._scheduler.current, self._running = outer, False
        self.finished = True
        for callback in self._onFinish:
            callback()

    def _outcome(self) -> T:
        if self.error is not None:
            raise self.error
        return self._value


class Scheduler:
    """Holds the unfinished tasks. `poll` is called before each round, and `wake` when one is added."""

    def __init__(self, poll: Callable[[], None]) -> None:
        self.current: Task[Any] | None = None
        self.wake: Callable[[], object] = lambda: None
        self._poll = poll
        self._tasks: list[Task[Any]] = []
        self._followers: dict[str, Task[Any]] = {}
        self._outdated: set[str] = set()

    @property
    def isIdle(self) -> bool:
        return all(task.finished for task in self._tasks)

    def start(self, title: str, work: Coroutine[None, None, T]) -> Task[T]:
        task = Task(title, work, self)
        self._tasks.append(task)
        self.wake()
        return task

    def follow(self, name: str, work: Callable[[], Coroutine[None, None, T]]) -> Task[T]:
        """Keep something up to date: however often this is called, one more run follows the present one."""

        async def untilCurrent() -> T:
            while True:
                self._outdated.discard(name)
                try:
                    value = await work()
                except Refusal as refusal:
                    if isinstance(refusal, Cancelled) or name not in self._outdated:
                        raise
                else:
                    if name not in self._outdated:
                        return value

        self._outdated.add(name)
        if not self.isFollowing(name):
            self._followers[name] = self.start(name, untilCurrent())
        return self._followers[name]

    def isFollowing(self, name: str) -> bool:
        return name in self._followers and not self._followers[name].finished

    def cancelFollowers(self) -> None:
        for task in list(self._followers.values()):
            task.cancel()

    def cancelAll(self) -> None:
        for task in list(self._tasks):
            task.cancel()

    def tick(self, seconds: float = math.inf) -> None:
        """Advance each task once. When the `seconds` are used up, the rest wait for the next round."""
        deadline = time.monotonic() + seconds
        self._poll()
        for task in list(self._tasks):
            task.advance()
            if time.monotonic() > deadline:
                break
        self._tasks = [task for task in self._tasks if not task.finished]

    def waitUntilIdle(self) -> None:
        while not self.isIdle:
            self.tick()
            time.sleep(_WAIT_INTERVAL)
