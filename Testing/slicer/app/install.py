"""The two steps of a user's installation, each for one start of Slicer: `archive FILE`, then `packages`."""

import sys
import traceback
from importlib import metadata

import slicer


def versions():
    return {found.name: found.version for found in metadata.distributions()}


def archive(path):
    manager = slicer.app.extensionsManagerModel()
    manager.interactive = False
    assert manager.installExtension(path), "the extension manager refused the archive"
    assert manager.isExtensionInstalled("EUReCA")


def packages():
    assert hasattr(slicer.modules, "eurecaslicer"), "the module was not loaded after the restart"
    from EUReCASlicer import EUReCASlicerLogic
    from EUReCASlicerLib.packages import missing

    before = versions()
    EUReCASlicerLogic().installPackages()
    assert not missing("core")
    assert before.items() <= versions().items(), "a package that Slicer had was changed"


try:
    {"archive": archive, "packages": packages}[sys.argv[1]](*sys.argv[2:])
    status = 0
except Exception:
    traceback.print_exc()
    status = 1
sys.exit(status)
