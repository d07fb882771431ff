"""A box and a line to measure with, put where the user is looking."""

import numpy as np

import slicer
from eureca.errors import Refusal
from EUReCASlicerLib.scene import framing, layouts, views
from EUReCASlicerLib.scene.frames import markupPoints
from EUReCASlicerLib.scene.state import Node, State

_REGION_MM = 24.0
_OFFERED = "EUReCA.Offered"
_COLOUR = (1.0, 0.85, 0.2)


def addRegion(state: State) -> Node:
    centre, _ = _place(state)
    node = _markup(state, "vtkMRMLMarkupsROINode", "Region")
    node.SetCenter(*centre)
    node.SetSize(*[_REGION_MM] * 3)
    display = node.GetDisplayNode()
    display.SetFillOpacity(0.1)
    display.SetHandlesInteractive(True)
    display.SetTranslationHandleVisibility(False)
    display.SetInteractionHandleScale(1.6)
    return node


def addLine(state: State) -> Node:
    centre, reach = _place(state)
    node = _markup(state, "vtkMRMLMarkupsLineNode", "Profile line")
    slicer.util.updateMarkupsControlPointsFromArray(node, np.array([centre - reach, centre + reach]))
    node.GetDisplayNode().SetGlyphScale(2.2)
    node.GetDisplayNode().SetLineThickness(0.2)
    return node


def offerLine(state: State) -> None:
    """So that the profile's view is not blank: a line across the volume, until the user moves or drops it."""
    line = state.linked("Line")
    if line is None and layouts.current(state.scene) and not state.linked("ProfileChart"):
        state.link("Line", line := addLine(state))
    elif line is None or line.GetAttribute(_OFFERED) != _ends(line):
        return
    centre, reach = _acrossVolume(state)
    slicer.util.updateMarkupsControlPointsFromArray(line, np.array([centre - reach, centre + reach]))
    line.SetAttribute(_OFFERED, _ends(line))


def _ends(line: Node) -> str:
    return str((markupPoints(line).round(2) + 0.0).tolist())


def _markup(state: State, className: str, name: str) -> Node:
    node = state.scene.AddNewNodeByClass(className, state.scene.GenerateUniqueName(name))
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.SetSelectedColor(_COLOUR)
    display.SetPropertiesLabelVisibility(False)
    layouts.confine(display, *layouts.COMPARED)
    return node


def _place(state: State) -> tuple[np.ndarray, np.ndarray]:
    """The middle of the result's view, and a vector from there most of the way to its right edge."""
    if (view := layouts.RESULT.node(state.scene)) and framing.isFramed(view):
        toRas = slicer.util.arrayFromVTKMatrix(view.GetXYToRAS())
        columns, rows, _ = view.GetDimensions()
        return toRas[:3] @ (columns / 2, rows / 2, 0, 1), 0.46 * columns * toRas[:3, 0]
    return _acrossVolume(state)


def _acrossVolume(state: State) -> tuple[np.ndarray, np.ndarray]:
    if volume := next(filter(None, reversed(views.compared(state))), None):
        centre, extent = framing.box(volume)
        return centre, np.array([-0.48 * extent[0], 0, 0])
    raise Refusal("There is nothing to measure yet. Reconstruct first.")
