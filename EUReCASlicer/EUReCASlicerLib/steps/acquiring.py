"""Opening, simulating, correcting and finding again the scan."""

import uuid
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from eureca.errors import Refusal
from eureca.worker.recipes import BY_HAND, GeometryChanges, Source
from eureca.worker.server import Message
from EUReCASlicerLib.scene import rig, views
from EUReCASlicerLib.scene.exchange import recordOf
from EUReCASlicerLib.scene.state import Node, OpenScan
from EUReCASlicerLib.steps import comparing, planning, trusting
from EUReCASlicerLib.worker import WorkerError
from EUReCASlicerLib.workspace import Workspace

SAMPLE = Source(machine="halcyon", binning=2, photons=4e5)

_SAME_SIGNATURE = 0.02
"""Line integrals, averaged over a sixteenth of the first image."""


class CannotOpen(WorkerError):
    """Says which `source` was tried, so that the user can add to it and try again."""

    def __init__(self, error: WorkerError, source: Source) -> None:
        super().__init__(str(error), error.kind, error.missing)
        self.source = source


class ProjectionsMoved(Refusal):
    """A scene's projections are not where they were when it was saved."""


async def openFiles(space: Workspace, source: Source, reference: Node | str | Path | None) -> Message:
    """A reference that was chosen for an earlier scan is not carried over, as it may be another patient."""
    if reference is None and not space.state.scan.key:
        reference = space.state.linked("Reference")
    space.warned.clear()
    reference = await comparing.asNode(space, reference)
    scan, assumed = OpenScan(uuid.uuid4().hex), []
    try:
        opened = await _open(space, scan, source, GeometryChanges(), None, reference)
    except CannotOpen as error:
        position = reference and recordOf(reference).get("position")
        if not (position and "position" in error.missing):
            raise
        source, assumed = replace(source, position=position), ["The patient position is the reference's."]
        opened = await _open(space, scan, source, GeometryChanges(), None, reference)
    if reference is None and opened.summary["has_reference"]:
        sent = await space.call("own_reference", scan=_described(scan, source, GeometryChanges(), None))
        reference = await space.exchange.addVolume(space.scene, sent, "Vendor's volume")
        opened = await _open(space, scan, source, GeometryChanges(), None, reference)
    return await _begin(space, replace(opened, assumed=assumed), source, None, None, reference)


async def simulate(space: Workspace, ct: Node, source: Source) -> Message:
    shared, record, assumed = await space.exchange.share(ct), recordOf(ct), []
    if source.position is None and not record.get("position"):
        assumed.append("The CT records no patient position, so it is scanned head first, supine.")
    if source.isocentre is None and not record.get("isocentre"):
        assumed.append("The isocentre is at the centre of the CT.")
    scan = OpenScan(uuid.uuid4().hex, assumed=assumed, ctAffine=shared["affine"])
    return await _begin(
        space, await _open(space, scan, source, GeometryChanges(), shared, ct), source, ct, shared, ct
    )


async def sample(space: Workspace) -> Message:
    if (phantom := space.state.linked("Phantom")) is None:
        phantom = await space.exchange.addVolume(space.scene, await space.call("phantom"), "Torso phantom")
        space.state.link("Phantom", phantom)
    return await simulate(space, phantom, replace(SAMPLE, position="HFS", isocentre=(0.0, 0.0, 0.0)))


async def correct(space: Workspace, source: Source, changes: GeometryChanges) -> Message:
    """The same scan, described differently. If that is refused, it stays as it was."""
    state, known = space.state, (await space.scanArguments(evenIfLost=True))["scan"]
    before, moved = state.scan, space.lost or source.path != state.source.path
    scan = await _open(space, before, source, changes, known["ct"], state.linked("Reference"))
    if moved and not _isSame(before, scan):
        raise ProjectionsMoved("Those are not the projections of this scene. Find them, or open these anew.")
    if source.position != state.source.position:
        scan = replace(scan, assumed=[text for text in scan.assumed if "patient position" not in text])
    space.scheduler.cancelFollowers()
    state.scan, state.source, state.changes, space.lost = scan, source, changes, None
    comparing.followScores(space)  # these two may just have been cancelled
    trusting.follow(space)
    await planning.refresh(space)
    return scan.summary


async def restore(space: Workspace) -> Message:
    """After a scene was loaded: open its scan again, and check that it is still the same."""
    state, known = space.state, (await space.scanArguments())["scan"]
    path = state.source.path
    await space.call("forget")  # the worker may still hold the scan as it was
    if path is not None and not await space.call("exists", path=path):
        space.lost = ProjectionsMoved(
            f"The projections of this scene are no longer at {path}. Its results are here; "
            "to make new ones, find the projections."
        )
        raise space.lost
    scan = await _open(space, state.scan, state.source, state.changes, known["ct"], state.linked("Reference"))
    if not _isSame(state.scan, scan):
        origin = f"projections at {path} are" if path else "CT is"
        space.lost = ProjectionsMoved(
            f"The {origin} not as when this scene was saved. Its results are here; "
            "to make new ones, find the projections or start a new scan."
        )
        raise space.lost
    await planning.refresh(space)
    return scan.summary


def _described(scan: OpenScan, source: Source, changes: GeometryChanges, ct: Message | None) -> Message:
    return {"key": scan.key, "source": asdict(source), "changes": asdict(changes), "ct": ct}


async def _open(
    space: Workspace,
    scan: OpenScan,
    source: Source,
    changes: GeometryChanges,
    ct: Message | None,
    reference: Node | None,
) -> OpenScan:
    description = _described(scan, source, changes, ct)
    space.scheduler.cancelFollowers()  # they would make the worker go back to the scan that is open
    try:
        found = await space.call("open_scan", scan=description, reference=await space.shared(reference))
    except WorkerError as error:
        raise CannotOpen(error, source) from None
    return replace(scan, **found)


async def _begin(
    space: Workspace,
    scan: OpenScan,
    source: Source,
    ct: Node | None,
    sharedCt: Message | None,
    reference: Node | None,
) -> Message:
    """Make it the open scan. Results stay, and so do the settings that still make sense."""
    state, selection = space.state, space.state.selection
    space.scheduler.cancelFollowers()
    state.discard("Projection", "Coverage", "PlannedField", *rig.ROOM_ROLES)
    state.scan, state.source, state.changes, state.plan = scan, source, GeometryChanges(), {}
    space.lost = None
    space.rememberCt(sharedCt)
    state.link("CT", ct)
    state.link("Reference", reference)
    comparing.show(space, None)
    state.selection = replace(
        selection,
        trajectory="uniform" if selection.trajectory in (BY_HAND, "arc") else selection.trajectory,
        views=selection.views and min(selection.views, scan.summary["views"]),
        start=None,
        span=None,
        picked=(),
    )
    state.display = replace(state.display, projection=0, sweepShown=False)
    views.switchLayout(state)
    await planning.refresh(space)
    return scan.summary


def _isSame(before: OpenScan, now: OpenScan) -> bool:
    return before.summary["views"] == now.summary["views"] and np.allclose(
        before.signature, now.signature, atol=_SAME_SIGNATURE, rtol=_SAME_SIGNATURE
    )
