"""The classes that Slicer looks for. All else is imported when the module is first used."""

from pathlib import Path
from typing import Any

from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

import slicer
from EUReCASlicerLib.logic import Logic

HOMEPAGE = "https://github.com/EUReCA-Slicer/SlicerEUReCA"


class EUReCASlicer(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "EUReCA"
        parent.categories = [translate("qSlicerAbstractCoreModule", "Radiotherapy")]
        parent.dependencies = ["Colors", "Markups", "Models", "Plots", "Tables", "VolumeRendering", "Volumes"]
        parent.contributors = ["The EUReCA for 3D Slicer contributors"]
        parent.helpText = _(
            "Reconstructs cone-beam CT from few projections, and compares it with the vendor's volume. "
            'Press Sample to try it, or follow the <a href="{address}">tutorial</a>. For research only.'
        ).format(address=f"{HOMEPAGE}/blob/main/docs/tutorial.md")
        parent.acknowledgementText = _(
            "The network method implements the EUReCA paper. The published weights are its authors'."
        )
        slicer.app.connect("startupCompleted()", self._register)

    def _register(self) -> None:
        from EUReCASlicerLib.scene import layouts

        layouts.register(slicer.mrmlScene)
        if hasattr(slicer.modules, "sampledata"):
            import SampleData

            SampleData.SampleDataLogic.registerCustomSampleDataSource(
                category="EUReCA",
                sampleName="TorsoPhantomCBCT",
                uris=[],  # it is simulated, so there is nothing to download
                fileNames=[],
                nodeNames=[],
                thumbnailFileName=str(Path(__file__).parent / "Resources" / "Icons" / "TorsoPhantomCBCT.png"),
                customDownloader=lambda source: _inPanel("loadSample"),
            )


class EUReCASlicerLogic(Logic, ScriptedLoadableModuleLogic):
    """See `Logic` for the methods. Every instance works on the same scan as the panel."""

    def __init__(self) -> None:
        from EUReCASlicerLib.application import sharedWorkspace

        ScriptedLoadableModuleLogic.__init__(self)
        Logic.__init__(self, sharedWorkspace())

    def getParameterNode(self) -> Any:
        return self.state.writableNode()

    def installPackages(self, feature: str = "core") -> None:
        """Install what is missing for core, network or gpu. Calling this is the consent."""
        from EUReCASlicerLib.application import install

        install(self.workspace, feature)


class EUReCASlicerWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from EUReCASlicerLib.panels.panel import Panel

        super().setup()
        self.logic = EUReCASlicerLogic()
        self.panel = Panel(self.logic)
        self.layout.addWidget(self.panel.widget)
        self.layout.addStretch(1)

    def enter(self) -> None:
        self.panel.enter()

    def cleanup(self) -> None:
        self.panel.close()


class EUReCASlicerFileDialog:
    """Takes a scan that is dropped on Slicer's window."""

    def __init__(self, dialog: Any) -> None:
        self._dialog, self._path = dialog, ""
        dialog.fileType = "EUReCA scan"
        dialog.description = _("Open cone-beam projections in EUReCA")
        dialog.action = slicer.qSlicerFileDialog.Read

    def execDialog(self) -> None:
        slicer.util.selectModule("EUReCASlicer")

    def isMimeDataAccepted(self) -> None:
        from EUReCASlicerLib.dropping import mayBeScan

        urls = self._dialog.mimeData().urls()
        self._path = urls[0].toLocalFile() if len(urls) == 1 else ""
        isOpen = slicer.util.selectedModule() == "EUReCASlicer"
        self._dialog.acceptMimeData(bool(self._path) and mayBeScan(Path(self._path), isOpen))

    def dropEvent(self) -> None:
        _inPanel("openScan", self._path)


class EUReCASlicerTest(ScriptedLoadableModuleTest):
    """The self-test behind "Reload and Test". It clears the scene."""

    def runTest(self) -> None:
        self.test_sampleLandsOnItsPhantom()

    def test_sampleLandsOnItsPhantom(self) -> None:
        slicer.mrmlScene.Clear()
        logic = EUReCASlicerLogic()
        logic.loadSample().wait()
        logic.selectViews(60).wait()
        scores = logic.compare(logic.reconstruct("fdk", voxel=4).wait()).wait()
        self.assertGreater(scores["psnr_db"], 25)
        self.assertLess(scores["shift_mm"], 0.5)
        self.delayDisplay(_("The sample was reconstructed in the right place."))


def _inPanel(action: str, *arguments: str) -> None:
    """Open the module at its first step, and have the logic do something there."""
    slicer.util.selectModule("EUReCASlicer")
    panel = slicer.util.getModuleWidget("EUReCASlicer").panel
    panel.slot(lambda: panel.logic.setDisplay(step="projections"))()
    panel.slot(getattr(panel.logic, action))(*arguments)
