"""What a user does in the panel. This runs inside Slicer, and test_application.py reports each case."""

import html
import json
import os
import shutil
import signal
import sys
import traceback
from pathlib import Path
from unittest import mock

import numpy as np
import qt

import slicer

sys.path.append(str(Path(__file__).parent))

from driving import Driver

from EUReCASlicerLib import packages
from EUReCASlicerLib.scene import layouts

BUNDLED = Path(packages.__file__).parents[1] / "eureca" / "network" / "correction" / "bundled"


def composite(view):
    return slicer.app.layoutManager().sliceWidget(view.tag).mrmlSliceCompositeNode()


def reconstructed(user, files):
    user.logic.setMethod("fdk", voxel=5)
    user.logic.openScan(files / "scan", reference=files / "vendor.nrrd")
    user.settle()
    user.tab(3)
    user.click(user.panel.reconstruction.start)
    return user.logic.results()[-1]


def case_the_sample_goes_through_all_four_steps(user, files, folder):
    panel = user.panel
    assert not panel.tabs.isTabEnabled(1)
    user.click(panel.projections.sample)
    panel.projections.browser.widget.value = 126
    user.settle()
    assert panel.projections.angle.text == "127 of 212, 0.0°"
    assert composite(layouts.PROJECTION).GetBackgroundVolumeID() == user.state.linked("Projection").GetID()

    user.click(panel.projections.next)
    user.choose(panel.selection.trajectory, "arc90")
    assert "9.4%" in panel.selection.exposure.text and "less than half a turn" in panel.selection.remarks.text
    user.choose(panel.selection.trajectory, "two")
    dial = panel.selection.views.dial
    user.click(dial, dial.pointAt(300))
    assert panel.selection.trajectory.value == "by-hand" and user.logic.chosenViews() == [0, 66, 90]
    user.choose(panel.selection.trajectory, "uniform")

    user.click(panel.selection.next)
    panel.coverage.views.slider.widget.value = 40
    user.choose(panel.coverage.quantity, "views")
    overlay = user.logic.coverageMap()
    assert slicer.util.arrayFromVolume(overlay).max() == 40
    assert composite(layouts.COVERAGE[0]).GetForegroundVolumeID() == overlay.GetID()
    assert slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(overlay).GetVisibility()

    user.click(panel.coverage.next)
    user.choose(panel.reconstruction.method, "fdk")
    assert "40 views, 256×256×128" in panel.reconstruction.forecast.text
    user.click(panel.reconstruction.start)
    assert float(user.comparison.table.item(0, 1).text()) > 25


def case_a_dropped_set_asks_how_the_patient_lay(user, files, folder):
    page = user.panel.projections
    user.drop(page.dropZone, files / "plain")
    user.choose(page.answers["axes"], "iec")
    assert not page.answer.enabled
    user.choose(page.answers["position"], "FFS")
    user.click(page.answer)
    assert page.position.value == "FFS" and not page.question.visible
    user.choose(page.position, "HFS")
    user.click(page.geometryFold)
    page.geometry.numbers["sdd"].widget.value = 1510
    user.click(page.geometry.apply)
    assert "1510.0 mm" in page.facts.text and user.state.scan.summary["position"] == "HFS"
    user.click(page.geometry.reset)
    assert "1500.0 mm" in page.facts.text
    user.click(page.geometryFold)


def case_a_scan_dropped_on_the_window_opens_from_any_module(user, files, folder):
    slicer.util.selectModule("Data")
    user.whenAsked(lambda dialog: dialog.accept())
    user.drop(slicer.util.mainWindow(), files / "scan")
    assert slicer.util.selectedModule() == "EUReCASlicer" and user.state.scan.summary["views"] == 60


def case_a_volume_given_as_projections_is_offered_for_simulation(user, files, folder):
    page = user.panel.projections
    user.typeInDialog(files / "torso.nrrd")
    user.click(page.openFile)
    assert user.panel.status.buttons[0].text == "Simulate from it"
    user.click(user.panel.status.buttons[0])
    user.click(page.simulation.place)
    page.simulation.isocentre.currentNode().AddControlPoint(20, 10, -5)
    page.simulation.views.widget.value, page.simulation.binning.widget.value = 12, 8
    user.click(page.simulation.start)
    assert user.state.scan.summary["isocentre"] == [-20, -10, -5]
    user.click(page.simulationFold)


def case_raw_counts_are_corrected_checked_and_converted(user, files, folder):
    page = user.panel.projections
    user.drop(page.dropZone, files / "xim")
    assert user.state.linked("Reference").GetName() == "Vendor's volume" and "scatter" in page.facts.text
    user.click(page.correctionsFold)
    page.corrections.scatter.widget.value = 0
    user.choose(page.corrections.hardening, False)
    user.click(page.corrections.apply)
    assert "scatter" not in page.facts.text
    user.click(page.correctionsFold)

    user.click(page.geometryFold)
    page.geometry.numbers["shift_u"].widget.value = 9
    user.click(page.geometry.apply)
    user.click(page.geometry.check)
    user.click(page.geometry.apply)
    assert abs(user.state.scan.summary["panel_shift"][0] - 5) < 1
    user.click(page.geometryFold)
    user.typeInDialog(folder / "converted")
    page.save.menu().actions()[1].trigger()
    user.settle()
    user.drop(page.dropZone, folder / "converted")
    assert user.state.scan.summary["views"] == 20


def case_a_refused_export_opens_with_an_air_level(user, files, folder):
    page = user.panel.projections
    user.drop(page.dropZone, files / "scan")
    user.drop(page.dropZone, files / "hnd")
    assert "no air scan" in user.panel.status.message.text and not page.facts.widget.visible
    user.choose(page.corrections.air, "brightest")
    user.click(page.corrections.apply)
    assert "Varian HND" in page.facts.text and page.facts.widget.visible


def case_the_views_are_drawn_and_fit_a_small_window(user, files, folder):
    window = slicer.util.mainWindow()
    size = window.size
    window.resize(1280, 800)
    reconstructed(user, files)
    assert window.width == 1280
    for view in (layouts.RESULT, layouts.REFERENCE):
        canvas = slicer.app.layoutManager().sliceWidget(view.tag).sliceView().VTKWidget()
        picture = canvas.grabFramebuffer()
        assert qt.QColor(picture.pixel(picture.width() // 2, picture.height() * 3 // 5)).lightness() > 40
    window.resize(size)


def case_the_views_are_linked(user, files, folder):
    result, manager = reconstructed(user, files), slicer.app.layoutManager()
    shown = [result, user.state.linked("Reference"), user.state.linked("Difference")]
    assert [composite(view).GetBackgroundVolumeID() for view in layouts.COMPARED] == [
        n.GetID() for n in shown
    ]
    logics = [manager.sliceWidget(view.tag).sliceLogic() for view in layouts.COMPARED]
    logics[0].StartSliceOffsetInteraction()
    logics[0].SetSliceOffset(75)
    logics[0].EndSliceOffsetInteraction()
    assert [round(logic.GetSliceOffset()) for logic in logics] == [75] * 3
    user.choose(user.comparison.orientation, "Coronal")
    assert {logic.GetSliceNode().GetOrientation() for logic in logics} == {"Coronal"}
    shown[1].GetDisplayNode().SetWindowLevel(900, 100)
    assert (result.GetDisplayNode().GetWindow(), result.GetDisplayNode().GetLevel()) == (900, 100)

    views = [manager.viewWidget(view.node(slicer.mrmlScene)).threeDView() for view in layouts.COMPARED_3D]
    before = views[1].cameraNode().GetPosition()
    for kind, x in (
        (qt.QEvent.MouseButtonPress, 100),
        (qt.QEvent.MouseMove, 160),
        (qt.QEvent.MouseButtonRelease, 160),
    ):
        event = qt.QMouseEvent(kind, qt.QPointF(x, 100), qt.Qt.LeftButton, qt.Qt.LeftButton, qt.Qt.NoModifier)
        slicer.app.sendEvent(views[0].childAt(100, 100), event)
    assert views[0].cameraNode().GetPosition() == views[1].cameraNode().GetPosition() != before
    for view in views:
        volumes = view.renderWindow().GetRenderers().GetFirstRenderer().GetVolumes()
        assert sum(volume.GetVisibility() for volume in volumes) == 1


def case_results_are_measured_swept_and_saved(user, files, folder):
    first, tools = reconstructed(user, files), user.comparison
    first.SetName("<b>mine</b>")
    user.logic.selectViews(40)
    user.click(user.panel.reconstruction.start)
    user.click(tools.table.viewport(), tools.table.visualItemRect(tools.table.item(0, 0)).center())
    assert composite(layouts.RESULT).GetBackgroundVolumeID() == first.GetID()
    assert tools.table.item(0, 0).text() == "<b>mine</b>"
    user.click(tools.measuringFold)
    user.click(tools.measuring.addRegion)
    user.click(tools.measuring.addLine)
    assert tools.measuring.table.rowCount == 2
    assert user.state.linked("ProfileChart").GetNumberOfPlotSeriesNodes() == 2
    user.click(tools.measuringFold)

    user.click(tools.sweepFold)
    tools.sweep.counts.text = "8; 16"
    user.click(tools.sweep.methods["iterative"])
    user.click(tools.sweep.methods["refined"])
    user.click(tools.sweep.start)
    assert [(row["method"], row["views"]) for row in user.logic.sweepRows()] == [("fdk", 8), ("fdk", 16)]
    assert slicer.app.layoutManager().layout == layouts.SWEEP
    user.click(tools.sweep.charts)
    assert slicer.app.layoutManager().layout == layouts.COMPARE
    user.click(tools.sweepFold)

    for action, name in zip(tools.save.menu().actions()[:3], ("volume", "scores", "dicom"), strict=True):
        user.typeInDialog(folder / name)
        action.trigger()
        user.settle()
    assert {file.name for file in folder.iterdir()} == {"volume.nii.gz", "scores.csv", "dicom"}
    user.click(tools.remove)
    assert tools.table.rowCount == 1


def case_the_default_comes_with_a_verdict_an_error_overlay_and_a_report(user, files, folder):
    page, trust = user.panel.reconstruction, user.comparison.trust
    user.logic.setMethod(voxel=2.5, size=(160, 112, 24))
    user.logic.openScan(files / "scan")
    user.settle()
    user.tab(3)
    assert page.method.value == "refined" and page.model.widget.currentText == "Bundled with EUReCA"
    user.click(page.start)
    assert "agrees" in trust.verdict.text and "Residual, unused" in trust.facts.text
    user.click(trust.overlay)
    user.typeInDialog(folder / "report")
    user.click(trust.report)
    assert trust.verdict.text in html.unescape((folder / "report.html").read_text("utf-8"))

    verdict = trust.verdict.text
    assert slicer.util.saveScene(str(folder / "scene.mrb"))
    user.closeScene()
    slicer.util.loadScene(str(folder / "scene.mrb"))
    user.settle()
    overlay = user.logic.errorMap(user.logic.results()[0])
    assert trust.verdict.text == verdict and trust.overlay.checked
    assert composite(layouts.RESULT).GetForegroundVolumeID() == overlay.GetID()
    legend = slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(overlay)
    assert legend.GetVisibility() and "calibrated on simulation" in legend.GetTitleText()
    user.click(trust.overlay)
    assert composite(layouts.RESULT).GetForegroundVolumeID() is None and not legend.GetVisibility()


def case_a_model_is_offered_or_chosen_and_torch_can_be_done_without(user, files, folder):
    page, status = user.panel.reconstruction, user.panel.status
    user.logic.setMethod(voxel=2.5, size=(160, 112, 24))
    user.logic.openScan(files / "scan")
    user.settle()
    user.tab(3)
    assert not page.published.visible
    user.logic.selectViews(16, "arc120")
    user.settle()
    user.click(page.published)
    assert "eureca_arc120" in status.message.text and status.buttons[0].text == "Accept and download"

    user.typeInDialog(folder)
    page.modelMenu.menu().actions()[0].trigger()
    user.settle()
    assert "is not a model" in page.forecast.text
    user.typeInDialog(shutil.copytree(BUNDLED, folder / "mine"))
    page.modelMenu.menu().actions()[0].trigger()
    user.settle()
    assert page.model.widget.currentText == "The folder mine" and page.forecast.text.endswith("mine.")

    with mock.patch.object(packages, "TORCH", "torch>=999"):
        user.click(page.start)
    assert [button.text for button in status.buttons] == ["Install", "Run Iterative instead"]
    user.click(status.buttons[1])
    assert [row["method"] for row in user.logic.scoreRows()] == ["iterative"]


def case_cancel_and_a_killed_worker_leave_the_scene_whole(user, files, folder):
    result, status = reconstructed(user, files), user.panel.status
    user.logic.setMethod("iterative", voxel=1.5)
    for stop, message in (
        (lambda: user.press(status.cancel), "Cancelled"),
        (lambda: os.kill(user.space.worker.pid, getattr(signal, "SIGKILL", signal.SIGTERM)), "restarted"),
    ):
        user.press(user.panel.reconstruction.start)
        user.until(lambda: status.cancel.visible and user.space.job.step != user.space.job.title)
        stop()
        user.settle()
        assert message in status.message.text and user.logic.results() == [result]
    user.logic.setMethod("fdk", voxel=5)
    user.click(user.panel.reconstruction.start)
    assert len(user.logic.results()) == 2 and not status.box.visible


def case_a_saved_scene_reopens_and_finds_its_moved_projections(user, files, folder):
    for name in ("scan", "vendor.nrrd"):
        (shutil.copytree if name == "scan" else shutil.copy)(files / name, folder / name)
    before = slicer.util.arrayFromVolume(reconstructed(user, folder)).copy()
    user.logic.pickViews([1, 9, 30])
    user.settle()
    assert slicer.util.saveScene(str(folder / "scene.mrb"))
    user.closeScene()
    slicer.app.layoutManager().layout = slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView
    (folder / "scan").rename(folder / "moved")
    slicer.util.loadScene(str(folder / "scene.mrb"))
    user.settle()
    (result,) = user.logic.results()
    assert np.array_equal(slicer.util.arrayFromVolume(result), before)
    assert slicer.app.layoutManager().layout == layouts.COMPARE and user.panel.tabs.currentIndex == 3
    assert composite(layouts.RESULT).GetBackgroundVolumeID() == result.GetID()
    assert "no longer at" in user.panel.status.message.text
    user.typeInDialog(folder / "moved")
    user.click(user.panel.status.buttons[0])
    user.click(user.panel.reconstruction.start)
    assert user.logic.provenance(user.logic.results()[1])["angles"] == [6, 54, 180]


def case_diagnostics_name_the_device_and_every_control_has_a_tooltip(user, files, folder):
    user.click(user.panel.status.diagnose)
    assert "because" in user.panel.diagnostics.facts.text
    user.panel.diagnostics.dialog.hide()
    pages = user.panel.projections, user.panel.selection, user.panel.coverage, user.comparison
    for kind in ("QPushButton", "QDoubleSpinBox", "QSlider", "QCheckBox", "QComboBox", "qMRMLNodeComboBox"):
        for page in pages:
            assert all(widget.toolTip for widget in slicer.util.findChildren(page.widget, className=kind))


def case_the_sample_data_button_and_the_self_test_work(user, files, folder):
    import EUReCASlicer

    slicer.util.selectModule("SampleData")
    user.settle()
    user.click(slicer.util.findChild(slicer.util.mainWindow(), "TorsoPhantomCBCTPushButton"))
    user.settle()
    assert slicer.util.selectedModule() == "EUReCASlicer" and user.state.scan.summary["views"] == 212
    EUReCASlicer.EUReCASlicerTest().runTest()


def case_the_documented_script_runs_also_after_a_reload(user, files, folder):
    text = (Path(__file__).parents[3] / "docs" / "slicer.md").read_text("utf-8")
    user.logic.setMethod(voxel=6)
    exec(text.split("```python")[1].split("```")[0], {})
    user.settle()
    assert [row["method"] for row in user.logic.scoreRows()] == ["refined", "fdk"]
    slicer.util.reloadScriptedModule("EUReCASlicer")
    user.settle()
    assert slicer.modules.EUReCASlicerWidget.panel.reconstruction.comparison.table.rowCount == 2


def main(files, folder):
    """A case also fails on an exception in a slot, which Qt passes to the hook and not to the caller."""
    failures, report, user = [], {}, Driver()
    sys.excepthook = lambda *error: failures.append("".join(traceback.format_exception(*error)))
    for name, case in list(globals().items()):
        if name.startswith("case_"):
            (folder / name).mkdir()
            try:
                case(user, files, folder / name)
            except Exception:
                failures.append(traceback.format_exc())
            user.closeScene()
            report[name] = "\n".join(failures)
            failures.clear()
    user.logic.loadSample()  # so that Slicer quits in the middle of some work
    user.until(lambda: user.space.job.step == "Projecting")
    report["worker"] = {"pid": user.space.worker.pid, "folder": str(user.space.worker.folder)}
    report["module"] = slicer.util.modulePath("EUReCASlicer")
    (folder / "report.json").write_text(json.dumps(report))


main(*map(Path, sys.argv[1:]))
