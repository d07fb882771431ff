"""Reconstructions and sweeps, and the models that they may need."""

from dataclasses import asdict, replace

from eureca.errors import Refusal
from eureca.methods import MODEL_METHODS
from eureca.worker.recipes import Method
from eureca.worker.server import Message
from EUReCASlicerLib import packages
from EUReCASlicerLib.scene import charts, errors, results, views
from EUReCASlicerLib.scene.state import Node
from EUReCASlicerLib.steps import comparing, planning, trusting
from EUReCASlicerLib.workspace import Workspace


class ModelNeeded(Refusal):
    """A published model has not been downloaded. `terms` are what the user would have to accept."""

    def __init__(self, name: str, terms: str) -> None:
        super().__init__(
            f"The model {name} is not on this computer. Its terms: {terms} "
            f"To accept them, call downloadModel({name!r}, acceptTerms=True)."
        )
        self.name, self.terms = name, terms


async def reconstruct(space: Workspace, method: Method) -> Node:
    state = space.state
    settings = {"selection": asdict(state.selection), "method": asdict(method)}
    arguments, reference = await space.scanArguments() | settings, state.linked("Reference")
    await _requireModel(space, method.method, arguments)
    sent = await space.call("reconstruct", **arguments)
    made = sent["record"]["provenance"]
    name = f"{results.methodName(made['method'])} {made['views']} views"
    error = sent["error"] and await space.exchange.image(sent["error"])
    node = await space.exchange.addVolume(space.scene, sent, name)
    results.amend(node, floating=sent["floating"])
    trusting.noteScan(space, node)
    if error:
        errors.setErrorMap(state, node, error, sent["affine"])
    results.setReferenceOf(node, reference if reference and reference.GetScene() else None)
    state.display = replace(state.display, step="reconstruct", sweepShown=False)
    views.switchLayout(state)
    comparing.show(space, node)
    planning.followForecast(space)
    if "misoriented" in made:
        space.tell("error", made["misoriented"])
    return node


async def sweep(space: Workspace) -> list[Message]:
    """The charts grow as the rows arrive, so a sweep that is cancelled keeps what it has done."""
    state, rows = space.state, list[Message]()
    analysis = state.analysis
    settings = {"selection": asdict(state.selection), "method": asdict(state.method)}
    arguments = await space.scanArguments() | settings
    if arguments["reference"] is None:
        raise Refusal("A sweep needs a reference. Choose one, such as a reconstruction from all views.")
    if set(analysis.methods) & set(MODEL_METHODS):
        packages.require("network")
    for method in analysis.methods:
        await _requireModel(space, method, arguments)

    def onRow(row: Message) -> None:
        rows.append(row)
        charts.showSweep(state, rows)
        if len(rows) == 1:
            state.display = replace(state.display, step="reconstruct", sweepShown=True)
            views.switchLayout(state)
        space.changed()

    await space.call("sweep", onRow, **arguments, **asdict(analysis))
    planning.followForecast(space)
    return rows


async def manageModel(space: Workspace, call: str, **arguments: object) -> None:
    if call == "download_model":
        packages.require("network")
    await space.call(call, **arguments)
    await planning.followModels(space)


async def _requireModel(space: Workspace, method: str, arguments: Message) -> None:
    if method not in MODEL_METHODS:
        return
    forecast = await space.call(
        "forecast", **arguments | {"method": arguments["method"] | {"method": method}}
    )
    if forecast["needs_torch"]:
        packages.require("network")
    published = await planning.followModels(space)
    if not published["models"].get(forecast["model"], {"downloaded": True})["downloaded"]:
        raise ModelNeeded(forecast["model"], published["terms"])
