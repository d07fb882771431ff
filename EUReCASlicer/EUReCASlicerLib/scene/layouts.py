"""The three view layouts. Scenes store a layout's number and the views' tags, so neither may change."""

from dataclasses import dataclass
from typing import Any

from EUReCASlicerLib.scene.state import Node


@dataclass(frozen=True)
class View:
    """Views of one `group` move together."""

    nodeClass: str
    tag: str
    label: str
    colour: str
    group: int = 0
    orientation: str = "Axial"

    @property
    def nodeId(self) -> str:
        return self.nodeClass + self.tag

    @property
    def rgb(self) -> list[float]:
        return [channel / 255 for channel in bytes.fromhex(self.colour[1:])]

    def node(self, scene: Any) -> Node:
        """None until it has been added, or a layout with it shown."""
        return scene.GetSingletonNode(self.tag, self.nodeClass)

    def add(self, scene: Any) -> Node:
        """Make its node as a layout would."""
        node = scene.CreateNodeByClass(self.nodeClass)
        node.UnRegister(None)
        node.SetLayoutName(self.tag)
        node.SetName(self.tag)
        node.SetLayoutLabel(self.label)
        node.SetLayoutColor(*self.rgb)
        node.SetViewGroup(self.group)
        if self.nodeClass == _SLICE:
            node.SetDefaultOrientation(self.orientation)
            node.SetOrientation(self.orientation)
        return scene.AddNode(node)

    def xml(self) -> str:
        properties = {"viewlabel": self.label, "viewcolor": self.colour, "viewgroup": self.group}
        if self.nodeClass == _SLICE:
            properties["orientation"] = self.orientation
        inner = "".join(
            f'<property name="{name}" action="default">{value}</property>'
            for name, value in properties.items()
        )
        attributes = f'class="{self.nodeClass}" singletontag="{self.tag}" horizontalStretch="1"'
        return f"<item><view {attributes}>{inner}</view></item>"


_SLICE, _3D, _PLOT = "vtkMRMLSliceNode", "vtkMRMLViewNode", "vtkMRMLPlotViewNode"
_ORANGE, _BLUE, _GREY, _GREEN = "#f0a04b", "#7fb2e5", "#c4c4c4", "#8fc79a"

PROJECTION = View(_SLICE, "EUReCAProjection", "Projection", _GREY, 7101)
ROOM = View(_3D, "EUReCARoom", "Scanner", _GREY, 7102)
COVERAGE = tuple(
    View(_SLICE, f"EUReCA{orientation}", orientation, _GREEN, 7102, orientation)
    for orientation in ("Axial", "Coronal", "Sagittal")
)
RESULT = View(_SLICE, "EUReCAResult", "Result", _ORANGE, 7103)
REFERENCE = View(_SLICE, "EUReCAReference", "Reference", _BLUE, 7103)
DIFFERENCE = View(_SLICE, "EUReCADifference", "Difference", _GREY, 7103)
COMPARED = (RESULT, REFERENCE, DIFFERENCE)
RESULT_3D = View(_3D, "EUReCAResult3D", "Result", _ORANGE, 7103)
REFERENCE_3D = View(_3D, "EUReCAReference3D", "Reference", _BLUE, 7103)
COMPARED_3D = (RESULT_3D, REFERENCE_3D)
PROFILE = View(_PLOT, "EUReCAProfile", "Profile", _GREY)
QUALITY = View(_PLOT, "EUReCAQuality", "Quality", _GREY)
SHIFT = View(_PLOT, "EUReCAShift", "Shift", _GREY)
ROTATION = View(_PLOT, "EUReCARotation", "Rotation", _GREY)
SWEEP_TABLE = View("vtkMRMLTableViewNode", "EUReCASweep", "Sweep", _GREY)

PLAN, COMPARE, SWEEP = 7_310_001, 7_310_002, 7_310_003
_ROWS = {
    PLAN: ((PROJECTION, ROOM), COVERAGE),
    COMPARE: (COMPARED, (*COMPARED_3D, PROFILE)),
    SWEEP: ((QUALITY, SHIFT, ROTATION), (SWEEP_TABLE,)),
}
ALL_VIEWS = tuple(view for rows in _ROWS.values() for row in rows for view in row)


def viewsOf(layout: int | None) -> list[View]:
    return [view for row in _ROWS[layout] for view in row] if layout else []


def layoutNode(scene: Any) -> Node:
    return scene.GetFirstNodeByClass("vtkMRMLLayoutNode")


def register(scene: Any) -> None:
    """Call this before a scene is loaded, which brings the layout's number but not its description."""
    node = layoutNode(scene)
    for number, rows in _ROWS.items():
        if node and not node.IsLayoutDescription(number):
            items = "".join(
                f'<item splitSize="500"><layout type="horizontal">{"".join(view.xml() for view in row)}'
                "</layout></item>"
                for row in rows
            )
            wasSilent = node.StartModify()  # or Slicer would lay out its views again for each
            node.AddLayoutDescription(number, f'<layout type="vertical" split="true">{items}</layout>')
            node.SetDisableModifiedEvent(wasSilent)


def current(scene: Any) -> int | None:
    """The number of the layout on show, if it is one of ours."""
    node = layoutNode(scene)
    return node.GetViewArrangement() if node and node.GetViewArrangement() in _ROWS else None


def confine(display: Node, *views: View) -> None:
    """Show something in these views and no others."""
    wanted = tuple(view.nodeId for view in views)
    if tuple(display.GetViewNodeIDs()) != wanted:
        display.SetViewNodeIDs(wanted)
