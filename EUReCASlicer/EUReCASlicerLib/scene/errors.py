"""The map of a result's estimated error: a hidden volume that has the result's voxels and moves with it."""

from typing import Any

import vtk

from EUReCASlicerLib.scene.colours import useScale
from EUReCASlicerLib.scene.exchange import fill
from EUReCASlicerLib.scene.state import Node, State, addNode, removeNode

_ROLE = "EUReCA.ErrorMap"


def errorMapOf(result: Node | None) -> Node:
    """None if it has none. The map is first brought to where the result now is."""
    node = result and result.GetNodeReference(_ROLE)
    if not (result and node and node.GetImageData()):
        return None
    theirs, ours = vtk.vtkMatrix4x4(), vtk.vtkMatrix4x4()
    result.GetIJKToRASMatrix(theirs)
    node.GetIJKToRASMatrix(ours)
    if theirs.GetData() != ours.GetData():
        node.SetIJKToRASMatrix(theirs)
    node.SetAndObserveTransformNodeID(result.GetTransformNodeID())
    return node


def setErrorMap(state: State, result: Node, image: Any, affine: Any) -> None:
    dropErrorMap(result)
    node = addNode(state.scene, "vtkMRMLScalarVolumeNode", "Estimated error")
    node.SetAttribute(_ROLE, "1")
    useScale(state, fill(node, image, affine), "Error")
    result.SetNodeReferenceID(_ROLE, node.GetID())


def dropErrorMap(result: Node) -> None:
    if node := result.GetNodeReference(_ROLE):
        removeNode(node)


def dropOrphans(state: State, results: list[Node]) -> None:
    """The maps of results that were deleted in another module."""
    owned = {result.GetNodeReferenceID(_ROLE) for result in results}
    for node in list(state.scene.GetNodesByClass("vtkMRMLScalarVolumeNode")):
        if node.GetAttribute(_ROLE) and node.GetID() not in owned:
            removeNode(node)
