import json
from dataclasses import replace

import numpy as np
import pytest

import eureca
import slicer
from eureca import Refusal
from EUReCASlicerLib.dropping import mayBeScan

TUMOUR_RAS, MIRRORED_RAS = (84, -18, 26), (-84, -18, 26)


def point(ras):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    node.AddControlPoint(*ras)
    return node


@pytest.mark.parametrize("position", ["HFS", "FFP"])
def test_a_scan_about_a_markup_point_lands_on_its_ct(logic, files, huAt, position):
    ct = logic.loadVolume(files / "torso.nrrd").wait()
    summary = logic.simulate(
        ct, isocentre=point((40, -10, 15)), position=position, views=60, binning=6
    ).wait()
    assert (summary["isocentre"], summary["position"]) == ([-40, 10, 15], position)
    logic.selectViews("all").wait()
    result = logic.reconstruct().wait()
    assert huAt(result, TUMOUR_RAS) > -150 > -600 > huAt(result, MIRRORED_RAS)
    assert logic.compare(result).wait()["shift_mm"] < 0.5


def test_a_simulation_says_what_it_assumed(logic, files):
    logic.simulate(logic.loadVolume(files / "torso.nrrd").wait(), views=8, binning=8).wait()
    assert "head first" in logic.state.scan.assumed[0] and "centre" in logic.state.scan.assumed[1]
    assert len(logic.chosenViews()) == 8


def test_an_empty_markup_is_no_isocentre(logic, files):
    empty = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    with pytest.raises(Refusal, match="no point"):
        logic.simulate(logic.loadVolume(files / "torso.nrrd").wait(), isocentre=empty)


def test_orientation_is_asked_for_and_a_failed_opening_changes_nothing(opened, files):
    before = opened.state.scan
    with pytest.raises(Refusal) as refusal:
        opened.openScan(files / "plain").wait()
    assert refusal.value.missing == ("axes", "position")
    assert opened.state.scan == before
    assert opened.openScan(files / "plain", axes="iec", position="FFS").wait()["position"] == "FFS"


def test_the_reference_of_one_scan_is_not_used_for_the_next(opened, files):
    first = opened.reconstruct().wait()
    opened.openScan(files / "scan").wait()
    assert opened.state.linked("Reference") is None
    assert opened.compare(first).wait()["psnr_db"] > 18


def test_a_corrected_geometry_reaches_the_result_and_a_slip_is_refused(opened):
    opened.selectViews("all")
    opened.correctScan(angle_offset=3).wait()
    assert abs(opened.compare(opened.reconstruct().wait()).wait()["rotation_s_deg"]) == pytest.approx(
        3, abs=0.2
    )
    with pytest.raises(Refusal, match="millimetres"):
        opened.correctScan(sad=100, sdd=150).wait()
    assert opened.state.changes.sad is None


def test_a_projection_is_shown_with_its_angle_and_its_source(opened):
    node = opened.showProjection(15).wait()
    assert "90.0" in node.GetName()
    assert slicer.util.arrayFromVolume(node).shape == (1, 72, 128)
    source = slicer.util.arrayFromModelPoints(opened.state.linked("Beam"))[-1]
    assert source == pytest.approx((-1200, 150, 60), abs=0.01)  # 1 m to the patient's left of the isocentre


def test_the_coverage_follows_the_last_of_many_selections(opened, huAt):
    opened.setDisplay(quantity="views")
    for count in range(30, 11, -1):
        task = opened.selectViews(count)
        opened.workspace.scheduler.tick()
    plan = task.wait()
    assert (plan["indices"], plan["exposure"]) == (list(range(0, 60, 5)), 0.2)
    assert huAt(opened.coverageMap(), (-200, 150, 60)) == 12


def test_picked_views_are_the_ones_reconstructed(opened):
    opened.pickViews([40, 3, 3, 17])
    assert opened.provenance(opened.reconstruct().wait())["angles"] == [18, 102, 240]


def test_a_selection_that_cannot_be_met_leaves_no_stale_map(opened):
    with pytest.raises(Refusal, match="Ask for fewer"):
        opened.selectViews(40, "arc90").wait()
    assert opened.coverageMap() is None and opened.chosenViews() == []


@pytest.mark.parametrize(
    ("name", "isocentre"),
    [("halcyon_quart", (0, 0, 0)), ("truebeam_catphan604", (0, 0, 0)), ("obi_catphan_with_rtstruct", None)],
)
def test_a_scan_lands_on_each_vendors_series_with_no_manual_shift(logic, shared, tmp_path, name, isocentre):
    series = shared / "formats" / "samples" / "vendor_dicom" / f"{name}.zip"
    if isocentre is None:
        expected = json.loads((series.parents[1] / "expected.json").read_text())[f"vendor_dicom/{name}.zip"]
        isocentre = expected["rtstruct_points_lps"]["AcqIsocenter"]
    geometry = eureca.ConeBeam(np.arange(0, 360, 9), sad=1000, sdd=1500, columns=128, rows=48, pixel=(4, 4))
    scan = eureca.simulate(series, geometry, isocentre=isocentre)
    replace(scan, patient=eureca.PatientFrame("HFS")).save(tmp_path / "scan")
    (tmp_path / "scan" / "scan.json").unlink()

    summary = logic.openScan(tmp_path / "scan", axes="iec", reference=series).wait()
    assert (summary["position"], summary["isocentre"]) == ("HFS", pytest.approx(isocentre, abs=0.01))
    assert logic.compare(logic.reconstruct(voxel=3).wait()).wait()["shift_mm"] < 0.4


def test_drops_on_the_window_are_claimed_modestly(files, tmp_path):
    assert mayBeScan(files / "scan", moduleIsOpen=False)
    assert not mayBeScan(tmp_path, moduleIsOpen=False) and mayBeScan(tmp_path, moduleIsOpen=True)
    assert not mayBeScan(files / "torso.nrrd", moduleIsOpen=True)
