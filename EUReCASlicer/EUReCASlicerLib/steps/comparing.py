"""The reference, the result on show, and the measurements that follow them."""

from pathlib import Path

from eureca.errors import Refusal
from eureca.worker.server import Message
from EUReCASlicerLib.scene import charts, probes, results, rig, views
from EUReCASlicerLib.scene.colours import useScale
from EUReCASlicerLib.scene.exchange import fill, recordOf, setRecord, stampOf
from EUReCASlicerLib.scene.frames import markupPoints, regionBox, setVolumeAffine
from EUReCASlicerLib.scene.state import Node
from EUReCASlicerLib.steps import planning, trusting
from EUReCASlicerLib.tasks import Cancelled, Task
from EUReCASlicerLib.workspace import Workspace


async def asNode(space: Workspace, volume: Node | str | Path | None, name: str = "Reference") -> Node:
    """A path is read by the core, which also finds the isocentre and the patient position."""
    if not isinstance(volume, str | Path):
        return volume
    sent = await space.call("read_volume", path=str(Path(volume).expanduser().absolute()))
    return await space.exchange.addVolume(space.scene, sent, name)


async def setReference(space: Workspace, volume: Node | str | Path | None) -> Node:
    """The open scan's results are moved onto it, unless they already lie in a CT's coordinates."""
    state, node = space.state, await asNode(space, volume)
    reference = await space.shared(node)
    space.warned.clear()
    own = [
        each
        for each in results.allResults(space.scene)
        if results.account(each).get("scan") == state.scan.key
    ]
    records = {
        each: await space.call("place", volume=await space.shared(each), reference=reference)
        for each in own
        if results.account(each).get("floating") and each is not node
    }
    for result, record in records.items():
        setRecord(result, record)
        setVolumeAffine(result, record["affine"])
    for result in own:
        results.setReferenceOf(result, node)
        space.stamps.pop(result.GetID(), None)
    state.link("Reference", node)
    show(space, state.linked("Shown"))
    if state.scan.key:
        await planning.refresh(space)
    return node


def show(space: Workspace, result: Node | None) -> None:
    state = space.state
    state.link("Shown", result)
    record = recordOf(result) if result else {}
    if "field_of_view" in record:
        rig.showField(state, "ResultField", record["field_of_view"], record["patient"])
    else:
        state.discard("ResultField")
    if result:
        space.preview("line", lambda: _offerLine(space))
    followAll(space)
    space.changed()


async def _offerLine(space: Workspace) -> None:
    """In a turn of its own, as the first markup takes a while."""
    if space.state.linked("Shown"):
        probes.offerLine(space.state)
        followProfile(space)


def followAll(space: Workspace) -> None:
    space.preview("difference", lambda: _difference(space))
    followRegion(space)
    followProfile(space)
    followScores(space)
    trusting.follow(space)


def followScores(space: Workspace) -> Task[None]:
    return space.preview("scores", lambda: _scoreAll(space))


def followRegion(space: Workspace) -> Task[Message]:
    return space.preview("region", lambda: _region(space))


def followProfile(space: Workspace) -> Task[Message]:
    return space.preview("profile", lambda: _profile(space))


async def scores(space: Workspace, result: Node) -> Message:
    if results.referenceOf(result) is None:
        raise Refusal("This result has no reference to be compared with. Choose one.")
    await followScores(space)
    found = results.scoresOf(result)
    if "psnr_db" not in found:
        raise Refusal(found.get("note", "The result or its reference was removed."))
    return found


async def _scoreAll(space: Workspace) -> None:
    """Newest first, and only those whose voxels, place or reference have changed."""
    region, fit = space.state.analysis.region, space.state.analysis.fit_hu
    for result in reversed(results.allResults(space.scene)):
        if (reference := results.referenceOf(result)) is None or result.GetScene() is None:
            continue
        try:
            stamp = _stamp(region, fit, result, reference)
            if space.stamps.get(result.GetID()) == stamp:
                continue
            results.amend(result, scores=None)
            space.changed()
            pair = {"volume": await space.shared(result), "reference": await space.shared(reference)}
            found = await space.call("scores", **pair, region=region, fit_hu=fit)
            space.stamps[result.GetID()] = stamp
        except Cancelled:
            raise
        except Refusal as refusal:
            found = {"note": str(refusal)}
        if results.referenceOf(result) is reference:
            results.amend(result, scores=found)
            space.changed()


def adoptSaved(space: Workspace) -> None:
    """The scores and verdicts in a scene that was just loaded are those of its volumes."""
    for result in results.allResults(space.scene):
        trusting.adopt(space, result)
        if "psnr_db" in (found := results.scoresOf(result)):
            space.stamps[result.GetID()] = _stamp(
                found["region"], "hu_fit_gain" in found, result, results.referenceOf(result)
            )


def _stamp(region: str, fit: bool, *volumes: Node) -> object:
    return [region, fit, *map(stampOf, volumes)]


async def _difference(space: Workspace) -> None:
    result, reference = pair = views.compared(space.state)
    if not (result and reference):
        space.state.discard("Difference")
        return
    sent = await space.call(
        "difference", volume=await space.shared(result), reference=await space.shared(reference)
    )
    image = await space.exchange.image(sent["file"])
    if pair == views.compared(space.state):
        node = space.state.own("Difference", "vtkMRMLScalarVolumeNode", "Difference")
        views.setPair(node, pair)
        useScale(space.state, fill(node, image, sent["affine"]), "Difference")


async def _region(space: Workspace) -> Message:
    if (region := space.state.linked("Region")) is None or not (volumes := await _probed(space)):
        return {}
    found = await space.call("region", volumes=list(volumes.values()), box=regionBox(region))
    return dict(zip(volumes, found, strict=True))


async def _profile(space: Workspace) -> Message:
    line, profiles = space.state.linked("Line"), {}
    try:
        if line and len(ends := markupPoints(line)) == 2 and (volumes := await _probed(space)):
            found = await space.call("profile", volumes=list(volumes.values()), ends=ends)
            profiles = dict(zip(volumes, found, strict=True))
    finally:
        if profiles or (space.state.linked("ProfileChart") and not space.scene.IsClosing()):
            curves = {name.capitalize(): (each["distance_mm"], each["hu"]) for name, each in profiles.items()}
            charts.showProfile(space.state, curves)
    return profiles


async def _probed(space: Workspace) -> dict[str, Message]:
    pair = zip(("result", "reference"), views.compared(space.state), strict=True)
    return {name: await space.exchange.share(node) for name, node in pair if node}
