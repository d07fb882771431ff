"""The previews that follow the scan and the selection: the projection, the coverage and the forecast."""

from dataclasses import asdict, replace

import numpy as np

from eureca.errors import Refusal
from eureca.worker.server import Message
from EUReCASlicerLib import packages
from EUReCASlicerLib.scene import rig
from EUReCASlicerLib.scene.colours import useScale
from EUReCASlicerLib.scene.exchange import fill
from EUReCASlicerLib.scene.state import Node
from EUReCASlicerLib.tasks import Cancelled, Task, pause
from EUReCASlicerLib.workspace import Workspace

_MAP_NAMES = {"kappa": "Coverage", "views": "Number of views", "spread": "Spread"}


async def refresh(space: Workspace) -> None:
    """All three. One that is refused says so in its own place, and does not fail the caller."""
    tasks = [followProjection(space), followPlan(space)]
    followForecast(space)
    while not all(task.finished for task in tasks):
        await pause()


def followProjection(space: Workspace) -> Task[Node]:
    return space.preview("projection", lambda: _projection(space))


def followPlan(space: Workspace) -> Task[Message]:
    return space.preview("plan", lambda: _plan(space))


def followForecast(space: Workspace) -> Task[Message]:
    return space.preview("forecast", lambda: _forecast(space))


def followModels(space: Workspace) -> Task[Message]:
    return space.preview("models", lambda: space.call("models"))


async def _projection(space: Workspace) -> Node:
    state, view = space.state, space.state.display.projection
    sent = await space.call("projection", **await space.scanArguments(), view=view)
    image = await space.exchange.image(sent["file"])
    node = state.own("Projection", "vtkMRMLScalarVolumeNode", "Projection")
    isNew = node.GetImageData() is None
    node.SetName(f"Projection at {state.scan.summary['angles'][view]:.1f} degrees")
    display = fill(node, image, np.diag([*sent["pixel"], 1, 1]))
    if isNew:
        display.SetWindowLevelMinMax(0, 1.1 * max(sent["brightest"], 0.01))
    rig.showBeam(state, sent["source"], sent["corners"])
    return node


async def _plan(space: Workspace) -> Message:
    state, quantity = space.state, space.state.display.quantity
    try:
        arguments = await space.scanArguments()
        sent = await space.call("plan", **arguments, selection=asdict(state.selection), quantity=quantity)
    except Refusal as refusal:
        if not isinstance(refusal, Cancelled) and refusal is not space.lost:
            state.plan = {}
            state.discard("Coverage", "ChosenSources")
        raise
    image, plan = await space.exchange.image(sent["map"]["file"]), sent["plan"]
    display = fill(state.own("Coverage", "vtkMRMLScalarVolumeNode", "Coverage"), image, sent["map"]["affine"])
    useScale(state, display, "Coverage")
    state.linked("Coverage").SetName(_MAP_NAMES[quantity])
    display.SetWindowLevelMinMax(0, len(plan["indices"]) if quantity == "views" else 1)
    display.SetThreshold(0, len(plan["indices"]) + 1)
    display.ApplyThresholdOn()
    rig.showSources(state, sent["sources"], plan["indices"])
    rig.showField(state, "PlannedField", sent["field"], sent["patient"])
    state.plan = plan
    if any(sent["patient"][name] != state.scan.summary.get(name) for name in ("isocentre", "coordinates")):
        found = await space.call("open_scan", **arguments)  # the reference has changed, and its place with it
        state.scan = replace(state.scan, summary=found["summary"], lines=found["lines"])
    return state.plan


async def _forecast(space: Workspace) -> Message:
    arguments, state = await space.scanArguments(), space.state
    found: Message = await space.call(
        "forecast", **arguments, selection=asdict(state.selection), method=asdict(state.method)
    )
    return found | {"missing": packages.missing("network") if found["needs_torch"] else []}
