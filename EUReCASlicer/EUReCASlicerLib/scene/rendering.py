"""Volume rendering, with one transfer function that follows the slice views' window.

A 3D view shows a miniature of its volume, so that setting up the rendering never holds up the window.
"""

from typing import Any

from EUReCASlicerLib.scene.exchange import fill
from EUReCASlicerLib.scene.layouts import View, confine
from EUReCASlicerLib.scene.state import Display, Node, State

GPU_VOXELS, CPU_VOXELS = 8_000_000, 700_000

_HIGHEST_THRESHOLD = 250.0
"""Even under a bone window, spongy bone is shown."""
_WINDOW = "EUReCA.Window"
_ORIGINAL = "EUReCA.Original"


def setMiniature(state: State, view: View, original: Node, image: Any, affine: Any, hasGpu: bool) -> None:
    """Without a graphics card, casting rays on the CPU is twenty times quicker than emulating one."""
    className = f"vtkMRML{'GPU' if hasGpu else 'CPU'}RayCastVolumeRenderingDisplayNode"
    if (display := _display(state, view)) and not display.IsA(className):
        state.discard(f"{view.tag}Miniature")
    node = state.own(f"{view.tag}Miniature", "vtkMRMLScalarVolumeNode", f"EUReCA {view.label.lower()} in 3D")
    node.SetNodeReferenceID(_ORIGINAL, original.GetID())
    fill(node, image, affine)
    if _display(state, view) is None:
        display = state.scene.AddNewNodeByClass(className)
        display.SetAndObserveVolumePropertyNodeID(_appearance(state).GetID())
        confine(display, view)
        node.AddAndObserveDisplayNodeID(display.GetID())


def miniatureOf(state: State, view: View, volume: Node | None) -> Node:
    """None while the view's miniature is of another volume."""
    node = state.linked(f"{view.tag}Miniature")
    return node if node and volume and node.GetNodeReference(_ORIGINAL) is volume else None


def render(state: State, view: View, volume: Node | None) -> None:
    """Show the view's miniature, but only if it is of this volume."""
    if display := _display(state, view):
        confine(display, view)
        display.SetVisibility(bool(state.display.rendering and miniatureOf(state, view, volume)))
        _appearance(state)


def _display(state: State, view: View) -> Node:
    node = state.linked(f"{view.tag}Miniature")
    displays = [node.GetNthDisplayNode(at) for at in range(node.GetNumberOfDisplayNodes())] if node else []
    return next((each for each in displays if each and each.IsA("vtkMRMLVolumeRenderingDisplayNode")), None)


def _appearance(state: State) -> Node:
    node, display = state.own("Appearance", "vtkMRMLVolumePropertyNode", "EUReCA rendering"), state.display
    if node.GetAttribute(_WINDOW) != (window := f"{display.window:g} {display.level:g}"):
        node.SetAttribute(_WINDOW, window)
        _follow(node.GetVolumeProperty(), display)
    return node


def _follow(properties: Any, display: Display) -> None:
    """What is in the brightest quarter of the window, or above it, is drawn."""
    start = min(display.level + display.window / 4, _HIGHEST_THRESHOLD)
    full = start + min(max(display.window / 4, 50), 250)
    opacity, colour = properties.GetScalarOpacity(), properties.GetRGBTransferFunction()
    opacity.RemoveAllPoints()
    colour.RemoveAllPoints()
    for hu, alpha, rgb in (
        (start, 0.0, (0.80, 0.50, 0.38)),
        (full, 0.7, (0.95, 0.86, 0.72)),
        (full + 600, 0.9, (1.0, 0.98, 0.94)),
    ):
        opacity.AddPoint(hu, alpha)
        colour.AddRGBPoint(hu, *rgb)
    properties.SetInterpolationTypeToLinear()
    properties.ShadeOn()
    properties.SetAmbient(0.25)
    properties.SetDiffuse(0.85)
    properties.SetSpecular(0.15)
