"""Aiming the views at a subject, once, and then leaving them to the user."""

from typing import Any

import numpy as np

import slicer
from EUReCASlicerLib.scene import layouts
from EUReCASlicerLib.scene.layouts import View
from EUReCASlicerLib.scene.state import Node

_FRAMED = "EUReCA.Framed"
"""The attribute that says what a view was last aimed at."""
_STYLED = "EUReCA.Styled"


def forget(scene: Any) -> None:
    """The views outlive a scene that is closed."""
    for node in slicer.util.getNodesByClass("vtkMRMLAbstractViewNode", scene):
        node.RemoveAttribute(_FRAMED)
        node.RemoveAttribute(_STYLED)


def forgetHidden(scene: Any) -> None:
    """A scene that is loaded keeps the aim only of the views in its layout."""
    for node in slicer.util.getNodesByClass("vtkMRMLAbstractViewNode", scene):
        if not node.IsMappedInLayout():
            node.RemoveAttribute(_FRAMED)


def isFramed(viewNode: Node) -> bool:
    return bool(viewNode.GetAttribute(_FRAMED))


def frameSlices(
    scene: Any,
    views: tuple[View, ...],
    subject: Node | None,
    key: str,
    orientation: str | None = None,
    margin: float = 1.02,
) -> None:
    """Centre and zoom the views, unless that was done for this `key`."""
    for view in views:
        node, facing = view.node(scene), orientation or view.orientation
        if node is None or subject is None or node.GetAttribute(_FRAMED) == f"{key} {facing}":
            continue
        turnedOnly = (node.GetAttribute(_FRAMED) or "").startswith(f"{key} ")
        node.SetAttribute(_FRAMED, f"{key} {facing}")
        (centre, extent), (columns, rows, _) = box(subject), node.GetDimensions()
        if turnedOnly:  # stay on the slice that the user had found
            toRas = slicer.util.arrayFromVTKMatrix(node.GetSliceToRAS())
            centre += toRas[:3, 2] * ((toRas[:3, 3] - centre) @ toRas[:3, 2])
        node.SetOrientation(facing)
        across, up = extent @ np.abs(slicer.util.arrayFromVTKMatrix(node.GetSliceToRAS())[:3, :2])
        scale = margin * max(across / columns, up / rows)
        node.SetFieldOfView(scale * columns, scale * rows, node.GetFieldOfView()[2])
        node.SetXYZOrigin(0, 0, 0)
        node.JumpSliceByCentering(*centre)
        node.UpdateMatrices()


def style3D(scene: Any, view: View) -> None:
    node = view.node(scene)
    if node is None or node.GetAttribute(_STYLED):
        return
    node.SetAttribute(_STYLED, "1")
    node.SetViewGroup(view.group)
    node.SetLayoutColor(*view.rgb)  # closing a scene resets it
    node.SetBoxVisible(False)
    node.SetUseDepthPeeling(False)  # it garbles a volume that the CPU renders
    node.SetAxisLabelsVisible(False)
    node.SetBackgroundColor(0.06, 0.07, 0.09)
    node.SetBackgroundColor2(0.16, 0.18, 0.22)
    node.SetOrientationMarkerType(node.OrientationMarkerTypeHuman)
    node.SetOrientationMarkerSize(node.OrientationMarkerSizeSmall)


def frame3D(
    scene: Any, view: View, subject: Node, key: str, direction: tuple[float, ...], distance: float
) -> None:
    node, camera = view.node(scene), scene.GetSingletonNode(view.tag, "vtkMRMLCameraNode")
    if node is None or camera is None or node.GetAttribute(_FRAMED) == key:
        return
    node.SetAttribute(_FRAMED, key)
    centre = box(subject)[0]
    camera.SetFocalPoint(*centre)
    camera.SetPosition(*(centre + distance * np.array(direction)))
    camera.SetViewUp(*((0, 1, 0) if view is layouts.ROOM else (0, 0, 1)))
    camera.GetCamera().OrthogonalizeViewUp()
    camera.GetCamera().SetClippingRange(distance / 20, 3 * distance)


def box(node: Node) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the extent, in RAS."""
    bounds = [0.0] * 6
    node.GetRASBounds(bounds)
    return np.add(bounds[::2], bounds[1::2]) / 2, np.subtract(bounds[1::2], bounds[::2])
