"""Keeping the small volumes in the 3D views up to date."""

from EUReCASlicerLib.scene import rendering, views
from EUReCASlicerLib.scene.exchange import stampOf
from EUReCASlicerLib.scene.layouts import View
from EUReCASlicerLib.scene.state import Node
from EUReCASlicerLib.tasks import Cancelled
from EUReCASlicerLib.workspace import Workspace


def follow(space: Workspace) -> None:
    """Cheap unless there is something to do."""
    if not space.scheduler.isFollowing("miniatures") and _outdated(space):
        space.preview("miniatures", lambda: _make(space))


def _outdated(space: Workspace) -> list[tuple[View, Node]]:
    wanted = views.rendered(space.state) if space.state.display.rendering and space.settledLayout else {}
    return [
        (view, volume)
        for view, volume in wanted.items()
        if volume and view.node(space.scene) and space.stamps.get(view.tag) != stampOf(volume)
    ]


async def _make(space: Workspace) -> None:
    while outdated := _outdated(space):
        (view, volume), hasGpu = outdated[0], space.hasGpu()
        space.stamps[view.tag] = stampOf(volume)  # beforehand, so that a failure is not tried again and again
        try:
            voxels = rendering.GPU_VOXELS if hasGpu else rendering.CPU_VOXELS
            sent = await space.call("miniature", volume=await space.shared(volume), voxels=voxels)
            image = await space.exchange.image(sent["file"])
        except Cancelled:
            space.stamps.pop(view.tag, None)
            raise
        rendering.setMiniature(space.state, view, volume, image, sent["affine"], hasGpu)
        space.changed()
