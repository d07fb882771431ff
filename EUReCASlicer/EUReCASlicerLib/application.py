"""What needs the running application: the timer behind the tasks, and installing packages."""

import functools
import importlib.util
import os
import re
import subprocess
import tempfile
from pathlib import Path

import qt

import slicer
from eureca.errors import Refusal
from EUReCASlicerLib import packages
from EUReCASlicerLib.scene import layouts
from EUReCASlicerLib.watching import Watcher
from EUReCASlicerLib.workspace import Workspace

_BUSY_INTERVAL_MS, _IDLE_INTERVAL_MS = 5, 250
_ROOMY_WIDTH = 1600
_SOFTWARE_RENDERER = re.compile(
    "renderer string:.*(llvmpipe|softpipe|swiftshader|software|basic render)", re.I
)


@functools.cache
def sharedWorkspace() -> Workspace:
    """One for the panel and every script, so that they share the worker and its scan."""
    layouts.register(slicer.mrmlScene)
    workspace = Workspace(slicer.mrmlScene)
    timer = qt.QTimer(slicer.app)

    def tick() -> None:
        workspace.scheduler.tick()
        timer.setInterval(
            _IDLE_INTERVAL_MS
            if workspace.scheduler.isIdle and not workspace.worker.isStopping
            else _BUSY_INTERVAL_MS
        )

    def close() -> None:
        timer.stop()
        watcher.close()
        workspace.close()

    timer.connect("timeout()", tick)
    workspace.scheduler.wake = lambda: timer.start(0)
    workspace.hasGpu = _hasGpu
    if slicer.util.mainWindow() and (manager := slicer.app.layoutManager()):
        manager.connect("layoutChanged(int)", lambda _: _keepLabelsWhole())
        _keepLabelsWhole()
    watcher = Watcher(workspace)
    slicer.app.connect("aboutToQuit()", close)
    return workspace


def _keepLabelsWhole() -> None:
    """In a narrow view, Slicer would squeeze the label to two letters and keep the slice's offset."""
    isRoomy = slicer.util.mainWindow().width >= _ROOMY_WIDTH
    for view in (layouts.PROJECTION, *layouts.COVERAGE, *layouts.COMPARED):
        if widget := slicer.app.layoutManager().sliceWidget(view.tag):
            widget.sliceController().sliceOffsetSlider().spinBoxVisible = isRoomy


@functools.cache
def _hasGpu() -> bool:
    """Asked once a 3D view is on show. Remote desktops and virtual machines often draw in software."""
    manager = slicer.app.layoutManager()
    views = (
        [manager.threeDWidget(index).threeDView() for index in range(manager.threeDViewCount)]
        if manager
        else []
    )
    reports = [view.renderWindow().ReportCapabilities() for view in views if view.visible][:1]
    return any(not _SOFTWARE_RENDERER.search(report) for report in reports)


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
            "restart Slicer, and try again."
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
