"""The top of the panel: progress and Cancel, and messages with the button that puts them right."""

import time
from collections.abc import Callable

import qt
from slicer.i18n import tr as _

from eureca.methods import MODEL_METHODS
from EUReCASlicerLib import application, packages
from EUReCASlicerLib.logic import Logic
from EUReCASlicerLib.panels import controls
from EUReCASlicerLib.panels.page import Page, askFile, askFolder
from EUReCASlicerLib.steps.acquiring import CannotOpen, ProjectionsMoved
from EUReCASlicerLib.steps.reconstructing import ModelNeeded
from EUReCASlicerLib.tasks import secondsLeft
from EUReCASlicerLib.workspace import Notice

_PROGRESS_INTERVAL_MS, _LAYOUT_MS = 100, 50
_LONG_SECONDS = 2

Remedies = dict[str, Callable[[], object]]


def duration(seconds: float) -> str:
    if seconds < 90:
        return _("{count} s").format(count=max(round(seconds), 1))
    return _("{count} min").format(count=round(seconds / 60))


class Status(Page):
    def __init__(
        self, logic: Logic, onDiagnose: Callable[[], object], onSimulate: Callable[[str], object]
    ) -> None:
        super().__init__(logic)
        self._onSimulate = onSimulate
        self._shown: Notice | None = None
        self._revealed: object = None
        self._remedies: list[Callable[[], object]] = []

        self.idleText = controls.label(_("For research only. Not for clinical decisions."), wrap=False)
        self.diagnose = controls.button(
            _("Diagnostics"), _("What is installed, and which device is used and why."), onDiagnose
        )
        self.progress = qt.QProgressBar()
        self.progress.maximum = 1000
        self.cancel = controls.button(
            _("Cancel"), _("Stop this work. The scene stays as it is."), logic.cancel
        )
        self._idle = controls.row(self.idleText, self.diagnose, stretch=0)
        self._busy = controls.row(self.progress, self.cancel, stretch=0)
        self._stack = qt.QStackedWidget()
        self._stack.addWidget(self._idle)
        self._stack.addWidget(self._busy)
        self._stack.setSizePolicy(qt.QSizePolicy.Preferred, qt.QSizePolicy.Fixed)
        self.form.addRow(self._stack)
        self._timer = qt.QTimer(self.widget)
        self._timer.interval = _PROGRESS_INTERVAL_MS
        self._timer.connect("timeout()", self._showProgress)

        self.box = qt.QFrame()
        self.box.frameShape, self.box.autoFillBackground = qt.QFrame.StyledPanel, True
        self.box.setBackgroundRole(qt.QPalette.AlternateBase)
        self._icon, self.message = qt.QLabel(), controls.label()
        self.buttons = [
            controls.button("", "", self.slot(lambda at=at: self._remedies[at]())) for at in range(2)
        ]
        self.dismiss = qt.QToolButton()
        self.dismiss.autoRaise = True
        self.dismiss.icon = self.widget.style().standardIcon(qt.QStyle.SP_TitleBarCloseButton)
        controls.tip(self.dismiss, _("Dismiss this message.")).connect("clicked()", self._dismiss)
        self._buttonRow = controls.row(*self.buttons)
        grid = qt.QGridLayout(self.box)
        grid.addWidget(self._icon, 0, 0, qt.Qt.AlignTop)
        grid.addWidget(self.message, 0, 1)
        grid.addWidget(self.dismiss, 0, 2, qt.Qt.AlignTop)
        grid.addWidget(self._buttonRow, 1, 1)
        grid.setColumnStretch(1, 1)
        self.form.addRow(self.box)
        self.box.hide()

    def refresh(self) -> None:
        self._stack.currentIndex = int(self.space.isBusy)
        if self.space.isBusy:
            self._showProgress()
            self._timer.start()
        else:
            self._timer.stop()
        if (notice := self.space.notice) is self._shown:
            return
        self._shown, self.box.visible = notice, notice is not None
        if notice is None:
            return
        text, remedies = self._explain(notice)
        isQuestion = remedies or getattr(notice.error, "missing", None)
        if notice.level != "info" or remedies:
            qt.QTimer.singleShot(_LAYOUT_MS, lambda: controls.reveal(self.box))
        controls.showIcon(self._icon, "info" if isQuestion else notice.level)
        self.message.text, self._remedies = text, list(remedies.values())
        self._buttonRow.visible = bool(remedies)
        for button, name in zip(self.buttons, [*remedies, "", ""], strict=False):
            controls.showText(button, name)

    def _showProgress(self) -> None:
        if not (job := self.space.job):
            return
        text, elapsed = job.step, time.monotonic() - job.began
        if elapsed > _LONG_SECONDS and job is not self._revealed:
            self._revealed = job
            controls.reveal(self.progress)
        forecast = self.space.findings.get("forecast") if job.title == "Reconstructing" else None
        left = secondsLeft(elapsed, job.fraction, forecast and forecast["seconds"])
        if elapsed > 1 and left > 1:
            text = _("{step}, about {time} left").format(step=text, time=duration(left))
        self.progress.value, self.progress.format = round(1000 * job.fraction), text

    def _explain(self, notice: Notice) -> tuple[str, Remedies]:
        """In the panel's words, where the message was written for scripts."""
        error, logic = notice.error, self.logic
        if isinstance(error, packages.MissingPackages):
            return self._offerInstall(error, notice.retry)
        if isinstance(error, ModelNeeded):
            text = _("The model {name} has to be downloaded first: {terms}").format(
                name=error.name, terms=error.terms
            )

            def download() -> None:
                logic.downloadModel(error.name, acceptTerms=True).then(
                    lambda _: notice.retry and notice.retry()
                )

            return text, {_("Accept and download"): download}
        if isinstance(error, ProjectionsMoved) and self.state.source.path:
            title = _("Find the projections")
            return notice.text, {
                _("Find the folder…"): lambda: askFolder(title, logic.relocateScan),
                _("Find the file or zip…"): lambda: askFile(title, logic.relocateScan),
            }
        if isinstance(error, CannotOpen) and error.kind == "OrientationNeeded":
            return _("These files do not say how the patient lay, and a guess could mirror the patient."), {}
        if isinstance(error, CannotOpen) and error.kind == "NotProjections" and (path := error.source.path):
            text = _("That is a reconstructed volume, not a set of projections.")
            return text, {
                _("Simulate from it"): lambda: self._onSimulate(path),
                _("Use it as the reference"): lambda: logic.setReference(path),
            }
        return notice.text, {}

    def _offerInstall(
        self, error: packages.MissingPackages, retry: Callable[[], object] | None
    ) -> tuple[str, Remedies]:
        def install() -> None:
            application.install(self.space, error.feature)
            self.space.tell("info", _("The packages are installed."))
            (retry or self.logic.warmUp)()

        names = (
            "PyTorch" if each == packages.TORCH else each.partition(">")[0] for each in error.requirements
        )
        text = _(
            "These Python packages are missing: {names}. Install downloads them into Slicer, and "
            "leaves the packages that Slicer already has as they are."
        ).format(names=", ".join(names))
        remedies: Remedies = {_("Install"): install}
        job = self.space.job.title if self.space.job and retry and error.feature == "network" else ""
        if job == "Reconstructing":
            remedies[_("Run Iterative instead")] = lambda: self.logic.reconstruct("iterative")
        elif job == "Sweeping":
            others = [name for name in self.state.analysis.methods if name not in MODEL_METHODS]
            remedies[_("Sweep without them")] = lambda: self.logic.sweep(methods=others or ["iterative"])
        return text, remedies

    def _dismiss(self) -> None:
        self.space.notice = None
        self.refresh()
