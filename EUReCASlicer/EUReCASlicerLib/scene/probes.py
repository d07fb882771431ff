"""A box and a line to measure with, put where the user is looking."""

import numpy as np

import slicer
from eureca.errors import Refusal
from EUReCASlicerLib.scene import framing, layouts, views
from EUReCASlicerLib.scene.state import Node, State

_REGION_MM = 24.0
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
    for end in (centre - reach, centre + reach):
        node.AddControlPoint(*end)
    node.GetDisplayNode().SetLineThickness(0.15)
    return node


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
    if view := layouts.RESULT.node(state.scene):
        toRas = slicer.util.arrayFromVTKMatrix(view.GetXYToRAS())
        columns, rows, _ = view.GetDimensions()
        return toRas[:3] @ (columns / 2, rows / 2, 0, 1), 0.44 * columns * toRas[:3, 0]
    if volume := next(filter(None, views.compared(state)), None):
        centre, extent = framing.box(volume)
        return centre, np.array([-0.44 * extent[0], 0, 0])
    raise Refusal("There is nothing to measure yet. Reconstruct first.")
