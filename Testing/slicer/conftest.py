"""The logic runs on the real scene classes of the slicer-core wheel, with the real worker."""

from dataclasses import replace

import numpy as np
import pytest
import vtk

import eureca
import slicer
from EUReCASlicerLib.logic import Logic
from EUReCASlicerLib.watching import Watcher
from EUReCASlicerLib.workspace import Workspace
from support import exports

ISOCENTRE = (-30.0, 10.0, 20.0)


@pytest.fixture(scope="session")
def sharedLogic(tmp_path_factory):
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene)
    application = slicer.vtkSlicerApplicationLogic()
    application.SetMRMLScene(scene)
    manager, cache = slicer.vtkDataIOManager(), slicer.vtkCacheManager()
    cache.SetRemoteCacheDirectory(str(tmp_path_factory.mktemp("cache")))
    manager.SetCacheManager(cache)
    scene.SetCacheManager(cache)
    scene.SetDataIOManager(manager)
    modules = {"Colors": slicer.vtkSlicerColorLogic(), "Markups": slicer.vtkSlicerMarkupsLogic()}
    for name, module in modules.items():
        module.SetMRMLApplicationLogic(application)
        module.SetMRMLScene(scene)
        application.SetModuleLogic(name, module)
    workspace = Workspace(scene)
    watcher = Watcher(workspace)
    yield Logic(workspace)
    watcher.close()
    workspace.close()


@pytest.fixture
def logic(sharedLogic):
    """With an empty scene, and quick settings."""
    sharedLogic.setMethod("fdk", voxel=5)
    yield sharedLogic
    sharedLogic.cancel()
    sharedLogic.waitUntilIdle()
    slicer.mrmlScene.Clear(False)
    sharedLogic.waitUntilIdle()


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """A torso, and scans about `ISOCENTRE` that do not know where that is: ours, and a plain RTK set.

    Also a TrueBeam export of raw counts, with its CT series inside, and an OBI export with no air scan.
    """
    folder, torso = tmp_path_factory.mktemp("files"), eureca.torso_phantom(4.0)
    geometry = eureca.ConeBeam(
        np.arange(0, 360, 6), sad=1000, sdd=1500, columns=128, rows=72, pixel=(5.6, 5.6)
    )
    scan = replace(eureca.simulate(torso, geometry, isocentre=ISOCENTRE), patient=eureca.PatientFrame("HFS"))
    for name in ("scan", "plain"):
        scan.save(folder / name)
    (folder / "plain" / "scan.json").unlink()
    torso.save(folder / "torso.nrrd")
    # As a vendor would give it: centred on the isocentre, in coordinates of its own.
    about = eureca.Grid.centred((100, 80, 60), 4.0, ISOCENTRE)
    eureca.Volume(torso.on(about), eureca.Grid.centred(about.size, 4.0, (200, -150, 60))).save(
        folder / "vendor.nrrd"
    )
    beam = eureca.ConeBeam(
        np.arange(0, 360, 6), sad=1000, sdd=1500, columns=128, rows=64, pixel=(5.6, 5.6), shift_u=5
    )
    integrals = eureca.simulate(torso, beam).projections
    exports.truebeam(folder / "xim", integrals, beam, "HFS")
    exports.obi(folder / "hnd", integrals, beam, "HFS")
    exports.ct_series(folder / "xim" / "CT", torso)
    return folder


@pytest.fixture
def opened(logic, files):
    logic.openScan(files / "scan", reference=files / "vendor.nrrd").wait()
    return logic


@pytest.fixture
def huAt():
    """The value of a volume node at a point in RAS, by Slicer's own matrices."""

    def value(node, ras):
        toIndex = vtk.vtkMatrix4x4()
        node.GetRASToIJKMatrix(toIndex)
        i, j, k, _ = np.rint(toIndex.MultiplyPoint([*ras, 1])).astype(int)
        return float(slicer.util.arrayFromVolume(node)[k, j, i])

    return value


@pytest.fixture
def saveAndReopen():
    def reopen(logic, folder, between=lambda: None):
        logic.waitUntilIdle()
        scene, bundle = slicer.mrmlScene, str(folder / "scene.mrb")
        assert scene.WriteToMRB(bundle)
        scene.Clear(False)
        assert not logic.state.scan.key and not logic.results()
        between()
        assert scene.ReadFromMRB(bundle, False)
        logic.waitUntilIdle()

    return reopen
