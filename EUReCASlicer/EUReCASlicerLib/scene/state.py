"""The settings, as JSON in the scene's parameter node, so that they are saved with it.

Every later release must open these: add fields with defaults, and raise `VERSION` only when a stored
value changes its meaning.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Generic, TypeVar

from eureca.errors import Refusal
from eureca.worker.recipes import GeometryChanges, Method, Selection, Source

Node = Any
"""A node of the MRML scene."""

T = TypeVar("T")

VERSION = 1
MODULE = "EUReCASlicer"
STEPS = ("projections", "views", "coverage", "reconstruct")


@dataclass(frozen=True)
class OpenScan:
    """The scan that is open, if it has a `key`. Its projections stay on disk, or are simulated again.

    Attributes:
        summary, lines: as from `scan_summary` and `describe_scan`.
        assumed: what neither the files nor the user said.
        ctAffine: where the CT was when it was simulated.
    """

    key: str = ""
    summary: dict[str, Any] = field(default_factory=dict)
    lines: Sequence[Sequence[str]] = ()
    assumed: Sequence[str] = ()
    signature: Sequence[float] = ()
    ctAffine: Sequence[Sequence[float]] | None = None


@dataclass(frozen=True)
class Display:
    """`projection` is the index of the view on show, and `quantity` is kappa, views or spread."""

    step: str = STEPS[0]
    projection: int = 0
    quantity: str = "kappa"
    opacity: float = 0.5
    orientation: str = "Axial"
    window: float = 700.0
    level: float = 0.0
    rendering: bool = True
    sweepShown: bool = False
    errorShown: bool = False


@dataclass(frozen=True)
class Analysis:
    """Where scores are taken, whether HU are first fitted to the reference, and what a sweep tries."""

    region: str = "valid"
    fit_hu: bool = False
    counts: Sequence[int] = (10, 20, 50)
    methods: Sequence[str] = ("fdk", "iterative", "refined")


class _Stored(Generic[T]):
    """A dataclass or dictionary under one parameter. Fields that this release does not know are ignored."""

    def __init__(self, kind: type[T]) -> None:
        self._kind: Any = kind

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, state: State, owner: type) -> T:
        values = readJson(state.node.GetParameter(self._name)) if state.node and state.isReadable else {}
        if self._kind is not dict:
            values = {each.name: values[each.name] for each in fields(self._kind) if each.name in values}
        return self._kind(**values)

    def __set__(self, state: State, value: Any) -> None:
        text = json.dumps(value if self._kind is dict else asdict(value), default=lambda item: item.tolist())
        state.writableNode().SetParameter(self._name, text)


class State:
    scan = _Stored(OpenScan)
    source = _Stored(Source)
    changes = _Stored(GeometryChanges)
    selection = _Stored(Selection)
    plan = _Stored[dict[str, Any]](dict)
    method = _Stored(Method)
    display = _Stored(Display)
    analysis = _Stored(Analysis)

    def __init__(self, scene: Any) -> None:
        self.scene = scene

    @property
    def node(self) -> Node | None:
        return self.scene.GetSingletonNode(MODULE, "vtkMRMLScriptedModuleNode")

    @property
    def isReadable(self) -> bool:
        version = self.node.GetParameter("version") if self.node else ""
        return not version or (version.isdecimal() and int(version) <= VERSION)

    def requireReadable(self) -> None:
        if not self.isReadable:
            raise Refusal("This scene was saved by a newer EUReCA. Update EUReCA, or close the scene.")

    def writableNode(self) -> Node:
        self.requireReadable()
        if self.node is None:
            node = self.scene.CreateNodeByClass("vtkMRMLScriptedModuleNode")
            node.UnRegister(None)
            node.SetSingletonTag(MODULE)
            node.SetModuleName(MODULE)
            node.SetAttribute("ModuleName", MODULE)
            node.SetName(MODULE)
            self.scene.AddNode(node)
        found: Node = self.node
        found.SetParameter("version", str(VERSION))
        return found

    def linked(self, role: str) -> Node:
        """The node that has this role, or None."""
        return self.node.GetNodeReference(role) if self.node and self.isReadable else None

    def link(self, role: str, node: Node | None) -> None:
        self.writableNode().SetNodeReferenceID(role, node.GetID() if node else None)

    def own(self, role: str, className: str, name: str, hidden: bool = True) -> Node:
        """The node that has this role, which is made if there is none."""
        if (node := self.linked(role)) is None:
            self.link(role, node := addNode(self.scene, className, name, hidden))
        return node

    def discard(self, *roles: str) -> None:
        for role in roles:
            if node := self.linked(role):
                self.link(role, None)
                removeNode(node)


def readJson(text: str | None) -> dict[str, Any]:
    """The object in a parameter or attribute; an empty one if there is none or it is damaged."""
    try:
        value = json.loads(text or "{}")
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def addNode(scene: Any, className: str, name: str, hidden: bool = True) -> Node:
    """A hidden node has to be so before it is added, or the Data module lists it."""
    node = scene.CreateNodeByClass(className)
    node.UnRegister(None)
    node.SetName(name)
    node.SetHideFromEditors(hidden)
    return scene.AddNode(node)


def removeNode(node: Node) -> None:
    """With its display and storage nodes."""
    scene, parts = node.GetScene(), []
    if node.IsA("vtkMRMLDisplayableNode"):
        parts += [node.GetNthDisplayNode(index) for index in range(node.GetNumberOfDisplayNodes())]
    if node.IsA("vtkMRMLStorableNode"):
        parts.append(node.GetStorageNode())
    for each in (node, *parts):
        if each and each.GetScene():
            scene.RemoveNode(each)
