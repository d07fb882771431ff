"""The report of `eureca doctor`, in a window."""

import shutil

import qt
from slicer.i18n import tr as _

import slicer
from EUReCASlicerLib import packages
from EUReCASlicerLib.logic import Logic
from EUReCASlicerLib.panels import controls


class Diagnostics:
    def __init__(self, logic: Logic, parent: controls.Widget) -> None:
        self._logic = logic
        self.dialog = qt.QDialog(parent)
        self.dialog.windowTitle = _("EUReCA diagnostics")
        self.dialog.setMinimumWidth(460)
        self.facts = controls.Facts()
        self.useGpu = controls.button(
            _("Use the NVIDIA GPU…"),
            _("Install CuPy, which runs FDK and the iterative method there."),
            self._offerGpu,
        )
        copy = controls.button(
            _("Copy"),
            _("Copy this report. It names no patient, person or computer."),
            lambda: slicer.app.clipboard().setText(self.facts.text),
        )
        layout = qt.QVBoxLayout(self.dialog)
        layout.addWidget(self.facts.widget)
        layout.addStretch(1)
        layout.addWidget(controls.row(self.useGpu, copy, controls.button(_("Close"), "", self.dialog.hide)))

    def show(self) -> None:
        self.useGpu.visible = bool(shutil.which("nvidia-smi") and packages.missing("gpu"))
        self._fill([(_("Device"), _("checking…"))])
        self.dialog.show()
        self._logic.diagnose().then(self._fill, lambda error: self._fill([(_("Problem"), str(error))]))

    def _fill(self, lines: list[list[str]] | list[tuple[str, str]]) -> None:
        self.facts.show([("Slicer", slicer.app.applicationVersion), *lines])

    def _offerGpu(self) -> None:
        self.dialog.hide()
        error = packages.MissingPackages("gpu", packages.missing("gpu"))
        self._logic.workspace.tell("info", str(error), error)
