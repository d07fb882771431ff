"""What each view shows. `update` can be called at any time, and changes only what is out of date."""

from typing import Any

import slicer
from EUReCASlicerLib.scene import charts, framing, layouts, results, rig
from EUReCASlicerLib.scene.errors import errorMapOf
from EUReCASlicerLib.scene.layouts import View, confine
from EUReCASlicerLib.scene.rendering import miniatureOf, render
from EUReCASlicerLib.scene.state import Node, State

# The labels are sized to fill their share of the width, so the short ones are padded.
_LEGENDS = {"kappa": "   %.2f   ", "views": " %.0f views ", "spread": "   %.2f   "}
_ERROR_TITLE = "90% interval, calibrated on simulation"
_ERROR_OPACITY = 0.6
_PAIR = ("EUReCA.Minuend", "EUReCA.Subtrahend")
_PLANNING_VIEWS = (layouts.ROOM, *layouts.COVERAGE)


def wantedLayout(state: State) -> int:
    display = state.display
    if display.step != "reconstruct":
        return layouts.PLAN
    return layouts.SWEEP if display.sweepShown and state.linked("SweepTable") else layouts.COMPARE


def switchLayout(state: State) -> None:
    """To the layout of the present step. Without a main window there is none."""
    if node := layouts.layoutNode(state.scene):
        layouts.register(state.scene)
        node.SetViewArrangement(wantedLayout(state))


def compared(state: State) -> tuple[Node, Node]:
    """The result on show, and its reference. Either can be None."""
    result = state.linked("Shown")
    return result, results.referenceOf(result) if result else state.linked("Reference")


def setPair(difference: Node, pair: tuple[Node, Node]) -> None:
    """Note which result and reference it is the difference of."""
    for role, node in zip(_PAIR, pair, strict=True):
        difference.SetNodeReferenceID(role, node.GetID())


def anatomy(state: State) -> Node:
    """What the scan is known to show, or None."""
    shown = state.linked("Shown")
    isOfThisScan = shown and results.account(shown).get("scan") == state.scan.key
    return state.linked("Reference") or state.linked("CT") or (shown if isOfThisScan else None)


def rendered(state: State) -> dict[View, Node]:
    """The volume for each 3D view of the layout on show."""
    layout = layouts.current(state.scene)
    if layout == layouts.COMPARE:
        return dict(zip(layouts.COMPARED_3D, compared(state), strict=True))
    return {layouts.ROOM: anatomy(state)} if layout == layouts.PLAN else {}


def update(state: State) -> None:
    for role in (*rig.ROOM_ROLES, "PlannedField", "ResultField"):
        if (model := state.linked(role)) and model.GetDisplayNode():
            views = {"PlannedField": _PLANNING_VIEWS, "ResultField": layouts.COMPARED}.get(
                role, (layouts.ROOM,)
            )
            confine(model.GetDisplayNode(), *views)
    layout = layouts.current(state.scene)
    if layout == layouts.PLAN:
        _updatePlan(state)
    elif layout == layouts.COMPARE:
        _updateComparison(state)
    for view, volume in rendered(state).items():
        framing.style3D(state.scene, view)
        render(state, view, volume)
    for role, view in charts.CHARTS.items():
        if node := view.node(state.scene):
            node.SetPlotChartNodeID(_id(state.linked(role)))
    if node := layouts.SWEEP_TABLE.node(state.scene):
        node.SetTableNodeID(_id(state.linked("SweepTable")))


def frame(state: State) -> None:
    """Aim the views at a new scan or reference. They must already have their size."""
    scene, scan, layout = state.scene, state.scan, layouts.current(state.scene)
    result, reference = compared(state)
    if layout == layouts.PLAN:
        field, key = state.linked("PlannedField"), f"{scan.key} {scan.summary.get('isocentre')}"
        key += str(_id(state.linked("Reference")))
        framing.frameSlices(scene, (layouts.PROJECTION,), state.linked("Projection"), scan.key)
        framing.frameSlices(scene, layouts.COVERAGE, field, key, margin=1.22)
        if field and scan.key:
            framing.frame3D(scene, layouts.ROOM, field, key, (-0.3, 0.25, -0.92), 4.3 * scan.summary["sad"])
    elif layout == layouts.COMPARE and (subject := reference or result):
        key = f"{_id(reference)} {results.account(result).get('scan') if result else scan.key}"
        framing.frameSlices(scene, layouts.COMPARED, subject, key, state.display.orientation, margin=1.04)
        # The miniature is cropped to the patient, who may fill little of the grid.
        if patient := miniatureOf(state, layouts.REFERENCE_3D if reference else layouts.RESULT_3D, subject):
            distance = 2.5 * float(framing.box(patient)[1].max())
            for view in layouts.COMPARED_3D:
                framing.frame3D(scene, view, patient, key, (-0.3, 0.93, 0.2), distance)


def _updatePlan(state: State) -> None:
    display, scene = state.display, state.scene
    patient, projection = anatomy(state), state.linked("Projection")
    coverage = state.linked("Coverage") if display.step != "projections" else None
    _setWindow(patient, display.window, display.level)
    _setLayers(scene, layouts.PROJECTION, projection)
    for view in layouts.COVERAGE:
        _setLayers(scene, view, patient, coverage, display.opacity if patient else 1.0)
    if coverage:
        _setLegend(coverage, _LEGENDS.get(display.quantity, "%g"), layouts.COVERAGE[1])


def _updateComparison(state: State) -> None:
    display, scene = state.display, state.scene
    result, reference = compared(state)
    difference = state.linked("Difference")
    if difference and [difference.GetNodeReference(role) for role in _PAIR] != [result, reference]:
        difference = None  # that of this pair is on its way
    error = errorMapOf(result) if display.errorShown else None
    _setWindow(error, display.window / 3.5, display.window / 7)
    for view, volume in zip(layouts.COMPARED, (result, reference, difference), strict=True):
        _setWindow(volume, display.window, 0 if volume is difference else display.level)
        _setLayers(
            scene, view, volume, error if view is layouts.RESULT else None, _ERROR_OPACITY, linked=True
        )
    if error:
        _setLegend(error, "  ±%.0f HU  ", layouts.RESULT, _ERROR_TITLE)
    if difference:
        _setLegend(difference, " %.0f HU ", layouts.DIFFERENCE)
    for view in layouts.COMPARED_3D:
        if node := view.node(scene):
            node.SetLinkedControl(True)


def _setWindow(volume: Node | None, window: float, level: float) -> None:
    if volume and (display := volume.GetDisplayNode()):
        with slicer.util.NodeModify(display):
            display.AutoWindowLevelOff()
            display.SetWindowLevel(window, level)


def _setLayers(
    scene: Any, view: View, back: Node | None, front: Node = None, opacity: float = 0, linked: bool = False
) -> None:
    if node := scene.GetSingletonNode(view.tag, "vtkMRMLSliceCompositeNode"):
        view.node(scene).SetViewGroup(view.group)
        former = scene.GetNodeByID(node.GetForegroundVolumeID() or "")
        if former and former is not front:
            _hideLegend(former)
        node.SetBackgroundVolumeID(_id(back))
        node.SetForegroundVolumeID(_id(front))
        node.SetForegroundOpacity(opacity)
        node.SetClipToBackgroundVolume(False)
        node.SetDoPropagateVolumeSelection(False)  # loading another volume leaves these views alone
        node.SetLinkedControl(linked)
        node.SetHotLinkedControl(linked)


def _setLegend(volume: Node, labels: str, view: View, title: str = "") -> None:
    """The labels carry the unit, so that a small view need not find room for a title."""
    legend = slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(volume)
    if legend is None:
        legend = slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(volume)
        legend.SetSaveWithScene(False)  # one that is loaded before its view is never drawn
        legend.SetOrientation(legend.Horizontal)
        legend.SetSize(0.14 if title else 0.09, 0.96)
        legend.SetPosition(0.5, 0.98)
        legend.SetNumberOfLabels(5)
        legend.SetTitleText(title)
        legend.GetLabelTextProperty().SetFontFamilyToArial()
    legend.SetLabelFormat(labels)
    legend.SetVisibility(True)
    confine(legend, view)
    layers = volume.GetScene().GetSingletonNode(view.tag, "vtkMRMLSliceCompositeNode")
    if layers and layers.GetMTime() > legend.GetMTime():
        legend.Modified()  # Slicer does not bring a legend back with its volume


def _hideLegend(volume: Node) -> None:
    """Slicer can go on drawing the legend of a volume that has left the view."""
    if legend := slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(volume):
        legend.SetVisibility(False)


def _id(node: Node | None) -> str | None:
    return node.GetID() if node else None
