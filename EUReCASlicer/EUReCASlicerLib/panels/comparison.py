"""The results, their scores, and how they are shown."""

from collections.abc import Callable
from typing import Any

import qt
from slicer.i18n import tr as _

from EUReCASlicerLib.logic import Logic
from EUReCASlicerLib.panels import controls
from EUReCASlicerLib.panels.controls import Choice
from EUReCASlicerLib.panels.measuring import Measuring, Sweep
from EUReCASlicerLib.panels.page import Page, askSavePath
from EUReCASlicerLib.panels.trust import Trust
from EUReCASlicerLib.scene import results
from EUReCASlicerLib.scene.state import Display

_SCORES = {
    "psnr_db": ".1f",
    "ssim": ".3f",
    "soft_tissue_mae_hu": ".0f",
    "shift_mm": ".2f",
    "rotation_deg": ".2f",
}


class Comparison(Page):
    def __init__(self, logic: Logic) -> None:
        super().__init__(logic)
        self._rows: list[Any] = []
        self._addResults()
        self.trust = Trust(logic)
        self.trustFold = self.form.addFold(_("Trust"), self.trust.widget)
        self.trustFold.collapsed = False
        self._addDisplay()
        self.measuring, self.sweep = Measuring(logic), Sweep(logic)
        self.measuringFold = self.form.addFold(_("Region and line profile"), self.measuring.widget)
        self.sweepFold = self.form.addFold(_("Sweep the number of views"), self.sweep.widget)

    def _addResults(self) -> None:
        self.table = controls.table(
            {
                _("Result"): _("Click a result to show it."),
                _("PSNR\ndB"): _("Peak signal-to-noise ratio over −1000 to 1000 HU. Higher is better."),
                _("SSIM"): _("Structural similarity, averaged over three planes. 1 is identical."),
                _("MAE\nHU"): _("Mean absolute error in soft tissue, from −160 to 240 HU."),
                _("Shift\nmm"): _("How far a rigid registration finds the result from the reference."),
                _("Turn\ndeg"): _("The rotation that the same registration finds."),
            }
        )
        self.table.selectionBehavior = qt.QAbstractItemView.SelectRows
        self.table.selectionMode = qt.QAbstractItemView.SingleSelection
        self.table.connect("itemSelectionChanged()", self.slot(self._onRowChosen))
        self.details = controls.Facts()
        self.save = controls.menuButton(
            _("Save"),
            _("Write the result on show, or the table, to a file."),
            {
                _("Volume…"): self.slot(lambda: self._saveVolume(self.logic.saveResult)),
                _("Table of scores…"): self.slot(self._saveScores),
                _("DICOM series…"): self.slot(self._saveDicom),
                _("Error map…"): self.slot(lambda: self._saveVolume(self.logic.saveErrorMap, " error")),
            },
        )
        self.remove = controls.button(
            _("Remove"),
            _("Delete the result on show from the scene."),
            self.slot(lambda: self.logic.removeResult(self.state.linked("Shown"))),
        )
        self.region = Choice(
            {"valid": _("Measured field"), "grid": _("Whole grid")},
            _("Where scores are taken. The measured field is what lies in both volumes' fields of view."),
            self.setter(self.logic.setAnalysis, "region"),
        )
        self.fit = controls.checkBox(
            _("Fit HU"),
            _("Before scoring, map each result's HU to the reference's by a straight line."),
            self.setter(self.logic.setAnalysis, "fit_hu"),
        )
        self._resultsBox = qt.QWidget()
        inner = controls.Form(self._resultsBox)
        inner.addRow(self.table)
        inner.addRow(self.details.widget)
        inner.addRow(controls.row(self.region.widget, self.fit, self.save, self.remove, stretch=0))
        self.form.addRow(self._resultsBox)

    def _addDisplay(self) -> None:
        setDisplay = self.logic.setDisplay
        self.orientation = Choice(
            {"Axial": _("Axial"), "Coronal": _("Coronal"), "Sagittal": _("Sagittal")},
            _("The plane of the three linked slice views."),
            self.slot(lambda value: setDisplay(orientation=value, sweepShown=False)),
        )
        self._windows = {
            (Display.window, Display.level): _("Body window"),
            (350, 40): _("Soft-tissue window"),
            (1500, -600): _("Lung window"),
            (1800, 300): _("Bone window"),
        }
        self.window = Choice(
            self._windows,
            _("One window for all views. Slicer's window/level tool changes it too."),
            self.slot(lambda value: setDisplay(window=value[0], level=value[1])),
        )
        self.rendering = controls.checkBox(
            _("3D"),
            _("Volume rendering. Turn it off if the views are slow."),
            self.setter(setDisplay, "rendering"),
        )
        self.form.addRow(controls.row(self.orientation.widget, self.window.widget, self.rendering, stretch=1))
        self.orientation.widget.minimumContentsLength = 8

    def refresh(self) -> None:
        display, shown = self.state.display, self.state.linked("Shown")
        self._rows = self.logic.results()
        self._resultsBox.visible = bool(self._rows)
        self.table.blockSignals(True)
        controls.fillTable(self.table, [self._cells(result) for result in self._rows])
        if shown not in self._rows:
            self.table.clearSelection()
        elif not self.table.item(self._rows.index(shown), 0).isSelected():
            self.table.selectRow(self._rows.index(shown))
        self.table.blockSignals(False)
        self.details.show(self._details(shown) if shown else [])
        self.save.enabled = self.remove.enabled = shown is not None and not self.space.isBusy
        self.save.menu().actions()[-1].enabled = self.logic.errorMap(shown) is not None
        self.region.show(self.state.analysis.region)
        self.fit.checked = self.state.analysis.fit_hu
        self.orientation.show(display.orientation)
        window = display.window, display.level
        custom = _("Window {width:.0f}, level {level:.0f}").format(width=window[0], level=window[1])
        self.window.setOptions(self._windows | {window: self._windows.get(window, custom)})
        self.window.show(window)
        self.rendering.checked = display.rendering
        self.trustFold.visible = shown is not None
        self.trust.refresh()
        self.measuring.refresh()
        self.sweep.refresh()

    def _cells(self, result: Any) -> list[str]:
        scores = results.scoresOf(result)
        blank = "…" if results.referenceOf(result) and not scores else "–"
        cells = (
            blank if scores.get(key) is None else format(scores[key], style) for key, style in _SCORES.items()
        )
        return [result.GetName(), *cells]

    def _details(self, result: Any) -> list[tuple[str, str]]:
        scores, reference, lines = results.scoresOf(result), results.referenceOf(result), []
        if (model := results.provenance(result).get("model")) not in (None, "bundled"):
            lines.append((_("Model"), model))
        if reference is None:
            lines.append((_("Scores"), _("none, as this result has no reference.")))
        elif reference is not self.state.linked("Reference"):
            lines.append((_("Reference"), reference.GetName()))
        if "hu_fit_gain" in scores:
            fit = _("scored as {hu_fit_gain:.3f} × HU {hu_fit_offset:+.0f}, fitted to the reference")
            lines.append((_("HU fit"), fit.format_map(scores)))
        if "shift_mm" in scores:
            shift = _("L {shift_l_mm:+z.2f}, P {shift_p_mm:+z.2f}, S {shift_s_mm:+z.2f} mm")
            turn = _(
                "pitch {rotation_l_deg:+z.2f}°, yaw {rotation_p_deg:+z.2f}°, roll {rotation_s_deg:+z.2f}°"
            )
            lines += [(_("Shift"), shift.format_map(scores)), (_("Turn"), turn.format_map(scores))]
        notes = [*results.provenance(result).get("warnings", ()), *filter(None, [scores.get("note")])]
        return lines + [(_("Note"), text) for text in dict.fromkeys(notes)]

    def _onRowChosen(self) -> None:
        if chosen := self.table.selectedItems():
            self.logic.showResult(self._rows[chosen[0].row()])
            self.logic.setDisplay(sweepShown=False)

    def _saveVolume(self, save: Callable[[Any, str], object], suffix: str = "") -> None:
        result = self.state.linked("Shown")
        kinds = {".nii.gz": "NIfTI", ".nrrd": "NRRD", ".mha": "MetaImage"}
        askSavePath(_("Save the volume"), result.GetName() + suffix, kinds, lambda path: save(result, path))

    def _saveDicom(self) -> None:
        result = self.state.linked("Shown")
        askSavePath(
            _("Save a DICOM series"), result.GetName(), {}, lambda path: self.logic.saveDicom(result, path)
        )

    def _saveScores(self) -> None:
        askSavePath(
            _("Save the scores"),
            "scores",
            {".csv": "CSV"},
            lambda path: self.logic.saveTable(self.logic.scoreRows(), path),
        )
