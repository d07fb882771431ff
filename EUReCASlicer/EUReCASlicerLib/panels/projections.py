"""Step 1: where the projections come from, and what was recognised in them."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import qt
from slicer.i18n import tr as _

from eureca.worker.recipes import Source
from EUReCASlicerLib.logic import Logic
from EUReCASlicerLib.panels import controls, words
from EUReCASlicerLib.panels.controls import Choice
from EUReCASlicerLib.panels.corrections import CorrectionsForm
from EUReCASlicerLib.panels.geometry import GeometryForm
from EUReCASlicerLib.panels.page import Page, askFile, askFolder, askSavePath
from EUReCASlicerLib.panels.simulation import SimulationForm
from EUReCASlicerLib.steps.acquiring import CannotOpen


class DropZone(qt.QFrame):
    def __init__(self, onDrop: Callable[[str], object]) -> None:
        super().__init__()
        self._onDrop = onDrop
        self.acceptDrops, self.frameShape = True, qt.QFrame.StyledPanel

    def dragEnterEvent(self, event: Any) -> None:
        urls = event.mimeData().urls()
        if len(urls) == 1 and urls[0].isLocalFile():
            event.acceptProposedAction()

    def dropEvent(self, event: Any) -> None:
        event.acceptProposedAction()
        self._onDrop(event.mimeData().urls()[0].toLocalFile())


class ProjectionsPage(Page):
    def __init__(self, logic: Logic) -> None:
        super().__init__(logic)
        self._asked: CannotOpen | None = None
        self._refused: Source | None = None
        self._addOpening()
        self._addQuestion()
        self.simulation = SimulationForm(logic)
        self.simulationFold = self.form.addFold(_("Simulate a scan from a CT"), self.simulation.widget)

        self._scanBox = qt.QGroupBox(_("This scan"))
        self.form.addRow(self._scanBox)
        inner = controls.Form(self._scanBox, 6)
        self.facts = controls.Facts()
        self.position = Choice(
            words.positions(),
            _("How the patient lay. A wrong position mirrors or turns the result."),
            self.setter(logic.correctScan, "position"),
        )
        inner.addRow(_("Patient:"), self.position.widget)
        self.browser = controls.Slider(0, _("Browse the projections."), self.slot(logic.showProjection))
        self.angle = controls.label(wrap=False)
        self.angle.setMinimumWidth(qt.QFontMetrics(self.angle.font).horizontalAdvance("8888 of 8888, 888.8°"))
        self.angle.alignment = qt.Qt.AlignRight | qt.Qt.AlignVCenter
        inner.addRow(_("Projection:"), controls.row(self.browser.widget, self.angle, stretch=0))
        inner.addRow(self.facts.widget)
        self.geometry = GeometryForm(logic)
        self.geometryFold = inner.addFold(_("Correct the geometry"), self.geometry.widget)
        self.corrections = CorrectionsForm(logic)
        self.correctionsFold = self.form.addFold(
            _("Correct and calibrate the raw counts"), self.corrections.widget
        )
        self.save = controls.menuButton(
            _("Save the projections"),
            _("Write them as line integrals in an RTK set, which EUReCA and RTK read."),
            {
                _("All views…"): self.slot(lambda: self._saveScan(chosenOnly=False)),
                _("The chosen views…"): self.slot(lambda: self._saveScan(chosenOnly=True)),
            },
        )
        inner.addRow(self.save)
        self.next = self.addNext(_("Next: choose the views"), "views")

    def _addOpening(self) -> None:
        logic, title = self.logic, _("Open a scan")
        self.dropZone = DropZone(self.slot(logic.openScan))
        hint = controls.label(_("Drop a scanner export here, or open one:"))
        hint.alignment = qt.Qt.AlignCenter
        self.openFolder = controls.button(
            _("Folder…"),
            _("Open the folder of one scan."),
            self.slot(lambda: askFolder(title, logic.openScan)),
        )
        self.openFile = controls.button(
            _("File or zip…"),
            _("Open a zip, or any one file of a scan. The format is recognised from the content."),
            self.slot(lambda: askFile(title, logic.openScan)),
        )
        self.sample = controls.button(
            _("Sample"),
            _("Simulate a Halcyon scan of the built-in torso phantom. Nothing is downloaded."),
            self.slot(logic.loadSample),
        )
        inner = controls.Form(self.dropZone, 10)
        inner.addRow(hint)
        inner.addRow(controls.row(self.openFolder, self.openFile, self.sample))
        self.form.addRow(self.dropZone)

    def _addQuestion(self) -> None:
        """Nothing is chosen beforehand, so that a hasty click cannot mirror the patient."""
        unchosen: dict[str | None, str] = {None: _("Choose…")}
        self.question = qt.QGroupBox(_("How did the patient lie?"))
        self._questionForm = inner = controls.Form(self.question, 6)
        self.answers = {
            "axes": Choice(
                unchosen | words.axes(), _("How the set's axes lie in the room."), lambda _: self.refresh()
            ),
            "position": Choice(
                unchosen | words.positions(), _("The patient position of the scan."), lambda _: self.refresh()
            ),
        }
        inner.addRow(_("Axes:"), self.answers["axes"].widget)
        inner.addRow(_("Patient:"), self.answers["position"].widget)
        self.answer = controls.button(
            _("Open"), _("Open the scan with these answers."), self.slot(self._answer)
        )
        inner.addRow(self.answer)
        self.form.addRow(self.question)

    def offerSimulation(self, path: str) -> None:
        """Read a CT, and get the form ready to scan it."""

        def choose(node: Any) -> None:
            self.simulation.ct.setCurrentNode(node)
            self.simulationFold.collapsed = False
            self.logic.setDisplay(step="projections")

        self.logic.loadVolume(path).then(choose)

    def refresh(self) -> None:
        scan, isFree = self.state.scan, not self.space.isBusy
        self.dropZone.enabled = self.position.widget.enabled = self.save.enabled = isFree
        self._refreshQuestion()
        self.simulation.refresh()
        self.correctionsFold.visible = self.corrections.isRelevant and not self._asked
        if self.corrections.isRelevant:
            self.corrections.refresh()
        # The settings that may open a refused scan take the place of the facts of the one before.
        refused = self.corrections.refused
        if refused != self._refused:
            self.correctionsFold.collapsed = refused is None
        self._refused = refused
        isOther = self._asked or (refused and refused.path != self.state.source.path)
        self._scanBox.visible = self.next.visible = bool(scan.key) and not isOther
        if not scan.key:
            return
        lines = [line for line in scan.lines if line[0] != "Patient"]
        self.facts.show(lines + [(_("Assumed"), text) for text in scan.assumed])
        self.position.show(scan.summary["position"])
        angles, index = scan.summary["angles"], self.state.display.projection
        self.browser.show(index, len(angles) - 1)
        self.angle.text = _("{number} of {count}, {angle:.1f}°").format(
            number=index + 1, count=len(angles), angle=angles[min(index, len(angles) - 1)]
        )
        self.geometry.refresh()

    def _refreshQuestion(self) -> None:
        error = self.space.notice and self.space.notice.error
        asked = error if isinstance(error, CannotOpen) and error.missing else None
        if asked is not self._asked:
            self._asked = asked
            for name, choice in self.answers.items():
                choice.show(None)
                self._questionForm.showRow(choice.widget, bool(asked and name in asked.missing))
        self.question.visible = asked is not None
        self.answer.enabled = bool(asked and all(self.answers[name].value for name in asked.missing))

    def _saveScan(self, chosenOnly: bool) -> None:
        askSavePath(
            _("Save the projections"), "projections", {}, lambda path: self.logic.saveScan(path, chosenOnly)
        )

    def _answer(self) -> None:
        if self._asked:
            options = asdict(self._asked.source) | {
                name: self.answers[name].value for name in self._asked.missing
            }
            self.logic.openScan(**options)
