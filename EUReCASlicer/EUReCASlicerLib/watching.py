"""Keeping up with what happens in the scene: loading and closing, and the user's edits in other modules."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import vtk

import slicer
from eureca.errors import Refusal
from EUReCASlicerLib.scene import errors, framing, layouts, results, views
from EUReCASlicerLib.scene.exchange import voxelStamp
from EUReCASlicerLib.scene.state import Node
from EUReCASlicerLib.steps import acquiring, comparing, miniatures, planning
from EUReCASlicerLib.tasks import pause
from EUReCASlicerLib.workspace import Workspace

_TURNS_TO_LAY_OUT = 3
_MOVED = slicer.vtkMRMLTransformableNode.TransformModifiedEvent
_POINT_MOVED = slicer.vtkMRMLMarkupsNode.PointModifiedEvent
_MODIFIED = vtk.vtkCommand.ModifiedEvent
_VOXELS_CHANGED = slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent


class Watcher:
    def __init__(self, space: Workspace) -> None:
        self._space, scene = space, space.scene
        self._observed: dict[tuple[str, int], tuple[Any, int]] = {}
        self._inUse: tuple[Node, ...] = ()
        self._scanBeforeImport = ""

        @vtk.calldata_type(vtk.VTK_OBJECT)
        def onRemoved(caller: Any, event: str, node: Node) -> None:
            self._onRemoved(node)

        self._observed["scene", scene.NodeRemovedEvent] = (
            scene,
            scene.AddObserver(scene.NodeRemovedEvent, onRemoved),
        )
        self._observe("scene", scene, scene.StartCloseEvent, space.reset)
        self._observe("scene", scene, scene.EndCloseEvent, self._onClosed)
        self._observe("scene", scene, scene.StartImportEvent, self._onImportStarted)
        self._observe("scene", scene, scene.EndImportEvent, self._onImported)
        space.listeners.append(self._followNodes)
        self._onImported()

    def close(self) -> None:
        for subject, tag in self._observed.values():
            subject.RemoveObserver(tag)
        self._observed.clear()

    def _observe(self, role: str, subject: Any, event: int, callback: Callable[[], object]) -> None:
        """In place of whatever had this role before."""
        former = self._observed.get((role, event))
        if former and former[0] is not subject:
            self._observed.pop((role, event))[0].RemoveObserver(former[1])
        if subject and (role, event) not in self._observed:
            self._observed[role, event] = subject, subject.AddObserver(event, lambda *_: callback())

    def _followNodes(self) -> None:
        space, state = self._space, self._space.state
        result, reference = views.compared(state)
        region, line = state.linked("Region"), state.linked("Line")
        self._inUse = (result, reference, region, line, state.linked("Reference"))
        for role, volume in (("result", result), ("reference", reference), ("anatomy", views.anatomy(state))):
            display = volume.GetDisplayNode() if volume else None
            self._observe(f"{role} display", display, _MODIFIED, self._windowFollower(display))
        for role, volume in (("result", result), ("reference", reference)):
            for event in (_MOVED, _VOXELS_CHANGED):
                self._observe(role, volume, event, self._ifEditing(comparing.followAll))
            self._observe(role, volume, _MODIFIED, self._voxelFollower(volume))
        for event in (_MODIFIED, _POINT_MOVED, _MOVED):
            self._observe("region", region, event, self._ifEditing(comparing.followRegion))
        for event in (_POINT_MOVED, _MOVED):
            self._observe("line", line, event, self._ifEditing(comparing.followProfile))
        if not space.scene.IsBatchProcessing():
            miniatures.follow(space)
        self._observe("layout", layouts.layoutNode(space.scene), _MODIFIED, self._onLayoutChanged)

    def _ifEditing(self, follow: Callable[[Workspace], object]) -> Callable[[], object]:
        return lambda: self._space.scene.IsBatchProcessing() or follow(self._space)

    def _voxelFollower(self, volume: Node) -> Callable[[], None]:
        """An edit through `arrayFromVolume` is announced like any other change to the node."""
        last, followAll = volume and voxelStamp(volume), self._ifEditing(comparing.followAll)

        def follow() -> None:
            nonlocal last
            if last != (last := voxelStamp(volume)):
                followAll()

        return follow

    def _windowFollower(self, display: Node) -> Callable[[], None]:
        """Changing the window of one volume changes it for all."""
        last = display and (display.GetWindow(), display.GetLevel())

        def follow() -> None:
            nonlocal last
            state, now = self._space.state, (display.GetWindow(), display.GetLevel())
            changed, last = now != last, now
            isOurs = now == (state.display.window, state.display.level)
            if changed and not isOurs and not self._space.scene.IsBatchProcessing():
                state.display = replace(state.display, window=now[0], level=now[1])
                self._space.changed()

        return follow

    def _onLayoutChanged(self) -> None:
        async def settle() -> None:
            for _ in range(_TURNS_TO_LAY_OUT):
                await pause()
            self._space.settledLayout = layouts.current(self._space.scene)
            self._space.changed()

        self._space.scheduler.start("Laying out", settle())

    def _onRemoved(self, node: Node) -> None:
        space = self._space
        if space.scene.IsClosing() or not node.IsA("vtkMRMLDisplayableNode"):
            return
        space.exchange.forget(node)
        if results.account(node):
            space.preview("orphans", self._dropOrphans)
        if any(node is used for used in self._inUse):
            space.preview("removal", self._afterRemoval)
        elif not node.GetHideFromEditors():
            for listener in space.listeners:
                listener()

    async def _afterRemoval(self) -> None:
        """Later, when the scene has finished with the node."""
        comparing.show(self._space, self._space.state.linked("Shown"))
        if self._space.state.scan.key:
            planning.followPlan(self._space)

    async def _dropOrphans(self) -> None:
        errors.dropOrphans(self._space.state, results.allResults(self._space.scene))

    def _onClosed(self) -> None:
        space = self._space
        if space.state.node:
            space.scene.RemoveNode(space.state.node)
        framing.forget(space.scene)
        if space.worker.isRunning:
            space.preview("forget", lambda: space.call("forget"))
        space.changed()

    def _onImportStarted(self) -> None:
        self._scanBeforeImport = self._space.state.scan.key

    def _onImported(self) -> None:
        space = self._space
        try:
            space.state.requireReadable()
            if space.state.scan.key not in ("", self._scanBeforeImport):
                space.reset()
                framing.forgetHidden(space.scene)
                comparing.adoptSaved(space)
                space.run("Reopening the scan", acquiring.restore(space))
                comparing.followRegion(space)
        except Refusal as refusal:
            space.tell("error", str(refusal), refusal)
