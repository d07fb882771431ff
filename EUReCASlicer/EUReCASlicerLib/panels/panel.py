"""The whole panel: the status, and a tab for each step."""

import qt
from slicer.i18n import tr as _

import slicer
from eureca.errors import Refusal
from EUReCASlicerLib import packages
from EUReCASlicerLib.logic import Logic
from EUReCASlicerLib.panels.coverage import CoveragePage
from EUReCASlicerLib.panels.diagnostics import Diagnostics
from EUReCASlicerLib.panels.page import Page
from EUReCASlicerLib.panels.projections import ProjectionsPage
from EUReCASlicerLib.panels.reconstruction import ReconstructionPage
from EUReCASlicerLib.panels.selection import SelectionPage
from EUReCASlicerLib.panels.status import Status
from EUReCASlicerLib.scene.state import STEPS


class Panel(Page):
    def __init__(self, logic: Logic) -> None:
        super().__init__(logic)
        self.form.grid.setContentsMargins(4, 0, 4, 0)
        self.diagnostics = Diagnostics(logic, self.widget)
        self.projections = ProjectionsPage(logic)
        self.selection = SelectionPage(logic)
        self.coverage = CoveragePage(logic)
        self.reconstruction = ReconstructionPage(logic)
        self._pages = (self.projections, self.selection, self.coverage, self.reconstruction)
        self.status = Status(logic, self.diagnostics.show, self.projections.offerSimulation)

        # A tab bar and not a tab widget, which would be as high as its highest page.
        self.tabs = qt.QTabBar()
        self.tabs.usesScrollButtons = False
        for title in (_("1 Projections"), _("2 Views"), _("3 Coverage"), _("4 Reconstruct")):
            self.tabs.addTab(title)
        self.tabs.connect("currentChanged(int)", self.slot(lambda index: logic.setDisplay(step=STEPS[index])))
        self.tabs.connect("tabBarClicked(int)", self.slot(self._onTabClicked))
        self.form.addRow(self.status.widget)
        self.form.addRow(self.tabs)
        for page in self._pages:
            self.form.addRow(page.widget)
            page.widget.hide()

        self._soon = qt.QTimer(self.widget)  # many changes, one refresh
        self._soon.setSingleShot(True)
        self._soon.connect("timeout()", self.refresh)
        self.space.listeners.append(self._onChanged)
        self.refresh()

    def enter(self) -> None:
        """Get the worker ready while the user finds their files, or say what it lacks."""
        try:
            packages.require("core")
            if not self.space.worker.isRunning:
                self.logic.warmUp()
        except Refusal as refusal:
            self.space.tell("info", str(refusal), refusal)
        self.space.changed()

    def close(self) -> None:
        self._soon.stop()
        if self._onChanged in self.space.listeners:
            self.space.listeners.remove(self._onChanged)
        for choice in slicer.util.findChildren(self.widget, className="qMRMLNodeComboBox"):
            choice.setMRMLScene(None)

    def refresh(self) -> None:
        hasScan, step = bool(self.state.scan.key), self.state.display.step
        available = (True, hasScan, hasScan, True)
        current = STEPS.index(step) if step in STEPS and available[STEPS.index(step)] else 0
        self.tabs.blockSignals(True)
        for index, enabled in enumerate(available):
            self.tabs.setTabEnabled(index, enabled)
        self.tabs.currentIndex = current
        self.tabs.blockSignals(False)
        self.status.refresh()
        for page in self._pages:
            if page is not self._pages[current]:
                page.widget.hide()
        self._pages[current].refresh()
        self._pages[current].widget.show()

    def _onChanged(self) -> None:
        if not self._soon.active:
            self._soon.start(0)

    def _onTabClicked(self, index: int) -> None:
        """A click on the present tab brings its layout back."""
        if index == self.tabs.currentIndex:
            self.logic.setDisplay(step=STEPS[index])
