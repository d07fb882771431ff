"""The form that corrects what was read of a scan's geometry."""

from dataclasses import asdict

from slicer.i18n import tr as _

from eureca.worker.recipes import GeometryChanges
from EUReCASlicerLib.logic import Logic
from EUReCASlicerLib.panels import controls, words
from EUReCASlicerLib.panels.controls import Number
from EUReCASlicerLib.panels.page import Page


class GeometryForm(Page):
    def __init__(self, logic: Logic) -> None:
        super().__init__(logic)
        self._shown: dict[str, float] = {}
        self._loaded: object = None
        self.axes = controls.Choice(
            words.axes(), _("How the set's axes lie in the room."), self.setter(logic.correctScan, "axes")
        )
        self.form.addRow(_("Axes:"), self.axes.widget)
        across, along = _("Across the rotation axis."), _("Along the rotation axis.")
        self.numbers = {
            "sad": Number((1, 20_000), _("From the source to the rotation axis."), None, " mm", 1),
            "sdd": Number((1, 20_000), _("From the source to the panel."), None, " mm", 1),
            "pixel_u": Number((0.001, 50), across, None, " mm", 4, 0.01),
            "pixel_v": Number((0.001, 50), along, None, " mm", 4, 0.01),
            "shift_u": Number((-1000, 1000), across, None, " mm", 2, 0.1),
            "shift_v": Number((-1000, 1000), along, None, " mm", 2, 0.1),
            "angle_offset": Number((-360, 360), _("Added to every source angle."), None, "°", 2),
            "mu_water": Number((0.001, 0.1), _("The attenuation that is 0 HU."), None, " /mm", 5, 0.0005),
        }
        for text, names in (
            (_("Source to axis:"), ["sad"]),
            (_("Source to panel:"), ["sdd"]),
            (_("Pixel at the panel:"), ["pixel_u", "pixel_v"]),
            (_("Panel shift:"), ["shift_u", "shift_v"]),
            (_("Angle offset:"), ["angle_offset"]),
            (_("Water:"), ["mu_water"]),
        ):
            self.form.addRow(text, controls.row(*(self.numbers[name].widget for name in names)))
        self.apply = controls.button(
            _("Apply"), _("Use these values. The files are not changed."), self.slot(self._apply)
        )
        self.reset = controls.button(
            _("Reset"), _("Go back to the values in the files."), self.slot(self._reset)
        )
        self.check = controls.button(
            _("Find the shift"),
            _("Estimate the panel's sideways shift from the projections alone, and fill it in."),
            self.slot(lambda: logic.panelOffset().then(self._propose)),
        )
        self.form.addRow(controls.row(self.check, self.apply, self.reset))

    def refresh(self) -> None:
        scan, source, changes = self.state.scan, self.state.source, self.state.changes
        self.widget.enabled = not self.space.isBusy
        self.form.showRow(self.axes.widget, source.axes is not None)
        self.axes.show(source.axes)
        if self._loaded == (scan.key, source, changes):
            return  # what has been typed stays until it is applied
        self._loaded, summary = (scan.key, source, changes), scan.summary
        values = summary["sad"], summary["sdd"], *summary["pixel"], *summary["panel_shift"]
        for number, value in zip(
            self.numbers.values(), (*values, changes.angle_offset or 0, summary["mu_water"]), strict=True
        ):
            number.show(value)
        self._shown = {name: number.value for name, number in self.numbers.items()}

    def _propose(self, offset: float) -> None:
        self.numbers["shift_u"].show(self._shown["shift_u"] + offset)
        text = _(
            "The projections agree best with the panel {offset:+.2f} mm further across. Apply uses that."
        )
        self.space.tell("info", text.format(offset=offset))

    def _apply(self) -> None:
        edited = {
            name: number.value for name, number in self.numbers.items() if number.value != self._shown[name]
        }
        self.logic.correctScan(**edited)

    def _reset(self) -> None:
        self._loaded = None
        self.logic.correctScan(**asdict(GeometryChanges()), mu_water=None)
