"""How far the result on show can be trusted."""

import qt
from slicer.i18n import tr as _

from EUReCASlicerLib.logic import Logic
from EUReCASlicerLib.panels import controls
from EUReCASlicerLib.panels.page import Page, askSavePath
from EUReCASlicerLib.scene import results


class Trust(Page):
    def __init__(self, logic: Logic) -> None:
        super().__init__(logic)
        self._icon, self.verdict, self.facts = qt.QLabel(), controls.label(), controls.Facts()
        self._icon.alignment = qt.Qt.AlignTop
        controls.tip(
            self.facts.widget,
            _(
                "A residual is how far the result's projections are from the measured ones. That on the "
                "unused views is the harder test, as the method never saw them."
            ),
        )
        self.overlay = controls.checkBox(
            _("Show the estimated error"),
            _(
                "Colours the result by the half-width in HU of a 90% interval. It is calibrated on simulated "
                "scans, so it leaves out scatter, motion and a wrong geometry."
            ),
            self.slot(lambda shown: logic.setDisplay(errorShown=shown, sweepShown=False)),
        )
        self.estimate = controls.button(
            _("Estimate the error"),
            _("Map the error of each voxel. This runs the Refined method on the same views."),
            self.slot(lambda: logic.estimateError(self.state.linked("Shown"))),
        )
        self.report = controls.button(
            _("Save report…"),
            _("Write one HTML page with pictures and these findings."),
            self.slot(self._save),
        )
        self.form.addRow(controls.row(self._icon, self.verdict, stretch=1))
        self.form.addRow(self.facts.widget)
        self.form.addRow(controls.row(self.overlay, self.estimate, self.report))

    def refresh(self) -> None:
        if (result := self.state.linked("Shown")) is None:
            return
        found, hasMap = results.trustOf(result), self.logic.errorMap(result) is not None
        if "figures" in found:
            self.verdict.text = found["figures"]["verdict"]
        elif found:
            self.verdict.text = _("Not checked. {reason}").format(reason=found["note"])
        else:
            self.verdict.text = _("Checking against the measurements…")
        controls.showIcon(self._icon, "warning" if found.get("warnings") or "note" in found else "info")
        self.facts.show(found.get("lines", ()))
        self.overlay.visible, self.estimate.visible = hasMap, not hasMap
        self.overlay.checked = self.state.display.errorShown
        self.estimate.enabled = self.report.enabled = not self.space.isBusy

    def _save(self) -> None:
        result = self.state.linked("Shown")
        askSavePath(
            _("Save the report"),
            result.GetName(),
            {".html": "HTML"},
            lambda path: self.logic.saveReport(result, path),
        )
