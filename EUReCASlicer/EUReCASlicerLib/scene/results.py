"""The reconstructions in the scene. Each carries its own account, so it outlasts its scan."""

import json
from typing import Any

from eureca.worker.server import Message
from EUReCASlicerLib.scene.exchange import recordOf
from EUReCASlicerLib.scene.state import Node, readJson

_ACCOUNT = "EUReCA.Result"
_REFERENCE = "EUReCA.Reference"
_VERSION = 1
_METHOD_NAMES = {"fdk": "FDK"}


def methodName(method: str) -> str:
    return _METHOD_NAMES.get(method, method.capitalize())


def allResults(scene: Any) -> list[Node]:
    """Oldest first."""
    volumes = (
        scene.GetNthNodeByClass(index, "vtkMRMLScalarVolumeNode")
        for index in range(scene.GetNumberOfNodesByClass("vtkMRMLScalarVolumeNode"))
    )
    return [node for node in volumes if node.GetAttribute(_ACCOUNT) and node.GetImageData()]


def account(node: Node) -> Message:
    """`scan` is its scan's key, and `source` and `changes` say how that was read. `floating` is whether it
    follows the reference. `scores` and `trust` are its last ones."""
    return readJson(node.GetAttribute(_ACCOUNT))


def amend(node: Node, **values: Any) -> None:
    node.SetAttribute(_ACCOUNT, json.dumps({"version": _VERSION, **account(node), **values}))


def provenance(node: Node) -> Message:
    found: Message = recordOf(node).get("provenance", {})
    return found


def referenceOf(node: Node) -> Node:
    """The volume that it is scored against, or None."""
    return node.GetNodeReference(_REFERENCE)


def setReferenceOf(node: Node, reference: Node | None) -> None:
    node.SetNodeReferenceID(_REFERENCE, reference.GetID() if reference and reference is not node else None)
    amend(node, scores=None)


def scoresOf(node: Node) -> Message:
    return (referenceOf(node) and account(node).get("scores")) or {}


def trustOf(node: Node) -> Message:
    """The worker's `trust`, or a `note` of why there is none. Empty until it has been checked."""
    return account(node).get("trust") or {}


def row(node: Node) -> Message:
    """A line of the table of scores."""
    made = provenance(node)
    names = ("method", "model", "views", "seconds")
    figures = scoresOf(node) | trustOf(node).get("figures", {})
    return {"result": node.GetName(), **{name: made.get(name) for name in names}, **figures}
