"""Between Slicer's RAS, with its transforms, and the core's LPS."""

import numpy as np
import vtk
from numpy.typing import ArrayLike

import slicer
from eureca.errors import Refusal
from EUReCASlicerLib.scene.state import Node

FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])
"""From RAS to LPS, and back."""


def flipped(points: ArrayLike) -> np.ndarray:
    return np.asarray(points, dtype=np.float64) * (-1, -1, 1)


def volumeAffine(node: Node) -> np.ndarray:
    """From voxel indices to LPS, through the node's transforms."""
    parent, toWorld, toRas = node.GetParentTransformNode(), vtk.vtkMatrix4x4(), vtk.vtkMatrix4x4()
    if parent and not parent.IsTransformToWorldLinear():
        raise Refusal("The volume is under a transform that is not linear. Harden the transform first.")
    if parent:
        parent.GetMatrixTransformToWorld(toWorld)
    node.GetIJKToRASMatrix(toRas)
    return FLIP @ slicer.util.arrayFromVTKMatrix(toWorld) @ slicer.util.arrayFromVTKMatrix(toRas)


def placeStamp(node: Node) -> object:
    """Changes whenever the volume is moved. None under a transform that is not linear."""
    try:
        return volumeAffine(node).tolist()
    except Refusal:
        return None


def setVolumeAffine(node: Node, affine: ArrayLike) -> None:
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(FLIP @ np.asarray(affine)))


def markupPoints(node: Node) -> np.ndarray:
    """The control points that have been placed, in LPS."""
    placed = [
        node.GetNthControlPointPositionWorld(index)
        for index in range(node.GetNumberOfControlPoints())
        if node.GetNthControlPointPositionStatus(index) == node.PositionDefined
    ]
    return flipped(np.reshape([tuple(point) for point in placed], (-1, 3)))


def regionBox(node: Node) -> np.ndarray:
    """From the cube that reaches from −1 to 1 to LPS."""
    size = [0.0, 0.0, 0.0]
    node.GetSizeWorld(size)
    toWorld = slicer.util.arrayFromVTKMatrix(node.GetObjectToWorldMatrix())
    return FLIP @ toWorld @ np.diag([*np.divide(size, 2), 1])
