"""The colour scales of the coverage, the difference and the estimated error."""

from EUReCASlicerLib.scene.state import Node, State

_SCALES = {
    # Five stops of viridis, which rises evenly in lightness.
    "Coverage": (
        (0.27, 0.0, 0.33),
        (0.23, 0.32, 0.55),
        (0.13, 0.57, 0.55),
        (0.37, 0.79, 0.38),
        (0.99, 0.91, 0.14),
    ),
    # From too low, through black, to too high.
    "Difference": ((0.7, 0.92, 1.0), (0.1, 0.45, 0.9), (0.0, 0.0, 0.0), (0.9, 0.35, 0.05), (1.0, 0.92, 0.6)),
    # From black, through red, to yellow, so that a small error leaves the anatomy grey.
    "Error": ((0.0, 0.0, 0.0), (0.4, 0.08, 0.5), (0.85, 0.2, 0.3), (1.0, 0.58, 0.05), (1.0, 1.0, 0.3)),
}


def useScale(state: State, display: Node, name: str) -> None:
    if (node := state.linked(f"{name}Colours")) is None:
        node = state.own(f"{name}Colours", "vtkMRMLProceduralColorNode", f"EUReCA {name.lower()} colours")
        for place, colour in enumerate(_SCALES[name]):
            node.GetColorTransferFunction().AddRGBPoint(255 * place / (len(_SCALES[name]) - 1), *colour)
    display.SetAndObserveColorNodeID(node.GetID())
