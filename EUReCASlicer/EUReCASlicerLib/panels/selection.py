"""Step 2: which of the scan's views are used."""

from slicer.i18n import tr as _

from eureca.geometry import TRAJECTORIES
from eureca.geometry.trajectories import FIXED_VIEWS
from eureca.worker.recipes import BY_HAND
from EUReCASlicerLib.logic import Logic
from EUReCASlicerLib.panels import controls
from EUReCASlicerLib.panels.controls import Number
from EUReCASlicerLib.panels.dial import GantryDial
from EUReCASlicerLib.panels.page import Page

_FREE_SPAN = ("uniform", "arc", "random")
_RANDOM = ("half-scan", "random")


class ViewCount(Page):
    """The dial and the number of views, which the coverage step shows too."""

    def __init__(self, logic: Logic, dialSide: int) -> None:
        super().__init__(logic)
        self.dial = GantryDial(self.slot(self._toggle), dialSide)
        controls.tip(
            self.dial,
            _(
                "Source angles, from the foot of the couch. Grey views are available, and orange ones "
                "chosen. Click one to add or remove it."
            ),
        )
        onCount, help = self.slot(logic.selectViews), _("How many views are used.")
        self.slider, self.count = controls.Slider(2, help, onCount), Number((2, 10_000), help, onCount)
        self.row = controls.row(self.slider.widget, self.count.widget, stretch=0)
        self.form.addRow(self.dial)

    def refresh(self) -> None:
        angles, selection, chosen = (
            self.state.scan.summary["angles"],
            self.state.selection,
            self.logic.chosenViews(),
        )
        self.dial.setViews(angles, chosen)
        isFixed = selection.trajectory in (BY_HAND, *FIXED_VIEWS)
        count = len(chosen) if isFixed or selection.views is None else selection.views
        self.row.enabled = not isFixed
        self.slider.show(count, len(angles))
        self.count.show(count, len(angles))

    def _toggle(self, view: int) -> None:
        self.logic.pickViews(sorted(set(self.logic.chosenViews()) ^ {view}))


class SelectionPage(Page):
    def __init__(self, logic: Logic) -> None:
        super().__init__(logic)
        self.views = ViewCount(logic, 290)
        self.trajectory = controls.Choice(
            {**TRAJECTORIES, BY_HAND: _("Picked by hand on the dial")},
            _("How the views are spread."),
            self.slot(self._setTrajectory),
        )
        select = logic.selectViews
        self.start = Number(
            (0, 360), _("The source angle at which the arc begins."), self.setter(select, "start"), "°", 0, 5
        )
        self.start.widget.wrapping = True
        self.span = Number(
            (10, 360),
            _("How far the arc reaches, clockwise on the dial."),
            self.setter(select, "span"),
            "°",
            0,
            5,
        )
        self.seed = Number(
            (0, 999_999), _("The same seed draws the same views."), self.setter(select, "seed")
        )
        self.clear = controls.button(_("Clear"), _("Pick afresh."), self.slot(lambda: logic.pickViews([])))
        self.exposure, self.remarks = controls.bold(controls.label()), controls.label()
        controls.tip(
            self.exposure, _("The share of the views, which is that of the exposure if all had the same mAs.")
        )
        self.form.addRow(self.views.widget)
        self.form.addRow(_("Trajectory:"), controls.row(self.trajectory.widget, self.clear, stretch=0))
        self.form.addRow(_("Views:"), self.views.row)
        self.form.addRow(_("Arc start:"), self.start.widget)
        self.form.addRow(_("Arc span:"), self.span.widget)
        self.form.addRow(_("Seed:"), self.seed.widget)
        self.form.addRow(self.exposure)
        self.form.addRow(self.remarks)
        self.next = self.addNext(_("Next: see the coverage"), "coverage")

    def refresh(self) -> None:
        selection, plan = self.state.selection, self.state.plan
        self.views.refresh()
        self.trajectory.show(selection.trajectory)
        self.clear.visible = selection.trajectory == BY_HAND
        self.start.widget.enabled = selection.trajectory != BY_HAND
        self.span.widget.enabled = selection.trajectory in _FREE_SPAN
        self.seed.widget.enabled = selection.trajectory in _RANDOM
        for number, name in ((self.start, "start"), (self.span, "span")):
            given = getattr(selection, name)
            if (value := plan.get(name) if given is None else given) is not None:
                number.show(value % 360 if name == "start" else value)
        text = _("{exposure:.1%} of the full scan's exposure")
        controls.showText(self.exposure, plan and text.format(exposure=plan["exposure"]))
        controls.showText(
            self.remarks, self.space.problems.get("plan") or "\n\n".join(plan.get("warnings", ()))
        )

    def _setTrajectory(self, trajectory: str) -> None:
        if trajectory == BY_HAND:
            self.logic.pickViews(self.logic.chosenViews())
        elif trajectory == "arc":
            self.logic.selectViews(trajectory="arc", span=min(self.state.scan.summary["arc_span"], 150) // 1)
        else:
            self.logic.selectViews(trajectory=trajectory)
