"""What the panel and all scripts share for one scene: its state, the worker, and the work in hand."""

from collections.abc import Callable, Coroutine
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

from eureca.errors import Refusal
from eureca.worker.server import Message
from EUReCASlicerLib import packages
from EUReCASlicerLib.scene import layouts, views
from EUReCASlicerLib.scene.exchange import Exchange
from EUReCASlicerLib.scene.state import Node, State
from EUReCASlicerLib.tasks import Cancelled, Scheduler, Task
from EUReCASlicerLib.worker import Worker

T = TypeVar("T")


@dataclass(frozen=True)
class Notice:
    """Something that the user should read. `level` is info, warning or error.

    `retry` starts the job that failed once more.
    """

    level: str
    text: str
    error: Exception | None = None
    retry: Callable[[], object] | None = None


class Workspace:
    """
    Attributes:
        job: the long task that is running, or was the last to. There is one at a time.
        findings: the latest value of each preview by its name, and `problems` why there is none.
        listeners: called after any change.
    """

    def __init__(self, scene: Any) -> None:
        self.scene, self.state, self.worker = scene, State(scene), Worker()
        self.exchange = Exchange(lambda: self.worker.folder)
        self.scheduler = Scheduler(self.worker.poll)
        self.job: Task[Any] | None = None
        self.notice: Notice | None = None
        self.findings: dict[str, Any] = {}
        self.problems: dict[str, Exception] = {}
        self.listeners: list[Callable[[], object]] = []
        self.lost: Refusal | None = None
        """Why the projections of a scene that was loaded cannot be used, until they are found."""
        self.warned: set[str] = set()
        """The warnings that have been given for this scan and reference, each only once."""
        self.simulatedCt: Message | None = None
        """The CT as it was when it was simulated."""
        self.stamps: dict[str, object] = {}
        """What each result's scores and verdict, and each 3D view's miniature, were made from."""
        self.hasGpu: Callable[[], bool] = lambda: False
        """Whether the views are drawn by a graphics card."""
        self.holdViews: Callable[[], None] = lambda: None
        """Keeps the views from being drawn until a later turn of the event loop."""
        self.settledLayout = layouts.current(scene)
        """The layout whose views have been given their size."""
        self._hasPackages = False

    @property
    def isBusy(self) -> bool:
        return self.job is not None and not self.job.finished

    def knows(self, name: str) -> bool:
        """Whether a preview has been asked for."""
        return name in self.findings or name in self.problems or self.scheduler.isFollowing(name)

    def changed(self) -> None:
        if not self.scene.IsBatchProcessing():
            self.holdViews()
            views.update(self.state)
            if self.settledLayout == layouts.current(self.scene):
                views.frame(self.state)
        for listener in self.listeners:
            listener()

    def tell(self, level: str, text: str, error: Exception | None = None) -> None:
        self.notice = Notice(level, text, error)
        self.changed()

    def run(self, title: str, work: Coroutine[None, None, T]) -> Task[T]:
        """Start a job. Its failure also becomes the notice."""
        try:
            self.state.requireReadable()
            if self.isBusy:
                raise Refusal("EUReCA is still working. Wait for that task, or cancel it.")
        except Refusal:
            work.close()
            raise
        self.notice = None
        task = self.job = self.scheduler.start(title, work)
        task.then(lambda _: self.changed(), self._onFailure)
        self.changed()
        return task

    def runRetriable(self, title: str, work: Callable[[], Coroutine[None, None, T]]) -> Task[T]:
        """Start a job that may first need a package or a model, so that the panel can then go on with it."""

        def offer(_: Exception) -> None:
            self.notice = self.notice and replace(self.notice, retry=lambda: self.runRetriable(title, work))

        return self.run(title, work()).then(onError=offer)

    def preview(self, name: str, work: Callable[[], Coroutine[None, None, T]]) -> Task[T]:
        """Bring `findings[name]` up to date, beside any job."""

        async def noted() -> T:
            try:
                value = self.findings[name] = await work()
                self.problems.pop(name, None)
                return value
            except Cancelled:
                raise
            except Exception as error:
                self.findings.pop(name, None)
                self.problems[name] = error
                raise
            finally:
                self.changed()

        isNew = not self.scheduler.isFollowing(name)
        task = self.scheduler.follow(name, noted)
        return task.then(onError=_raiseIfFault) if isNew else task

    async def call(
        self, name: str, onPartial: Callable[[Any], object] | None = None, /, **arguments: Any
    ) -> Any:
        """Ask the worker. Its progress becomes the running task's, and its warnings the notice."""
        if not self._hasPackages:
            packages.require("core")
            self._hasPackages = True
        task = self.scheduler.current

        def onMessage(message: Message) -> None:
            if "fraction" in message and task:
                task.report(message["fraction"], message["step"])
            elif "partial" in message and onPartial:
                onPartial(message["partial"])
            elif fresh := [text for text in message.get("warnings", ()) if text not in self.warned]:
                self.warned.update(fresh)
                if self.notice is None or self.notice.level != "error":
                    self.notice = Notice("warning", "\n".join(dict.fromkeys(fresh)))

        return await self.worker.call(name, arguments, onMessage)

    async def shared(self, node: Node | None) -> Message | None:
        return None if node is None else await self.exchange.share(node)

    async def scanArguments(self, evenIfLost: bool = False) -> Message:
        """How the worker is told of the open scan and its reference."""
        if self.lost and not evenIfLost:
            raise self.lost
        scan, source = self.state.scan, self.state.source
        if not scan.key:
            raise Refusal("No scan is open. Open or simulate one first.")
        if source.path is None and self.simulatedCt is None:
            if (ct := self.state.linked("CT")) is None:
                raise Refusal("The CT that this scan was simulated from is not in the scene. Simulate again.")
            self.rememberCt(await self.exchange.share(ct) | {"affine": scan.ctAffine})
        changes = asdict(self.state.changes)
        return {
            "scan": {"key": scan.key, "source": asdict(source), "changes": changes, "ct": self.simulatedCt},
            "reference": await self.shared(self.state.linked("Reference")),
        }

    def rememberCt(self, description: Message | None) -> None:
        self.simulatedCt = description
        self.exchange.pin(description["file"] if description else None)

    def reset(self) -> None:
        """Drop all that belonged to the scene."""
        self.scheduler.cancelAll()
        self.rememberCt(None)
        self.exchange.clear()
        self.notice, self.lost, self.stamps = None, None, {}
        for name in (self.findings.keys() | self.problems.keys()) - {"models"}:
            self.findings.pop(name, None)
            self.problems.pop(name, None)

    def close(self) -> None:
        self.listeners.clear()
        self.reset()
        self.worker.close()

    def _onFailure(self, error: Exception) -> None:
        self.tell("info" if isinstance(error, Cancelled) else "error", str(error), error)
        _raiseIfFault(error)


def _raiseIfFault(error: Exception) -> None:
    """A fault of ours must reach the log, even if nobody waits for the task."""
    if not isinstance(error, Refusal):
        raise error
