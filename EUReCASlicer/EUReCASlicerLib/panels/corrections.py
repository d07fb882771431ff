"""The form for raw counts: how they are corrected, and the calibration of their HU."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from eureca.io.corrections.options import BRIGHTEST
from eureca.worker.recipes import Source
from EUReCASlicerLib.logic import Logic
from EUReCASlicerLib.panels import controls
from EUReCASlicerLib.panels.controls import Choice, Number
from EUReCASlicerLib.panels.page import Page, askFile
from EUReCASlicerLib.steps.acquiring import CannotOpen

_COUNT, _CHOOSE = object(), object()


class CorrectionsForm(Page):
    """It is about the open scan, or about one that was refused and may open with other settings."""

    def __init__(self, logic: Logic) -> None:
        super().__init__(logic)
        self._loaded: Source | None = None
        self._geometry: str | None = None
        self.geometryFile = controls.button(
            "", _("For plain images: the geometry.toml, if it does not lie beside them."),
            lambda: askFile(_("Open the geometry file"), self._showGeometry),
        )  # fmt: skip
        self.air = Choice({}, _("What the panel reads with nothing in the beam."), self._onAir)
        self.count = Number((1, 1e9), _("The count in air."), step=1000)
        self.invert = controls.checkBox(_("Inverted"), _("The stored values rise with attenuation."))
        self.defects = controls.checkBox(_("Repair defects"), _("Replace dead and stuck pixels."))
        automatic = _("As suits the format")
        self.scatter = Number((-0.1, 10), _("0 is off, and 1 is nominal."), None, "", 2, 0.1, automatic)
        self.hardening = Choice({None: automatic, True: _("On"), False: _("Off")}, _("Linearise for water."))
        self.kv = Number((39, 160), _("Where the files lack it."), None, " kV", noneText=_("As in the files"))
        self.calibration = Choice(
            {}, _("A saved HU calibration. It sets the scatter and beam hardening."), lambda _: self.refresh()
        )
        self.apply = controls.button("", _("Read the scan with these settings."), self.slot(self._apply))
        self.form.addRow(_("Geometry file:"), self.geometryFile)
        self.form.addRow(_("Air level:"), controls.row(self.air.widget, self.count.widget, stretch=0))
        self.form.addRow(_("Pixels:"), controls.row(self.defects, self.invert))
        self.form.addRow(_("Scatter:"), self.scatter.widget)
        self.form.addRow(_("Beam hardening:"), self.hardening.widget)
        self.form.addRow(_("Tube voltage:"), self.kv.widget)
        self.form.addRow(_("Calibration:"), self.calibration.widget)
        self.form.addRow(self.apply)
        self._addCalibrating()

    def _addCalibrating(self) -> None:
        self.machine = controls.tip(qt.QLineEdit(), _("The name to save the calibration under."))
        self.machine.placeholderText = _("Such as Linac 2")
        self.hu = Number(
            (-301, 500), _("Of a uniform phantom; water is 0. The lowest value takes the reference's."),
            None, " HU", noneText=_("As the reference"),
        )  # fmt: skip
        self.calibrate = controls.button(
            _("Calibrate"),
            _("Fit the scatter and water's attenuation to this scan, and save them for this mode."),
            self.slot(lambda: self.logic.calibrate(self.machine.text, self.hu.value)),
        )
        self._calibrating = qt.QGroupBox(_("If this is a scan of a phantom"))
        inner = controls.Form(self._calibrating, 6)
        inner.addRow(_("Machine:"), self.machine)
        inner.addRow(_("Phantom:"), self.hu.widget)
        inner.addRow(self.calibrate)
        self.form.addRow(self._calibrating)

    @property
    def refused(self) -> Source | None:
        error = self.space.notice and self.space.notice.error
        isFixable = isinstance(error, CannotOpen) and error.kind == "Refusal" and error.source.path
        return error.source if isinstance(error, CannotOpen) and isFixable else None

    @property
    def isRelevant(self) -> bool:
        return bool(self.refused or self.state.scan.summary.get("corrections"))

    def refresh(self) -> None:
        source, space = self.refused or self.state.source, self.space
        self.widget.enabled = not space.isBusy
        self._calibrating.visible = self.refused is None
        self.form.showRow(self.geometryFile, bool(self.refused or source.geometry))
        self.apply.text = _("Open again") if self.refused else _("Apply")
        if not space.knows("machines"):
            self.logic.calibratedMachines()
        names = [*space.findings.get("machines", ()), *filter(None, [source.calibration])]
        if self.calibration.setOptions({None: _("None")} | {name: name for name in names}):
            self.calibration.show(source.calibration)
        if source != self._loaded:  # otherwise what has been typed stays until it is applied
            self._load(source)
        self.scatter.widget.enabled = self.hardening.widget.enabled = self.calibration.value is None

    def _load(self, source: Source) -> None:
        self._loaded = source
        self._showGeometry(source.geometry)
        self._showAir(source.air)
        self.invert.checked, self.defects.checked = source.invert, source.defects
        self.scatter.show(source.scatter)
        self.hardening.show(source.beam_hardening)
        self.kv.show(source.kv)
        self.calibration.show(source.calibration)

    def _showGeometry(self, path: str | None) -> None:
        self._geometry = path
        self.geometryFile.text = Path(path).name.replace("&", "&&") if path else _("Choose…")

    def _showAir(self, air: Any) -> None:
        options: dict[Any, str] = {
            None: _("From the export"),
            BRIGHTEST: _("The scan's brightest level"),
            _COUNT: _("A count"),
            _CHOOSE: _("An air frame…"),
        }
        if isinstance(air, int | float):
            self.count.show(air)
            air = _COUNT
        self.air.setOptions(options if air in options else options | {air: Path(air).name})
        self.air.show(air)
        self.count.widget.visible = air is _COUNT

    def _onAir(self, air: Any) -> None:
        self._showAir(None if air is _CHOOSE else air)
        if air is _CHOOSE:
            askFile(_("Open the air frame"), self._showAir)

    def _apply(self) -> None:
        options = {
            "geometry": self._geometry,
            "air": self.count.value if self.air.value is _COUNT else self.air.value,
            "invert": self.invert.checked,
            "defects": self.defects.checked,
            "scatter": self.scatter.value,
            "beam_hardening": self.hardening.value,
            "kv": self.kv.value,
            "calibration": self.calibration.value,
        }
        if self.calibration.value is not None:
            options |= {"scatter": None, "beam_hardening": None}
        if self.refused and self.refused.path != self.state.source.path:
            self.logic.openScan(**asdict(self.refused) | options)
        else:
            self.logic.correctScan(**options)
