"""Everything that the panel does, for the panel and for scripts."""

from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from eureca.errors import Refusal
from eureca.io.corrections.options import BRIGHTEST
from eureca.io.table import write_csv
from eureca.worker.recipes import BY_HAND, SUITABLE, GeometryChanges, Method, Source
from eureca.worker.server import Message
from EUReCASlicerLib.scene import charts, errors, probes, results, views
from EUReCASlicerLib.scene.frames import markupPoints
from EUReCASlicerLib.scene.state import Node, removeNode
from EUReCASlicerLib.steps import acquiring, comparing, exporting, planning, reconstructing, trusting
from EUReCASlicerLib.tasks import Task
from EUReCASlicerLib.workspace import Workspace


class Logic:
    """Methods that compute return a `Task` at once: call its `wait()` to block, or `then(...)` for callbacks.

        logic.openScan("export.zip", reference="vendor_dicom").wait()
        logic.selectViews(20, "half-scan").wait()
        result = logic.reconstruct("fdk").wait()
        print(logic.compare(result).wait()["psnr_db"])

    Keywords are the core's, and coordinates are LPS. A setting that is not given keeps the value that
    `state` holds and the panel shows. A request that cannot be met raises `eureca.Refusal`.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.state = workspace, workspace.state

    # Projections

    def openScan(
        self, path: str | Path, *, reference: Node | str | Path | None = None, **options: Any
    ) -> Task[Message]:
        """Open a file, folder or zip, and give its summary. By default the reference is the export's own.

        `options` are axes, position, mu_water, geometry, and the fields of `eureca.Corrections`.
        """
        source = Source(_absolute(path), **_withAbsolutePaths(options))
        return self.workspace.run("Opening the scan", acquiring.openFiles(self.workspace, source, reference))

    def simulate(
        self,
        ct: Node,
        machine: str = "halcyon",
        *,
        isocentre: Node | Sequence[float] | None = None,
        **options: Any,
    ) -> Task[Message]:
        """Scan a CT in the scene, which also becomes the reference.

        Args:
            isocentre: a markup, whose first point is used, or LPS in mm. Else the CT's own, or its centre.
            options: position, views, binning, photons, rotation and mu_water.
        """
        if hasattr(isocentre, "GetNumberOfControlPoints"):
            if not len(points := markupPoints(isocentre)):
                raise Refusal("The isocentre's markup has no point yet. Place one, or choose none.")
            isocentre = points[0].tolist()
        source = Source(machine=machine, isocentre=isocentre, **options)
        return self.workspace.run("Simulating the scan", acquiring.simulate(self.workspace, ct, source))

    def loadSample(self) -> Task[Message]:
        """Simulate a Halcyon scan of the built-in torso phantom. Nothing is downloaded."""
        return self.workspace.run("Making the sample", acquiring.sample(self.workspace))

    def loadVolume(self, path: str | Path) -> Task[Node]:
        """Read a CT through the core, which keeps its isocentre and patient position for `simulate`."""
        return self.workspace.run("Reading the volume", comparing.asNode(self.workspace, path, "CT"))

    def correctScan(self, **changes: Any) -> Task[Message]:
        """Change an option of `openScan`, or a field of `GeometryChanges`."""
        geometry = {
            each.name: changes.pop(each.name) for each in fields(GeometryChanges) if each.name in changes
        }
        source, corrected = (
            replace(self.state.source, **_withAbsolutePaths(changes)),
            replace(self.state.changes, **geometry),
        )
        return self.workspace.run("Updating the scan", acquiring.correct(self.workspace, source, corrected))

    def relocateScan(self, path: str | Path) -> Task[Message]:
        """Say where the projections of a saved scene now are. Other projections are refused."""
        return self.correctScan(path=_absolute(path))

    def panelOffset(self) -> Task[float]:
        """The mm to add to the panel's sideways shift, judged from the projections alone."""
        return self.workspace.run("Checking the panel's offset", exporting.panelOffset(self.workspace))

    def calibrate(self, machine: str, hu: float | None = 0.0) -> Task[str]:
        """Fit, save and apply an HU calibration, from a phantom of these `hu`, or else the reference's."""
        return self.workspace.run("Calibrating", exporting.calibrate(self.workspace, machine, hu))

    def calibratedMachines(self) -> Task[list[str]]:
        return exporting.followMachines(self.workspace)

    def saveScan(self, folder: str | Path, chosenOnly: bool = False) -> Task[None]:
        """Write the corrected projections as an RTK set, into a new folder."""
        return self.workspace.run("Saving", exporting.saveScan(self.workspace, _absolute(folder), chosenOnly))

    def showProjection(self, index: int) -> Task[Node]:
        """Gives a volume node that holds that one image."""
        self.setDisplay(projection=index)
        return planning.followProjection(self.workspace)

    # Views and coverage

    def selectViews(
        self, views: int | str | None = None, trajectory: str | None = None, **options: Any
    ) -> Task[Message]:
        """Choose a number of views, or "all", and give their indices, exposure and coverage.

        `options` are start, span and seed. A new trajectory begins with its own start and span.
        """
        selection = self.state.selection
        if trajectory not in (None, selection.trajectory):
            options = {"trajectory": trajectory, "start": None, "span": None, **options}
        elif trajectory is None and views is not None and selection.trajectory == BY_HAND:
            options["trajectory"] = "uniform"
        if views is not None:
            options["views"] = None if views == "all" else views
        self.state.selection = replace(selection, **options)
        task = planning.followPlan(self.workspace)
        planning.followForecast(self.workspace)
        self.workspace.changed()
        return task

    def pickViews(self, indices: Sequence[int]) -> Task[Message]:
        """Choose views by their place in the scan, from 0."""
        return self.selectViews(trajectory=BY_HAND, picked=sorted({int(index) for index in indices}))

    def chosenViews(self) -> list[int]:
        selection = self.state.selection
        return list(
            selection.picked if selection.trajectory == BY_HAND else self.state.plan.get("indices", ())
        )

    def coverageMap(self) -> Node:
        """The overlay's volume node, once `selectViews` has finished."""
        return self.state.linked("Coverage")

    # Reconstruction

    def setMethod(self, method: str | None = None, **options: Any) -> None:
        """`options` are model, device, precision, voxel, size and reference_grid.

        `model` is a folder, a published model's name, "published" for the one that suits the views, or None
        for the method's own.
        """
        if (model := options.get("model")) is not None and model != SUITABLE:
            options["model"] = _absolute(model) if Path(model).expanduser().is_dir() else str(model)
        self.state.method = replace(self.state.method, method=method or self.state.method.method, **options)
        if self.state.scan.key:
            self.forecast()
        self.workspace.changed()

    def forecast(self) -> Task[Message]:
        """The grid, device and expected seconds of a reconstruction with the present settings."""
        return planning.followForecast(self.workspace)

    def reconstruct(self, method: str | None = None, **options: Any) -> Task[Node]:
        """Gives a new volume node. The arguments are those of `setMethod`."""
        self.setMethod(method, **options)
        return self._reconstruct(self.state.method)

    def reconstructWithPublished(self) -> Task[Node]:
        """Refined, with the published model that suits the views as its prior. The settings stay."""
        return self._reconstruct(replace(self.state.method, method="refined", model=SUITABLE))

    def _reconstruct(self, method: Method) -> Task[Node]:
        space = self.workspace
        return space.runRetriable("Reconstructing", lambda: reconstructing.reconstruct(space, method))

    def results(self) -> list[Node]:
        """Every reconstruction in the scene, oldest first."""
        return results.allResults(self.workspace.scene)

    def provenance(self, result: Node) -> Message:
        """How it was made: method, model, angles, warnings and time."""
        return results.provenance(result)

    def showResult(self, result: Node) -> None:
        comparing.show(self.workspace, result)

    def removeResult(self, result: Node) -> None:
        if result is self.state.linked("Shown"):
            others = [each for each in self.results() if each is not result]
            comparing.show(self.workspace, others[-1] if others else None)
        errors.dropErrorMap(result)
        removeNode(result)
        self.workspace.changed()

    def saveResult(self, result: Node, path: str | Path) -> Task[None]:
        """Write NIfTI, NRRD or MHA, with the provenance inside."""
        return self.workspace.run("Saving", exporting.saveVolume(self.workspace, result, _absolute(path)))

    def saveDicom(self, result: Node, folder: str | Path) -> Task[None]:
        """Write a derived CT series into a new folder. It joins the study of a DICOM reference."""
        return self.workspace.run("Saving", exporting.saveDicom(self.workspace, result, _absolute(folder)))

    # Trust

    def assess(self, result: Node) -> Task[Message]:
        """The residuals on used and unused views, and the verdict, as in `eureca.assess`."""
        return self.workspace.scheduler.start("Checking", trusting.assess(self.workspace, result))

    def errorMap(self, result: Node) -> Node | None:
        """A volume of the half-width in HU of a 90% interval, calibrated on simulation. Refined gives one."""
        return errors.errorMapOf(result)

    def estimateError(self, result: Node) -> Task[Node]:
        """The same for any result, which is then shown. If it has none, refined is run on its views."""
        space = self.workspace
        task = space.runRetriable("Estimating the error", lambda: trusting.estimateError(space, result))
        return task.then(lambda _: self.setDisplay(errorShown=True))

    def saveErrorMap(self, result: Node, path: str | Path) -> Task[None]:
        """Write NIfTI, NRRD or MHA."""
        return self.workspace.run("Saving", trusting.saveErrorMap(self.workspace, result, _absolute(path)))

    def saveReport(self, result: Node, path: str | Path) -> Task[None]:
        """Write one self-contained HTML page, with pictures, the verdict and any scores."""
        return self.workspace.run("Saving", trusting.saveReport(self.workspace, result, _absolute(path)))

    # Comparison

    def setReference(self, volume: Node | str | Path | None) -> Task[Node]:
        """A volume in the scene, a DICOM folder or zip, or a volume file. Gives its node."""
        return self.workspace.run("Setting the reference", comparing.setReference(self.workspace, volume))

    def compare(self, result: Node) -> Task[Message]:
        """The scores against the result's reference, and the rigid shift from it."""
        return self.workspace.scheduler.start("Scoring", comparing.scores(self.workspace, result))

    def setAnalysis(self, **options: Any) -> None:
        """`region` and `fit_hu` are those of `eureca.compare`. `counts` and `methods` are the sweep's."""
        self.state.analysis = replace(self.state.analysis, **options)
        comparing.followScores(self.workspace)
        self.workspace.changed()

    def measureRegion(self, region: Node | None = None) -> Task[Message]:
        """HU in a markups ROI, for the result on show and its reference. By default in a new small box."""
        self.state.link("Region", region or probes.addRegion(self.state))
        return comparing.followRegion(self.workspace)

    def measureProfile(self, line: Node | None = None) -> Task[Message]:
        """HU along a markups line, likewise. By default along a new line across the view."""
        self.state.link("Line", line or probes.addLine(self.state))
        return comparing.followProfile(self.workspace)

    def stopMeasuring(self, role: str) -> None:
        """Let go of the "Region" or the "Line". The markup stays in the scene."""
        self.state.link(role, None)
        comparing.followRegion(self.workspace)
        comparing.followProfile(self.workspace)

    def sweep(
        self, counts: Sequence[int] | None = None, methods: Sequence[str] | None = None
    ) -> Task[list[Message]]:
        """Score each method at each view count, on the present trajectory and grid, and chart that."""
        analysis = self.state.analysis
        self.setAnalysis(counts=list(counts or analysis.counts), methods=list(methods or analysis.methods))
        return self.workspace.runRetriable("Sweeping", lambda: reconstructing.sweep(self.workspace))

    def scoreRows(self) -> list[Message]:
        """One row for each result, with the scores and the verdict that it has so far."""
        return [results.row(result) for result in self.results()]

    def sweepRows(self) -> list[Message]:
        return charts.sweepRows(self.state)

    def saveTable(self, rows: Sequence[Message], path: str | Path) -> None:
        """Write rows, such as those of `scoreRows` or `sweepRows`, as CSV."""
        write_csv(_absolute(path), rows)

    # Display, models and the worker

    def setDisplay(self, **options: Any) -> None:
        """Change fields of `Display`. A new `step` brings up its layout."""
        self.state.display = replace(self.state.display, **options)
        if options.keys() & {"step", "sweepShown"} and (self.state.scan.key or self.results()):
            views.switchLayout(self.state)
        if "quantity" in options and self.state.scan.key:
            planning.followPlan(self.workspace)
        self.workspace.changed()

    def models(self) -> Task[Message]:
        """The published models, whether each is here, and the terms for downloading one."""
        return planning.followModels(self.workspace)

    def downloadModel(self, name: str, *, acceptTerms: bool) -> Task[None]:
        work = reconstructing.manageModel(self.workspace, "download_model", name=name, accepted=acceptTerms)
        return self.workspace.run("Downloading the model", work)

    def removeModel(self, name: str) -> Task[None]:
        work = reconstructing.manageModel(self.workspace, "remove_model", name=name)
        return self.workspace.run("Removing the model", work)

    def diagnose(self) -> Task[list[list[str]]]:
        """The labelled lines of `eureca doctor`."""
        return self.workspace.preview("diagnosis", lambda: self.workspace.call("doctor"))

    def warmUp(self) -> Task[None]:
        """Start the worker ahead of need."""
        return self.workspace.scheduler.start("Starting", self.workspace.call("warm_up"))

    def cancel(self) -> None:
        """Stop the job that is running."""
        if self.workspace.job:
            self.workspace.job.cancel()

    def waitUntilIdle(self) -> None:
        """Block until the job, and every preview and score, has finished."""
        self.workspace.scheduler.waitUntilIdle()


def _withAbsolutePaths(options: dict[str, Any]) -> dict[str, Any]:
    paths = [name for name in ("geometry", "air") if isinstance(options.get(name), str | Path)]
    return options | {name: _absolute(options[name]) for name in paths if options[name] != BRIGHTEST}


def _absolute(path: str | Path) -> str:
    return str(Path(path).expanduser().absolute())
