"""Raw exports, their corrections and checks, and what can be written."""

import numpy as np
import pydicom
import pytest
import vtk

import eureca
import slicer
from eureca import Refusal

UNCORRECTED = {"scatter": 0, "beam_hardening": False, "mu_water": 0.02}


@pytest.fixture
def raw(logic, files):
    logic.openScan(files / "xim", **UNCORRECTED).wait()
    logic.selectViews("all")
    return logic


def test_an_exports_own_series_is_the_reference_and_the_corrections_are_the_cores(raw, files):
    result = raw.reconstruct().wait()
    assert raw.compare(result).wait()["shift_mm"] < 0.5
    raw.correctScan(scatter=1.5).wait()
    corrections = eureca.Corrections(scatter=1.5, beam_hardening=False)
    scan = eureca.load(files / "xim", mu_water=0.02, corrections=corrections)
    corrected = slicer.util.arrayFromVolume(raw.reconstruct().wait())
    assert corrected == pytest.approx(eureca.reconstruct(scan, "fdk", voxel=5).hu, abs=0.01)
    assert np.abs(corrected - slicer.util.arrayFromVolume(result)).max() > 10


def test_a_mirrored_result_is_neither_scored_nor_written_as_dicom(raw, tmp_path):
    raw.correctScan(position="FFS").wait()
    result = raw.reconstruct().wait()
    assert raw.workspace.notice.level == "error"
    for task in (lambda: raw.compare(result), lambda: raw.saveDicom(result, tmp_path / "series")):
        with pytest.raises(Refusal, match="mirrored"):
            task().wait()
    assert not (tmp_path / "series").exists()


def test_dicom_joins_the_references_frame_only_while_neither_has_been_moved(raw, files, tmp_path):
    result = raw.reconstruct().wait()
    raw.saveDicom(result, tmp_path / "series").wait()
    ours, theirs = (
        pydicom.dcmread(next(folder.iterdir())) for folder in (tmp_path / "series", files / "xim/CT")
    )
    assert ours.FrameOfReferenceUID == theirs.FrameOfReferenceUID
    motion = vtk.vtkTransform()
    motion.Translate(4, 0, 0)
    for node, message in ((result, "moved off"), (raw.state.linked("Reference"), "no longer where")):
        node.ApplyTransformMatrix(motion.GetMatrix())
        with pytest.raises(Refusal, match=message):
            raw.saveDicom(result, tmp_path / "second").wait()


def test_a_fit_of_hu_is_declared(raw):
    raw.correctScan(mu_water=0.025).wait()
    result = raw.reconstruct().wait()
    plain = raw.compare(result).wait()
    raw.setAnalysis(fit_hu=True)
    fitted = raw.compare(result).wait()
    assert "hu_fit_gain" not in plain and fitted["hu_fit_gain"] == pytest.approx(1.25, abs=0.08)
    assert fitted["psnr_db"] > plain["psnr_db"] + 1


def test_a_calibration_is_saved_and_applied(logic, files, tmp_path, monkeypatch):
    monkeypatch.setenv("EURECA_CALIBRATIONS", str(tmp_path / "calibrations.json"))
    logic.workspace.worker.stop()
    logic.openScan(files / "xim", beam_hardening=False, mu_water=0.03).wait()
    logic.calibrate("Linac 2", None).wait()
    assert logic.workspace.findings["machines"] == ["Linac 2"] == logic.calibratedMachines().wait()
    assert logic.state.scan.summary["mu_water"] == pytest.approx(0.02, rel=0.05)
    logic.workspace.worker.stop()


def test_the_chosen_views_are_written_as_a_scan(raw, tmp_path):
    raw.pickViews([2, 5])
    raw.saveScan(tmp_path / "two", chosenOnly=True).wait()
    assert eureca.load(tmp_path / "two").geometry.angles % 360 == pytest.approx([12, 30])
