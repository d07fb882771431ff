"""Step 3: what the chosen views measure, before anything is reconstructed."""

from slicer.i18n import tr as _

from EUReCASlicerLib.logic import Logic
from EUReCASlicerLib.panels import controls
from EUReCASlicerLib.panels.page import Page
from EUReCASlicerLib.panels.selection import ViewCount


class CoveragePage(Page):
    def __init__(self, logic: Logic) -> None:
        super().__init__(logic)
        self._meanings = {
            "kappa": _(
                "Near 1, many views see the voxel from many sides. Near 0, little was measured there, and a "
                "result shows mostly what the method assumes. No ray passes where there is no colour."
            ),
            "views": _("How many of the chosen views see each voxel."),
            "spread": _(
                "From 0, where all views look along one line, to 1, where they look from every side."
            ),
        }
        self.views = ViewCount(logic, 230)
        self.quantity = controls.Choice(
            {"kappa": _("Coverage (κ)"), "views": _("Number of views"), "spread": _("Spread of directions")},
            _("What the overlay shows."),
            self.setter(logic.setDisplay, "quantity"),
        )
        self.opacity = controls.Slider(
            0,
            _("Of the overlay on the anatomy."),
            self.slot(lambda percent: logic.setDisplay(opacity=percent / 100)),
        )
        self.meaning, self.facts = controls.label(), controls.Facts()
        self.form.addRow(self.views.widget)
        self.form.addRow(_("Views:"), self.views.row)
        self.form.addRow(_("Map:"), self.quantity.widget)
        self.form.addRow(_("Opacity:"), self.opacity.widget)
        self.form.addRow(self.meaning)
        self.form.addRow(self.facts.widget)
        self.next = self.addNext(_("Next: reconstruct"), "reconstruct")

    def refresh(self) -> None:
        display, plan = self.state.display, self.state.plan
        self.views.refresh()
        self.quantity.show(display.quantity)
        self.opacity.show(round(100 * display.opacity), 100)
        self.meaning.text = str(self.space.problems.get("plan") or self._meanings.get(display.quantity, ""))
        lines = {
            _("Field of view"): _(
                "{field_diameter_mm:.0f} mm across, {field_length_mm:.0f} mm long (green line)"
            ),
            _("Mean coverage"): _("{mean_kappa:.2f} in the field"),
            _("Mean views"): "{mean_views:.1f}",
            _("Mean spread"): "{mean_spread:.2f}",
        }
        self.facts.show([(name, text.format_map(plan)) for name, text in lines.items() if plan])
