"""Step 4: the method and its settings, above the comparison."""

from pathlib import Path

import qt
from slicer.i18n import tr as _

from eureca.methods import METHODS, MODEL_METHODS
from eureca.network.catalogue import PUBLISHED
from eureca.worker.recipes import SUITABLE
from EUReCASlicerLib.logic import Logic
from EUReCASlicerLib.panels import controls, words
from EUReCASlicerLib.panels.comparison import Comparison
from EUReCASlicerLib.panels.controls import Choice, Number
from EUReCASlicerLib.panels.page import Page, askFile, askFolder
from EUReCASlicerLib.panels.status import duration
from EUReCASlicerLib.scene.results import methodName


class ReconstructionPage(Page):
    def __init__(self, logic: Logic) -> None:
        super().__init__(logic)
        self.method = Choice({name: methodName(name) for name in METHODS}, "", self.slot(logic.setMethod))
        self.form.addRow(_("Method:"), self.method.widget)
        self._addModel()
        self._addReference()
        self._addAdvanced()
        self.start = controls.bold(
            controls.button(
                _("Reconstruct"), _("Make a volume from the chosen views."), self.slot(logic.reconstruct)
            )
        )
        self.start.setMinimumHeight(32)
        self.forecast = controls.label()
        self.published = controls.button(
            _("With the published model"), "", self.slot(logic.reconstructWithPublished)
        )
        self.published.setMinimumHeight(32)
        self.form.addRow(controls.row(self.start, self.published, stretch=0))
        self.form.addRow(self.forecast)
        self.comparison = Comparison(logic)
        self.form.addRow(self.comparison.widget)

    def _addModel(self) -> None:
        logic = self.logic
        self.model = Choice(
            {},
            _("The learned prior, or the network. More takes a folder of your own."),
            self.setter(logic.setMethod, "model"),
        )
        self.modelMenu = controls.menuButton(
            _("More"),
            _("Use a model's folder, such as one from eureca train, or delete a downloaded model."),
            {
                _("Use a model folder…"): self.slot(
                    lambda: askFolder(_("Open a model"), lambda path: logic.setMethod(model=path))
                ),
                _("Delete the downloaded model"): self.slot(lambda: logic.removeModel(self._modelInUse())),
            },
        )
        self._modelRow = controls.row(self.model.widget, self.modelMenu, stretch=0)
        self.form.addRow(_("Model:"), self._modelRow)

    def _addReference(self) -> None:
        setReference, title = self.logic.setReference, _("Open the reference")
        self.reference = controls.nodeChoice(
            "vtkMRMLScalarVolumeNode",
            _("The vendor's volume. Results are placed on it and scored against it."),
            _("None"),
            self.slot(setReference),
        )
        self.openReference = controls.menuButton(
            _("Open"),
            _("Read the vendor's DICOM series, with its isocentre and patient position, or a volume file."),
            {
                _("DICOM folder…"): self.slot(lambda: askFolder(title, setReference)),
                _("DICOM zip or volume file…"): self.slot(lambda: askFile(title, setReference)),
            },
        )
        self._referenceRow = controls.row(self.reference, self.openReference, stretch=0)
        self.form.addRow(_("Reference:"), self._referenceRow)

    def _addAdvanced(self) -> None:
        setMethod = self.logic.setMethod
        content = qt.QWidget()
        self._advancedForm = controls.Form(content)
        self.grid = Choice(
            {
                "field": _("Fit the field of view"),
                "reference": _("The reference's voxels"),
                "custom": _("Custom size"),
            },
            _("Which voxels the result has."),
            self.slot(self._setGrid),
        )
        self.voxel = Number(
            (0, 32), _("Halving it takes eight times the memory."), self.setter(setMethod, "voxel"),
            " mm", 2, 0.5, _("Automatic"),
        )  # fmt: skip
        onSize = self.slot(lambda _: setMethod(size=[number.value for number in self.size]))
        self.size: list[Number] = [
            Number((1, 2048), help, onSize, step=16)
            for help in (_("Right to left."), _("Front to back."), _("Foot to head."))
        ]
        self._sizeRow = controls.row(*(number.widget for number in self.size))
        self.device = Choice(
            {"auto": _("Automatic"), "cpu": _("CPU"), "cuda": _("NVIDIA GPU")},
            _("Automatic uses a GPU if there is one that works. Diagnostics says which and why."),
            self.setter(setMethod, "device"),
        )
        self.precision = Choice(
            {"auto": _("Automatic"), "fp32": _("32-bit"), "bf16": _("16-bit")},
            _("Of the network's arithmetic."),
            self.setter(setMethod, "precision"),
        )
        self._advancedForm.addRow(_("Grid:"), self.grid.widget)
        self._advancedForm.addRow(_("Voxel:"), self.voxel.widget)
        self._advancedForm.addRow(_("Size:"), self._sizeRow)
        self._advancedForm.addRow(_("Device:"), self.device.widget)
        self._advancedForm.addRow(_("Precision:"), self.precision.widget)
        self.advanced = self.form.addFold(_("Grid and device"), content)

    def refresh(self) -> None:
        method, isFree = self.state.method, not self.space.isBusy
        self.method.show(method.method)
        controls.tip(
            self.method.widget, words.methodHelp().get(method.method, METHODS.get(method.method, ""))
        )
        hasModel = method.method in MODEL_METHODS
        self.form.showRow(self._modelRow, hasModel)
        self._advancedForm.showRow(self.precision.widget, hasModel)
        if hasModel:
            self._refreshModels()
        self._refreshAlternative()
        self._referenceRow.enabled = isFree
        controls.showNode(self.reference, self.state.linked("Reference"))
        self.grid.show("reference" if method.reference_grid else "custom" if method.size else "field")
        self.voxel.show(method.voxel)
        self.voxel.widget.enabled = not method.reference_grid
        self._advancedForm.showRow(self._sizeRow, self.grid.value == "custom")
        for number, count in zip(self.size, method.size or (), strict=False):
            number.show(count)
        self.device.show(method.device)
        self.precision.show(method.precision)
        self.start.enabled = self.published.enabled = isFree and bool(self.state.scan.key)
        self.forecast.text = self._forecastText()
        self.comparison.refresh()

    def _refreshModels(self) -> None:
        if not self.space.knows("models"):
            self.logic.models()
        known, chosen = self.space.findings.get("models", {}).get("models", {}), self.state.method.model
        here = {name for name, model in known.items() if model["downloaded"]}
        options: dict[str | None, str] = {SUITABLE: _("The published one for these views")}
        if self.state.method.method == "refined":
            options = {None: _("Bundled with EUReCA"), **options}
        else:
            chosen = chosen or SUITABLE
        options |= {
            name: name if name in here else _("{name} (to download)").format(name=name) for name in PUBLISHED
        }
        if chosen not in options:
            options[chosen] = _("The folder {name}").format(name=Path(str(chosen)).name)
        self.model.setOptions(options)
        self.model.show(chosen)
        self.modelMenu.menu().actions()[1].enabled = self._modelInUse() in here

    def _refreshAlternative(self) -> None:
        method, name = self.state.method, self.space.findings.get("forecast", {}).get("published")
        self.published.visible = bool(name) and method.method == "refined" and method.model is None
        help = _(
            "Reconstruct once with the paper's {name}, which suits these views, in place of the bundled "
            "model. It is slower, and asks before it is downloaded."
        )
        controls.tip(self.published, help.format(name=name))

    def _modelInUse(self) -> str:
        chosen = self.state.method.model
        return str(chosen if chosen in PUBLISHED else self.space.findings.get("forecast", {}).get("model"))

    def _forecastText(self) -> str:
        if not self.state.scan.key:
            return _("Open or simulate a scan first.")
        if (found := self.space.findings.get("forecast")) is None:
            return str(self.space.problems.get("forecast", ""))
        time = (_("About {time}") if found["measured"] else _("Roughly {time}")).format(
            time=duration(found["seconds"])
        )
        where = {"cpu": _(" on the CPU"), "cuda": _(" on the GPU")}.get(found["device"], "")
        model = _(", model {name}").format(name=Path(found["model"]).name) if found["model"] else ""
        views = _("{count} views").format(count=len(self.logic.chosenViews()))
        sentences = [f"{time}{where}: {views}, {found['grid']}{model}."]
        if found["left_out"]:
            sentences += [found["left_out"], _("The result will be that of Iterative.")]
        if found["missing"]:
            sentences.append(_("This method needs more packages, which Reconstruct offers to install."))
        return " ".join(sentences)

    def _setGrid(self, kind: str) -> None:
        size = self.space.findings.get("forecast", {}).get("size", (256, 256, 128))
        self.logic.setMethod(reference_grid=kind == "reference", size=size if kind == "custom" else None)
