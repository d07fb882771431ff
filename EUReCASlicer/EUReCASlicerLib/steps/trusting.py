"""How far each result can be trusted: its residuals and verdict, its error map, and the report."""

from dataclasses import asdict

from eureca.errors import Refusal
from eureca.worker.server import Message
from EUReCASlicerLib import packages
from EUReCASlicerLib.scene import errors, results
from EUReCASlicerLib.scene.exchange import voxelStamp
from EUReCASlicerLib.scene.frames import volumeAffine
from EUReCASlicerLib.scene.state import Node
from EUReCASlicerLib.tasks import Cancelled, Task
from EUReCASlicerLib.workspace import Workspace


def adopt(space: Workspace, result: Node) -> None:
    """Take its verdict and error map to be those of its present voxels."""
    space.stamps[_stampName(result)] = voxelStamp(result)


def noteScan(space: Workspace, result: Node) -> None:
    """Record how the scan was read, as it may be corrected before the result is checked against it."""
    source = asdict(space.state.source) | {"path": None}
    results.amend(result, scan=space.state.scan.key, source=source, changes=asdict(space.state.changes))
    adopt(space, result)


def follow(space: Workspace) -> Task[None]:
    return space.preview("trust", lambda: _assessAll(space))


async def assess(space: Workspace, result: Node) -> Message:
    await follow(space)
    found = results.trustOf(result)
    if "figures" not in found:
        raise Refusal(found.get("note", "The result was removed."))
    return {**found["figures"], "warnings": found["warnings"]}


async def estimateError(space: Workspace, result: Node) -> Node:
    if errors.errorMapOf(result) is None:
        arguments = {"volume": await space.shared(result), "scan": await _scanOf(space, result)}
        packages.require("network")
        file = await space.call("estimate_error", **arguments, device=space.state.method.device)
        image = await space.exchange.image(file)
        if result.GetScene() is None:
            raise Refusal("The result was removed.")
        errors.setErrorMap(space.state, result, image, volumeAffine(result))
        results.amend(result, trust=None)
        follow(space)
    return errors.errorMapOf(result)


async def saveErrorMap(space: Workspace, result: Node, path: str) -> None:
    if errors.errorMapOf(result) is None:
        raise Refusal("This result has no error map yet. Estimate its error first.")
    await space.call("save_error", **await _withError(space, result), path=path)
    space.tell("info", f"Saved {path}")


async def saveReport(space: Workspace, result: Node, path: str) -> None:
    scan, reference = await _scanOf(space, result), await space.shared(results.referenceOf(result))
    await space.call(
        "save_report", **await _withError(space, result), scan=scan, reference=reference, path=path
    )
    space.tell("info", f"Saved {path}")


async def _assessAll(space: Workspace) -> None:
    """Newest first, and only those that have no verdict, or whose voxels have been edited."""
    for result in reversed(results.allResults(space.scene)):
        if result.GetScene() is None:
            continue
        if space.stamps.setdefault(_stampName(result), voxelStamp(result)) != voxelStamp(result):
            errors.dropErrorMap(result)
            results.amend(result, trust=None)
            adopt(space, result)
        if "figures" in results.trustOf(result):
            continue
        try:
            scan, device = await _scanOf(space, result), space.state.method.device
            arguments = await _withError(space, result)
            found = await space.call("trust", **arguments, scan=scan, device=device)
        except Cancelled:
            raise
        except Refusal as refusal:
            found = {"note": str(refusal)}
        else:
            if bool(arguments["error"]) != bool(errors.errorMapOf(result)):
                continue  # its map came meanwhile, and asked for another round
        results.amend(result, trust=found)
        space.changed()


async def _withError(space: Workspace, result: Node) -> Message:
    return {"volume": await space.shared(result), "error": await space.shared(errors.errorMapOf(result))}


async def _scanOf(space: Workspace, result: Node) -> Message:
    """The open scan, read as it was for this result."""
    account = results.account(result)
    if account.get("scan") != space.state.scan.key:
        raise Refusal("This needs the result's projections, and another scan has been opened since.")
    scan: Message = (await space.scanArguments())["scan"]
    source = account["source"] | {"path": scan["source"]["path"]}
    return scan | {"source": source, "changes": account["changes"]}


def _stampName(result: Node) -> str:
    return f"{result.GetID()} trust"
