"""What needs the running application: the timer behind the tasks, and installing packages."""

import functools
import importlib.util
import os
import subprocess
import tempfile
import time
from pathlib import Path

import qt

import slicer
from eureca.errors import Refusal
from EUReCASlicerLib import drawing, packages
from EUReCASlicerLib.scene import layouts
from EUReCASlicerLib.watching import Watcher
from EUReCASlicerLib.workspace import Workspace

_BUSY_INTERVAL_MS, _IDLE_INTERVAL_MS = 5, 250


@functools.cache
def sharedWorkspace() -> Workspace:
    """One for the panel and every script, so that they share the worker and its scan."""
    layouts.register(slicer.mrmlScene)
    workspace = Workspace(slicer.mrmlScene)
    timer, views = qt.QTimer(slicer.app), drawing.Drawing()
    hasViews = bool(slicer.util.mainWindow() and slicer.app.layoutManager())

    @functools.cache
    def prepareOnce() -> None:
        workspace.scheduler.start("Preparing the views", views.prepareViews())

    def tick() -> None:
        if hasViews and workspace.isBusy:
            prepareOnce()
        began = time.monotonic()
        if not views.isBehind:
            views.hold()
            workspace.scheduler.tick(drawing.TURN_SECONDS)
        views.catchUp(began)
        isIdle = workspace.scheduler.isIdle and not (workspace.worker.isStopping or views.isBehind)
        timer.setInterval(_IDLE_INTERVAL_MS if isIdle else _BUSY_INTERVAL_MS)

    def holdViews() -> None:
        views.hold()
        timer.start(0)

    def onLayoutChanged(_: int) -> None:
        views.stagger3D()
        holdViews()

    def close() -> None:
        watcher.close()
        workspace.close()
        timer.disconnect("timeout()", tick)

    timer.connect("timeout()", tick)
    workspace.scheduler.wake = lambda: timer.start(0)
    workspace.hasGpu = drawing.hasGpu
    if hasViews:
        workspace.holdViews = holdViews
        slicer.app.layoutManager().connect("layoutChanged(int)", onLayoutChanged)
        drawing.keepLabelsWhole()
    watcher = Watcher(workspace)
    slicer.app.connect("aboutToQuit()", close)
    return workspace


def install(workspace: Workspace, feature: str) -> None:
    """Install what `packages.missing` lists. The caller has the user's consent."""
    absent = packages.missing(feature)
    with tempfile.TemporaryDirectory(prefix="eureca-") as folder:
        pinned = Path(folder, "constraints.txt")
        pinned.write_text(packages.constraints(absent), encoding="utf-8")
        if packages.TORCH in absent:
            absent.remove(packages.TORCH)
            _installTorch(pinned)
        try:
            if absent:
                slicer.util.pip_install(["--only-binary", ":all:", "--constraint", str(pinned), *absent])
        except subprocess.CalledProcessError:
            raise Refusal(
                f"{', '.join(absent)} could not be installed beside the packages that Slicer has. "
                "Check the connection and any proxy. The Python console shows pip's own account."
            ) from None
    workspace.worker.stop()  # the next one sees the new packages


def _installTorch(constraints: Path) -> None:
    packages.checkTorchFits()
    if importlib.util.find_spec("PyTorchUtils") is None:
        raise Refusal(
            "PyTorch is installed through Slicer's PyTorch extension. Add that in the Extensions Manager, "
            "restart Slicer, and try again. The iterative method works without it."
        )
    import PyTorchUtils

    before = os.environ.get("PIP_CONSTRAINT", "")
    os.environ["PIP_CONSTRAINT"] = f"{before} {constraints.as_uri()}".strip()  # it takes no options for pip
    try:
        PyTorchUtils.PyTorchUtilsLogic().installTorch(
            torchVersionRequirement=packages.TORCH.removeprefix("torch")
        )
    except (subprocess.CalledProcessError, ImportError, OSError):
        raise Refusal(
            "PyTorch could not be installed. Try it in the PyTorch Utils module, which says why."
        ) from None
    finally:
        os.environ.pop("PIP_CONSTRAINT")
        if before:
            os.environ["PIP_CONSTRAINT"] = before
