import csv

import numpy as np
import pytest
import vtk

import eureca
import slicer
from eureca import Refusal
from EUReCASlicerLib import packages
from EUReCASlicerLib.steps.reconstructing import ModelNeeded

TUMOUR_IN_VENDOR_RAS = (-146, 142, 66)


def test_the_result_is_the_cores_own(opened, files, tmp_path):
    opened.selectViews(15, "half-scan", seed=4)
    node = opened.reconstruct().wait()
    opened.saveResult(node, tmp_path / "result.nii.gz").wait()
    scan = eureca.load(files / "scan", reference=files / "vendor.nrrd").select(15, "half-scan", 4)
    expected, saved = eureca.reconstruct(scan, "fdk", voxel=5), eureca.load_volume(tmp_path / "result.nii.gz")
    assert np.array_equal(slicer.util.arrayFromVolume(node), expected.hu)
    assert saved.grid.affine == pytest.approx(expected.grid.affine, abs=1e-4)
    assert saved.provenance["angles"] == expected.provenance["angles"]
    assert opened.compare(node).wait()["psnr_db"] == pytest.approx(
        eureca.compare(expected, files / "vendor.nrrd").psnr_db
    )


def test_saving_never_overwrites_an_input(opened, files):
    result = opened.reconstruct().wait()
    for path in (files / "vendor.nrrd", files / "scan" / "projections.mha"):
        with pytest.raises(Refusal, match="overwrite an input"):
            opened.saveResult(result, path).wait()
    opened.setReference(files / "torso.nrrd").wait()
    with pytest.raises(Refusal, match="overwrite an input"):
        opened.saveResult(result, files / "torso.nrrd").wait()


def test_an_earlier_result_follows_the_reference_that_is_chosen_later(logic, files, huAt):
    logic.openScan(files / "scan").wait()
    logic.selectViews("all")
    result = logic.reconstruct().wait()
    with pytest.raises(Refusal, match="no reference"):
        logic.compare(result).wait()
    logic.setReference(files / "torso.nrrd").wait()  # the wrong one first
    logic.setReference(files / "vendor.nrrd").wait()
    assert "isocentre" in logic.workspace.notice.text
    assert logic.state.scan.summary["isocentre"] == pytest.approx((200, -150, 60))
    assert huAt(result, TUMOUR_IN_VENDOR_RAS) > -150
    assert logic.compare(result).wait()["shift_mm"] < 0.5


def test_the_shift_follows_a_transform_of_the_reference(opened):
    opened.selectViews("all")
    result = opened.reconstruct().wait()
    opened.waitUntilIdle()
    motion, transform = vtk.vtkTransform(), slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    motion.Translate(3, 0, -2)
    transform.SetMatrixTransformToParent(motion.GetMatrix())
    opened.state.linked("Reference").SetAndObserveTransformNodeID(transform.GetID())
    opened.waitUntilIdle()
    row = opened.scoreRows()[0]
    assert row["result"] == result.GetName()
    assert [row[f"shift_{axis}_mm"] for axis in "lps"] == pytest.approx((3, 0, 2), abs=0.4)


def test_difference_region_and_profile_agree_with_the_volumes(opened, huAt):
    opened.selectViews("all")
    result, reference = opened.reconstruct().wait(), opened.state.linked("Reference")
    region = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsROINode")
    region.SetCenter(*TUMOUR_IN_VENDOR_RAS)
    region.SetSize(10, 10, 10)
    found = opened.measureRegion(region).wait()
    assert found["reference"]["mean"] == pytest.approx(30, abs=5)
    assert found["result"]["mean"] == pytest.approx(30, abs=80)
    lung = np.add(TUMOUR_IN_VENDOR_RAS, (0, 45, 10))
    region.SetCenter(*lung)
    opened.waitUntilIdle()
    assert opened.workspace.findings["region"]["reference"]["mean"] == pytest.approx(-820, abs=5)
    assert huAt(opened.state.linked("Difference"), lung) == pytest.approx(
        huAt(result, lung) - huAt(reference, lung), abs=1
    )

    line = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsLineNode")
    for end in (TUMOUR_IN_VENDOR_RAS, lung):
        line.AddControlPoint(*end)
    profile = opened.measureProfile(line).wait()["reference"]["hu"]
    assert (profile[0], profile[-1]) == pytest.approx((30, -820), abs=5)
    plotted = opened.state.linked("ProfileChart").GetNthPlotSeriesNode(1).GetTableNode()
    assert slicer.util.arrayFromTableColumn(plotted, "HU").tolist() == profile


def test_one_window_serves_result_and_reference(opened):
    result = opened.reconstruct().wait()
    result.GetDisplayNode().SetWindowLevel(333, 44)
    assert (opened.state.display.window, opened.state.display.level) == (333, 44)


def test_results_stay_until_they_are_removed(opened):
    first = opened.reconstruct().wait()
    opened.selectViews(40)
    second = opened.reconstruct().wait()
    opened.waitUntilIdle()
    few, many = opened.scoreRows()
    assert (few["views"], many["views"]) == (20, 40) and few["psnr_db"] < many["psnr_db"]
    opened.removeResult(second)
    assert opened.results() == [first] and opened.state.linked("Shown") is first
    slicer.mrmlScene.RemoveNode(opened.state.linked("Reference"))
    opened.waitUntilIdle()
    assert "psnr_db" not in opened.scoreRows()[0] and opened.state.linked("Difference") is None


def test_a_sweep_charts_each_method(opened):
    opened.setMethod(voxel=8)
    rows = opened.sweep([8, 20], ["fdk", "iterative"]).wait()
    psnr = {(row["method"], row["views"]): row["psnr_db"] for row in rows}
    assert psnr["fdk", 8] < psnr["fdk", 20] < psnr["iterative", 20]
    for role, key in (("QualityChart", "psnr_db"), ("ShiftChart", "shift_mm")):
        series = opened.state.linked(role).GetNthPlotSeriesNode(1)
        plotted = slicer.util.arrayFromTableColumn(series.GetTableNode(), series.GetYColumnName())
        assert (series.GetName(), plotted.tolist()) == ("Iterative", [row[key] for row in rows[1::2]])
    assert opened.sweepRows() == rows and opened.results() == []


def test_a_name_that_looks_like_a_formula_stays_text_in_the_csv(opened, tmp_path):
    opened.reconstruct().wait().SetName("=1+1")
    opened.waitUntilIdle()
    opened.saveTable(opened.scoreRows(), tmp_path / "scores.csv")
    (row,) = csv.DictReader((tmp_path / "scores.csv").read_text("utf-8-sig").splitlines())
    assert row["result"] == "'=1+1" and float(row["psnr_db"]) > 15


def test_a_model_is_not_downloaded_without_consent(opened, tmp_path, monkeypatch):
    monkeypatch.setattr(packages, "require", lambda feature: None)
    monkeypatch.setenv("EURECA_MODELS", str(tmp_path))
    opened.workspace.worker.stop()
    opened.selectViews(20, "half-scan")
    with pytest.raises(ModelNeeded, match=r"eureca_main.*CC BY-NC"):
        opened.reconstruct("network").wait()
    with pytest.raises(Refusal, match="not accepted"):
        opened.downloadModel("eureca_main", acceptTerms=False).wait()
    assert not any(tmp_path.iterdir())
