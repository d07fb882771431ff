"""The form that simulates a scan from a CT in the scene."""

import qt
from slicer.i18n import tr as _

import slicer
from eureca.geometry import MACHINES
from EUReCASlicerLib.logic import Logic
from EUReCASlicerLib.panels import controls, words
from EUReCASlicerLib.panels.controls import Choice, Number
from EUReCASlicerLib.panels.page import Page


class SimulationForm(Page):
    def __init__(self, logic: Logic) -> None:
        super().__init__(logic)
        self._key = ""
        self.ct = controls.nodeChoice(
            "vtkMRMLScalarVolumeNode", _("A CT in HU. It becomes the reference."), _("Choose…")
        )
        self.ct.connect("currentNodeChanged(vtkMRMLNode*)", lambda _: self._enable())
        self.machine = Choice(
            {name: machine.label for name, machine in MACHINES.items()},
            _("Its distances, panel and arc are used."),
        )
        self.isocentre = controls.nodeChoice(
            "vtkMRMLMarkupsFiducialNode",
            _("A point list, whose first point is the isocentre."),
            _("The CT's own, or its centre"),
        )
        self.place = controls.button(_("Place"), _("Click the isocentre in a slice view."), self._place)
        self.position = Choice(
            {None: _("As the CT records, or else HFS"), **words.positions()},
            _("How the patient lies on the couch."),
        )
        self.form.addRow(_("CT:"), self.ct)
        self.form.addRow(_("Machine:"), self.machine.widget)
        self.form.addRow(_("Isocentre:"), controls.row(self.isocentre, self.place, stretch=0))
        self.form.addRow(_("Patient:"), self.position.widget)

        advanced = qt.QWidget()
        inner = controls.Form(advanced)
        self.views = Number((1, 2000), _("How many views the full scan has."), noneText=_("As the machine"))
        self.binning = Number(
            (0, 16), _("Pixels are joined along both sides of the panel."), noneText=_("To about 1 mm")
        )
        self.photons = Number(
            (0, 1e9), _("Photons per pixel in air, for Poisson noise."), step=10_000, noneText=_("No noise")
        )
        inner.addRow(_("Views:"), self.views.widget)
        inner.addRow(_("Binning:"), self.binning.widget)
        inner.addRow(_("Photons:"), self.photons.widget)
        self.advanced = self.form.addFold(_("Advanced"), advanced)
        self.start = controls.button(_("Simulate"), _("Project the CT."), self.slot(self._simulate))
        self.form.addRow(self.start)

    def refresh(self) -> None:
        """The form shows the settings of a simulation when that is opened, and is then the user's."""
        self._enable()
        source, key = self.state.source, self.state.scan.key
        if key != self._key and key and source.path is None:
            self.ct.setCurrentNode(self.state.linked("CT"))
            self.machine.show(source.machine)
            self.views.show(source.views)
            self.binning.show(source.binning)
            self.photons.show(source.photons)
        self._key = key

    def _enable(self) -> None:
        self.place.enabled = self.ct.currentNode() is not None
        self.start.enabled = self.place.enabled and not self.space.isBusy

    def _place(self) -> None:
        node = slicer.mrmlScene.AddNewNodeByClass(
            "vtkMRMLMarkupsFiducialNode", slicer.mrmlScene.GenerateUniqueName(_("Isocentre"))
        )
        node.SetMaximumNumberOfControlPoints(1)
        node.SetControlPointLabelFormat("%N")
        self.isocentre.setCurrentNode(node)
        if self.ct.currentNode() is not self.state.linked("CT"):  # our views show another patient, or none
            slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
            slicer.util.setSliceViewerLayers(background=self.ct.currentNode(), fit=True)
        slicer.modules.markups.logic().SetActiveList(node)
        slicer.modules.markups.logic().StartPlaceMode(False)

    def _simulate(self) -> None:
        self.logic.simulate(
            self.ct.currentNode(),
            self.machine.value,
            isocentre=self.isocentre.currentNode(),
            position=self.position.value,
            views=self.views.value,
            binning=self.binning.value,
            photons=self.photons.value,
        )
