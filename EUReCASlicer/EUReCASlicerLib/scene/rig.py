"""The scanner about the patient, as models: the sources, one view's beam and panel, and the field of view."""

import json
from typing import Any

import numpy as np
import vtk
from vtk.util import numpy_support

import slicer
from eureca.worker.server import Message
from EUReCASlicerLib.scene.frames import FLIP, flipped
from EUReCASlicerLib.scene.state import Node, State

ROOM_ROLES = ("AvailableSources", "ChosenSources", "Beam", "Panel")
CHOSEN_COLOUR, BEAM_COLOUR, FIELD_COLOUR = (0.94, 0.55, 0.16), (0.3, 0.65, 1.0), (0.45, 0.85, 0.6)

_DRAWN = "EUReCA.Drawn"


def showSources(state: State, sources: list[list[float]], chosen: list[int]) -> None:
    """All the scan's sources as dots, and the chosen ones as balls."""
    points = flipped(sources)
    reach = float(np.ptp(points, axis=0).max())
    dots = vtk.vtkVertexGlyphFilter()
    dots.SetInputData(_polyData(points))
    _model(state, "AvailableSources", "Available views", dots, (0.7, 0.7, 0.7)).SetPointSize(2)
    ball, balls = vtk.vtkSphereSource(), vtk.vtkGlyph3D()
    ball.SetRadius(reach / 90)
    ball.SetThetaResolution(12)
    balls.SetInputData(_polyData(points[chosen]))
    balls.SetSourceConnection(ball.GetOutputPort())
    _model(state, "ChosenSources", "Chosen views", balls, CHOSEN_COLOUR).SetAmbient(0.3)


def showBeam(state: State, source: list[float], corners: list[list[float]]) -> None:
    points = flipped([*corners, source])
    edges, panel = _polyData(points), _polyData(points[:4])
    edges.SetLines(_cells([(0, 1, 2, 3, 0), *((4, corner) for corner in range(4))]))
    panel.SetPolys(_cells([(0, 1, 2, 3)]))
    _model(state, "Beam", "Beam", edges, BEAM_COLOUR).SetLighting(False)
    display = _model(state, "Panel", "Panel", panel, BEAM_COLOUR)
    display.SetLighting(False)
    display.SetOpacity(0.55)


def showField(state: State, role: str, field: Message, patient: Message) -> None:
    """The field of view of `FieldOfView`, placed by a `PatientFrame`. Slice views show its outline."""
    drawn, node = json.dumps([field, patient]), state.linked(role)
    if node and node.GetAttribute(_DRAWN) == drawn:
        return  # cutting it again for each slice view takes a while
    radius, taper = field["radius"], field["radius"] / field["sad"]
    bottom, top = field["bottom"], field["top"]
    rim = bottom + abs(bottom) * taper, top - abs(top) * taper
    outline = _polyData(np.array([(0, 0, bottom), (radius, 0, rim[0]), (radius, 0, rim[1]), (0, 0, top)]))
    outline.SetLines(_cells([(0, 1, 2, 3)]))
    turned = vtk.vtkRotationalExtrusionFilter()
    turned.SetInputData(outline)
    turned.SetResolution(96)
    turned.CappingOff()
    toWorld = np.eye(4)
    toWorld[:3, :3], toWorld[:3, 3] = np.reshape(patient["rotation"], (3, 3)), patient["isocentre"]
    transform, placed = vtk.vtkTransform(), vtk.vtkTransformPolyDataFilter()
    transform.SetMatrix(slicer.util.vtkMatrixFromArray(FLIP @ toWorld))
    triangles = vtk.vtkTriangleFilter()
    triangles.SetInputConnection(turned.GetOutputPort())
    transform.RotateZ(1)  # a slice along the seam would show only half
    placed.SetInputConnection(triangles.GetOutputPort())
    placed.SetTransform(transform)
    display = _model(state, role, "Field of view", placed, FIELD_COLOUR)
    display.SetOpacity(0.16)
    display.SetAmbient(0.5)
    display.SetVisibility2D(True)
    state.linked(role).SetAttribute(_DRAWN, drawn)


def _model(state: State, role: str, name: str, shape: Any, colour: tuple[float, ...]) -> Node:
    """Returns the display node."""
    if shape.IsA("vtkAlgorithm"):
        shape.Update()
        shape = shape.GetOutput()
    node = state.own(role, "vtkMRMLModelNode", f"EUReCA {name.lower()}")
    node.SetAndObservePolyData(shape)
    node.SetSelectable(False)
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.SetColor(colour)
    display.SetBackfaceCulling(False)
    return display


def _polyData(points: np.ndarray) -> Any:
    holder, data = vtk.vtkPoints(), vtk.vtkPolyData()
    holder.SetData(numpy_support.numpy_to_vtk(np.ascontiguousarray(points, dtype=np.float32), deep=True))
    data.SetPoints(holder)
    return data


def _cells(lists: list[tuple[int, ...]]) -> Any:
    cells = vtk.vtkCellArray()
    for indices in lists:
        cells.InsertNextCell(len(indices), indices)
    return cells
