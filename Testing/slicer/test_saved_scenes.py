import json
import shutil

import numpy as np
import pytest

import eureca
import slicer
from eureca import Refusal
from EUReCASlicerLib.steps.acquiring import ProjectionsMoved


def test_a_scene_reopens_with_its_results_settings_and_selection(opened, tmp_path, saveAndReopen):
    opened.correctScan(shift_u=0.5).wait()
    opened.selectViews(9, "arc", start=30, span=140)
    before = slicer.util.arrayFromVolume(opened.reconstruct().wait()).copy()
    opened.sweep([6, 12], ["fdk"]).wait()
    opened.setDisplay(window=321, orientation="Coronal")
    opened.waitUntilIdle()

    def everything():
        state = opened.state
        return (
            state.selection,
            state.method,
            state.display,
            state.changes,
            opened.scoreRows(),
            opened.sweepRows(),
        )

    saved = everything()
    saveAndReopen(opened, tmp_path)
    assert everything() == saved and opened.workspace.job.error is None
    assert (slicer.util.arrayFromVolume(opened.results()[0]) == before).all()
    assert (slicer.util.arrayFromVolume(opened.reconstruct().wait()) == before).all()


def test_a_simulated_scan_comes_back_from_the_ct_in_the_scene(logic, files, tmp_path, saveAndReopen):
    logic.simulate(logic.loadVolume(files / "torso.nrrd").wait(), views=20, binning=8, photons=1e4).wait()
    before = slicer.util.arrayFromVolume(logic.reconstruct().wait()).copy()
    saveAndReopen(logic, tmp_path)
    assert slicer.util.arrayFromVolume(logic.reconstruct().wait()) == pytest.approx(before, abs=0.5)


def test_volumes_on_a_left_handed_grid_come_back_as_they_were(logic, tmp_path, saveAndReopen):
    """Many NIfTI files have one, and Slicer reverses the slices of those that it reads."""
    grid = eureca.Grid.centred((60, 45, 40), 7).moved(np.diag([1, -1, 1, 1]))
    eureca.Volume(eureca.torso_phantom(4.0).on(grid), grid).save(tmp_path / "ct.nii")
    logic.simulate(logic.loadVolume(tmp_path / "ct.nii").wait(), views=20, binning=8).wait()
    before = slicer.util.arrayFromVolume(logic.reconstruct(voxel=None, reference_grid=True).wait()).copy()
    saveAndReopen(logic, tmp_path)
    logic.saveReport(logic.results()[0], tmp_path / "report.html").wait()
    assert slicer.util.arrayFromVolume(logic.reconstruct().wait()) == pytest.approx(before, abs=0.5)


def test_moved_projections_are_reported_and_only_the_same_ones_are_taken_back(
    logic, files, tmp_path, saveAndReopen
):
    here = shutil.copytree(files / "scan", tmp_path / 'a "scan"; 100% <é>')
    logic.openScan(here).wait()
    logic.pickViews([1, 20, 33])
    logic.reconstruct().wait()
    saveAndReopen(logic, tmp_path, between=lambda: here.rename(tmp_path / "moved"))
    notice = logic.workspace.notice
    assert isinstance(notice.error, ProjectionsMoved) and str(here) in notice.text
    assert len(logic.results()) == 1

    eureca.simulate(files / "torso.nrrd", eureca.load(files / "scan").geometry).save(tmp_path / "other")
    with pytest.raises(ProjectionsMoved, match="not the projections"):
        logic.relocateScan(tmp_path / "other").wait()
    logic.relocateScan(tmp_path / "moved").wait()
    assert logic.provenance(logic.reconstruct().wait())["angles"] == [6, 120, 198]


def test_other_projections_at_the_same_path_are_not_reconstructed_in_their_place(
    logic, files, tmp_path, saveAndReopen
):
    here = shutil.copytree(files / "scan", tmp_path / "scan")
    logic.openScan(here).wait()
    other = eureca.simulate(files / "torso.nrrd", eureca.load(here).geometry)
    saveAndReopen(logic, tmp_path, between=lambda: other.save(here))
    with pytest.raises(ProjectionsMoved, match="not as when"):
        logic.reconstruct().wait()


def test_the_first_releases_settings_still_open(logic, files):
    """These are as version 1 wrote them, and must never be edited."""
    node = logic.state.writableNode()
    for name, value in {
        "scan": {"key": "a1", "summary": {}, "lines": [], "assumed": [], "signature": [], "ctAffine": None},
        "source": {"path": str(files / "plain"), "axes": "iec", "position": "HFS", "mu_water": 0.019},
        "changes": {"sad": None, "sdd": None, "shift_u": None, "angle_offset": 1.0},
        "selection": {"trajectory": "by-hand", "views": 20, "start": None, "seed": 0, "picked": [0, 10, 20]},
        "method": {"method": "fdk", "model": None, "device": "cpu", "voxel": 8.0, "size": [40, 30, 20]},
    }.items():
        node.SetParameter(name, json.dumps(value | {"of a later release": 1}))
    result = logic.reconstruct().wait()
    assert result.GetImageData().GetDimensions() == (40, 30, 20)
    assert (logic.provenance(result)["angles"], logic.provenance(result)["mu_water"]) == ([1, 61, 121], 0.019)


def test_a_scene_of_a_newer_release_is_left_as_it_is(opened, tmp_path, saveAndReopen):
    opened.waitUntilIdle()
    opened.state.node.SetParameter("version", "2")
    source = opened.state.node.GetParameter("source")
    saveAndReopen(opened, tmp_path)
    assert "newer EUReCA" in opened.workspace.notice.text
    with pytest.raises(Refusal, match="newer EUReCA"):
        opened.loadSample()
    assert opened.state.node.GetParameter("source") == source
