"""The default method, the choice of a model, and what is said of each result's worth."""

import numpy as np
import pytest
import vtk

import eureca
import slicer
from eureca import Refusal
from EUReCASlicerLib import packages
from EUReCASlicerLib.steps.reconstructing import ModelNeeded

SMALL = {"voxel": 2.5, "size": (160, 112, 24)}
"""Voxels that the bundled model knows, in a thin slab."""


def errorMaps():
    volumes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    return [node for node in volumes if node.GetName() == "Estimated error"]


def test_every_result_is_checked_as_the_core_checks_it(opened, files):
    result, scan = opened.reconstruct().wait(), eureca.load(files / "scan")
    expected = eureca.assess(eureca.reconstruct(scan.select(20), "fdk", voxel=5), scan)
    opened.waitUntilIdle()
    (row,) = opened.scoreRows()
    assert row["residual_used_mm"] == pytest.approx(expected.used.rms_mm, rel=1e-3)
    assert row["residual_unused_mm"] == pytest.approx(expected.unused.rms_mm, rel=1e-3)
    assert row["verdict"] == expected.verdict == opened.assess(result).wait()["verdict"]


def test_a_result_is_checked_against_the_scan_as_it_was_and_again_when_edited(opened, files, tmp_path):
    result = opened.reconstruct("iterative").wait()
    opened.correctScan(shift_u=40).wait()
    assert opened.assess(result).wait()["agrees"]
    slicer.util.arrayFromVolume(result)[:, 30:50, 30:50] += 800
    slicer.util.arrayFromVolumeModified(result)
    assert "disagrees" in opened.assess(result).wait()["verdict"]

    opened.openScan(files / "scan").wait()
    assert not opened.assess(result).wait()["agrees"]
    with pytest.raises(Refusal, match="another scan"):
        opened.saveReport(result, tmp_path / "report.html").wait()


def test_the_error_map_follows_its_result_into_files_and_scenes(opened, tmp_path, saveAndReopen):
    opened.selectViews(12)
    result = opened.reconstruct("refined", **SMALL).wait()
    values = slicer.util.arrayFromVolume(opened.errorMap(result)).copy()
    assert values.shape == (24, 112, 160) and values.min() >= 0 and values.max() > 10

    motion = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    motion.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(np.eye(4) + 7 * np.eye(4, k=3)))
    result.SetAndObserveTransformNodeID(motion.GetID())
    opened.setReference(None).wait()
    opened.saveResult(result, tmp_path / "result.nrrd").wait()
    opened.saveErrorMap(result, tmp_path / "error.nrrd").wait()
    saved = eureca.load_volume(tmp_path / "error.nrrd")
    assert np.allclose(saved.grid.affine, eureca.load_volume(tmp_path / "result.nrrd").grid.affine)
    assert np.array_equal(saved.hu, values)

    found = opened.assess(result).wait()
    saveAndReopen(opened, tmp_path)
    (result,) = opened.results()
    matrices = vtk.vtkMatrix4x4(), vtk.vtkMatrix4x4()
    for node, matrix in zip((result, opened.errorMap(result)), matrices, strict=True):
        node.GetIJKToRASMatrix(matrix)
        assert node.GetParentTransformNode() is not None
    assert matrices[0].GetData() == matrices[1].GetData()
    assert np.array_equal(slicer.util.arrayFromVolume(opened.errorMap(result)), values)
    assert opened.assess(result).wait() == found and found["median_error_hu"] > 0
    opened.saveReport(result, tmp_path / "report.html").wait()
    assert "calibrated on simulation" in (tmp_path / "report.html").read_text("utf-8")

    slicer.mrmlScene.RemoveNode(result)
    opened.waitUntilIdle()
    assert not errorMaps()


def test_the_error_of_another_method_is_estimated_on_request(opened):
    opened.selectViews(12)
    result = opened.reconstruct("fdk", **SMALL).wait()
    assert opened.errorMap(result) is None and opened.assess(result).wait()["median_error_hu"] is None
    assert opened.estimateError(result).wait() is opened.errorMap(result)
    assert opened.assess(result).wait()["median_error_hu"] > 50  # FDK from 12 views is all streaks
    slicer.util.arrayFromVolume(result)[0] = 0
    slicer.util.arrayFromVolumeModified(result)
    opened.waitUntilIdle()
    assert not errorMaps()


def test_without_torch_the_default_is_refused_with_both_remedies(opened, monkeypatch):
    opened.selectViews(6)
    monkeypatch.setattr(packages, "TORCH", "torch>=999")
    opened.setMethod("refined")
    assert "voxels of about" in (found := opened.forecast().wait())["left_out"] and not found["missing"]
    opened.setMethod(**SMALL)
    assert opened.forecast().wait()["missing"] == ["torch>=999"]
    with pytest.raises(packages.MissingPackages, match=r"installPackages.*iterative"):
        opened.reconstruct().wait()
    monkeypatch.undo()
    assert opened.errorMap(opened.workspace.notice.retry().wait()) is not None


def test_the_published_alternative_suits_the_views_and_leaves_the_settings(opened, tmp_path, monkeypatch):
    monkeypatch.setenv("EURECA_MODELS", str(tmp_path))
    opened.workspace.worker.stop()
    opened.selectViews(12, "uniform")
    assert opened.forecast().wait()["published"] is None  # none was trained on a whole turn
    opened.selectViews(16, "arc120")
    with pytest.raises(ModelNeeded, match="eureca_arc120"):
        opened.reconstructWithPublished().wait()
    assert (opened.state.method.method, opened.state.method.model) == ("fdk", None)
