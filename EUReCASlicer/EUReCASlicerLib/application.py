"""What needs the running application: the timer behind the tasks, and installing packages."""

import functools
import importlib.util
import re
import subprocess
import tempfile
from pathlib import Path

import qt

import slicer
from eureca.errors import Refusal
from EUReCASlicerLib import packages
from EUReCASlicerLib.watching import Watcher
from EUReCASlicerLib.workspace import Workspace

_BUSY_INTERVAL_MS, _IDLE_INTERVAL_MS = 5, 250
_SOFTWARE_RENDERER = re.compile(
    "renderer string:.*(llvmpipe|softpipe|swiftshader|software|basic render)", re.I
)


@functools.cache
def sharedWorkspace() -> Workspace:
    """One for the panel and every script, so that they share the worker and its scan."""
    workspace = Workspace(slicer.mrmlScene)
    timer = qt.QTimer(slicer.app)

    def tick() -> None:
        workspace.scheduler.tick()
        timer.setInterval(_IDLE_INTERVAL_MS if workspace.scheduler.isIdle else _BUSY_INTERVAL_MS)

    def close() -> None:
        timer.stop()
        watcher.close()
        workspace.close()

    timer.connect("timeout()", tick)
    workspace.scheduler.wake = lambda: timer.start(0)
    workspace.hasGpu = _hasGpu
    watcher = Watcher(workspace)
    slicer.app.connect("aboutToQuit()", close)
    return workspace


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
    if packages.TORCH in absent:
        absent.remove(packages.TORCH)
        _installTorch()
    if absent:
        with tempfile.TemporaryDirectory(prefix="eureca-") as folder:
            pinned = Path(folder, "constraints.txt")
            pinned.write_text(packages.constraints(absent), encoding="utf-8")
            try:
                slicer.util.pip_install(["--only-binary", ":all:", "--constraint", str(pinned), *absent])
            except subprocess.CalledProcessError:
                raise Refusal(
                    f"{', '.join(absent)} could not be installed beside the packages that Slicer has. "
                    "Check the connection and any proxy. The Python console shows pip's own account."
                ) from None
    workspace.worker.stop()  # the next one sees the new packages


def _installTorch() -> None:
    packages.checkTorchFits()
    if importlib.util.find_spec("PyTorchUtils") is None:
        raise Refusal(
            "PyTorch is installed through Slicer's PyTorch extension. Add that in the Extensions Manager, "
            "restart Slicer, and try again."
        )
    import PyTorchUtils

    try:
        PyTorchUtils.PyTorchUtilsLogic().installTorch(
            torchVersionRequirement=packages.TORCH.removeprefix("torch")
        )
    except (subprocess.CalledProcessError, ImportError, OSError):
        raise Refusal(
            "PyTorch could not be installed. Try it in the PyTorch Utils module, which says why."
        ) from None
