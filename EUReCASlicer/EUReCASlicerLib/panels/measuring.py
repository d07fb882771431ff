"""The tools below the table: HU in a region, the line profile, and the sweep."""

import re

import qt
from slicer.i18n import tr as _

from eureca.errors import Refusal
from eureca.methods import METHODS
from EUReCASlicerLib.logic import Logic
from EUReCASlicerLib.panels import controls
from EUReCASlicerLib.panels.page import Page, askSavePath
from EUReCASlicerLib.scene import views
from EUReCASlicerLib.scene.results import methodName


class Measuring(Page):
    def __init__(self, logic: Logic) -> None:
        super().__init__(logic)
        onRegion, onLine = self.slot(logic.measureRegion), self.slot(logic.measureProfile)
        self.region = controls.nodeChoice(
            "vtkMRMLMarkupsROINode", _("The box whose HU are listed."), _("None"),
            lambda node: onRegion(node) if node else logic.stopMeasuring("Region"),
        )  # fmt: skip
        self.line = controls.nodeChoice(
            "vtkMRMLMarkupsLineNode", _("The line whose HU are plotted."), _("None"),
            lambda node: onLine(node) if node else logic.stopMeasuring("Line"),
        )  # fmt: skip
        self.addRegion = controls.button(
            _("Add"), _("Put a box in the middle of the view. Drag it and its handles."), lambda: onRegion()
        )
        self.addLine = controls.button(
            _("Add"), _("Put a line across the view. Drag its ends."), lambda: onLine()
        )
        self.table = controls.table(
            {
                _("HU in"): _("Each volume's own voxels, where they were measured."),
                _("Mean"): _("The mean."),
                _("SD"): _("The standard deviation."),
                _("Min"): _("The lowest value."),
                _("Max"): _("The highest value."),
                _("ml"): _("The volume of those voxels."),
            }
        )
        self.problem = controls.label()
        self.form.addRow(_("Region:"), controls.row(self.region, self.addRegion, stretch=0))
        self.form.addRow(self.table)
        self.form.addRow(_("Line:"), controls.row(self.line, self.addLine, stretch=0))
        self.form.addRow(self.problem)

    def refresh(self) -> None:
        self.widget.enabled = any(views.compared(self.state))
        controls.showNode(self.region, self.state.linked("Region"))
        controls.showNode(self.line, self.state.linked("Line"))
        names, rows = {"result": _("Result"), "reference": _("Reference")}, []
        for name, found in self.space.findings.get("region", {}).items():
            text = "{mean:z.1f} {deviation:.1f} {minimum:z.0f} {maximum:z.0f} {volume_ml:.1f}"
            rows.append([names[name], *(text.format_map(found).split() if found else "–" * 5)])
        controls.fillTable(self.table, rows)
        self.table.visible = bool(rows)
        controls.showText(
            self.problem, self.space.problems.get("region") or self.space.problems.get("profile")
        )


class Sweep(Page):
    def __init__(self, logic: Logic) -> None:
        super().__init__(logic)
        self.counts = controls.tip(qt.QLineEdit(), _("The view counts to try, on the trajectory of step 2."))
        self.counts.connect("editingFinished()", self.slot(self._store))
        self.methods = {
            name: controls.checkBox(
                methodName(name), _("Include this method."), self.slot(lambda _: self._store())
            )
            for name in METHODS
        }
        self.start = controls.button(
            _("Sweep"), _("Reconstruct and score every case, and plot the scores."), self.slot(self._start)
        )
        self.charts = controls.button(_("Charts"), _("Show the charts, or the volumes again."))
        self.charts.checkable = True
        self.charts.connect("clicked(bool)", self.setter(logic.setDisplay, "sweepShown"))
        self.save = controls.button(_("Save…"), _("Write the sweep as CSV."), self.slot(self._save))
        self.form.addRow(_("Views:"), self.counts)
        self.form.addRow(_("Methods:"), controls.row(*self.methods.values()))
        self.form.addRow(controls.row(self.start, self.charts, self.save))

    def refresh(self) -> None:
        analysis = self.state.analysis
        if not self.counts.modified:
            self.counts.text = ", ".join(map(str, analysis.counts))
        for name, box in self.methods.items():
            box.checked = name in analysis.methods
        self.start.enabled = bool(self.state.scan.key) and not self.space.isBusy
        self.charts.enabled = self.save.enabled = self.state.linked("SweepTable") is not None
        self.charts.checked = self.charts.enabled and self.state.display.sweepShown

    def _store(self) -> None:
        counts = re.split(r"[\s,;]+", self.counts.text.strip(" ,;"))
        if not all(count.isdecimal() for count in counts):
            raise Refusal(_("Give the sweep's view counts as whole numbers, such as 10, 20, 50."))
        self.counts.modified = False
        methods = [name for name, box in self.methods.items() if box.checked]
        self.logic.setAnalysis(counts=[int(count) for count in counts], methods=methods)

    def _start(self) -> None:
        self._store()
        self.logic.sweep()

    def _save(self) -> None:
        askSavePath(
            _("Save the sweep"),
            "sweep",
            {".csv": "CSV"},
            lambda path: self.logic.saveTable(self.logic.sweepRows(), path),
        )
