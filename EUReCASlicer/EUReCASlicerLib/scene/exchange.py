"""Volumes on their way between the scene and the worker, copied a slab at a time so the window stays live."""

import contextlib
import json
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import vtk
from vtk.util import numpy_support

import slicer
from eureca.errors import Refusal
from eureca.worker.server import Message
from EUReCASlicerLib.scene.frames import placeStamp, setVolumeAffine, volumeAffine
from EUReCASlicerLib.scene.state import Node, readJson
from EUReCASlicerLib.tasks import pause

RECORD = "EUReCA.Record"
"""The attribute that holds a volume's patient position, isocentre and provenance."""

_SLAB_BYTES = 12 * 2**20


def recordOf(node: Node) -> Message:
    return readJson(node.GetAttribute(RECORD))


def setRecord(node: Node, record: Message) -> None:
    node.SetAttribute(RECORD, json.dumps(record))


def voxelStamp(node: Node) -> tuple[int, ...]:
    """Changes whenever the voxels do."""
    image = node.GetImageData()
    return (image.GetMTime(),) if image else ()


def stampOf(node: Node) -> object:
    """Changes whenever the voxels or their place do."""
    return node.GetID(), voxelStamp(node), placeStamp(node)


class Exchange:
    """Remembers which file holds which node's voxels, so that each is written once."""

    def __init__(self, folder: Callable[[], Path]) -> None:
        self._folder = folder
        self._files: dict[str, tuple[tuple[int, ...], str]] = {}
        self._pinned: str | None = None

    async def share(self, node: Node) -> Message:
        """How the worker is told of a volume."""
        image = node.GetImageData()
        if not image or not image.GetNumberOfPoints() or image.GetNumberOfScalarComponents() != 1:
            raise Refusal("That volume is empty or in colour. Choose a CT.")
        affine, stamp = volumeAffine(node), voxelStamp(node)
        if not self._holds(node, stamp):
            name = await self._write(slicer.util.arrayFromVolume(node))
            if self._holds(node, stamp):  # another task was quicker
                self._delete(name)
            else:
                self.forget(node)
                self._files[node.GetID()] = stamp, name
        storage = node.GetStorageNode()
        return {
            "file": self._files[node.GetID()][1],
            "affine": affine.tolist(),
            "record": recordOf(node),
            "sources": [storage.GetFileName()] if storage and storage.GetFileName() else [],
        }

    async def image(self, name: str, keep: bool = False) -> Any:
        """The vtkImageData in a file from the worker. Unless told to `keep` it, the file is deleted."""
        try:
            with (self._folder() / name).open("rb") as file:
                np.lib.format.read_magic(file)
                shape, _, dtype = np.lib.format.read_array_header_1_0(file)
                image = vtk.vtkImageData()
                image.SetDimensions(*(*shape[::-1], 1)[:3])
                image.AllocateScalars(numpy_support.get_vtk_array_type(dtype), 1)
                values = numpy_support.vtk_to_numpy(image.GetPointData().GetScalars()).reshape(shape)
                for number, slab in enumerate(_slabs(values)):
                    if number:
                        await pause()
                    file.readinto(slab.data.cast("B"))
                if values.nbytes > _SLAB_BYTES:
                    image.GetScalarRange()  # now, so that it does not add to the turn that shows the volume
                    await pause()
        except BaseException:
            self._delete(name)
            raise
        if not keep:
            self._delete(name)
        return image

    async def addVolume(self, scene: Any, sent: Message, name: str) -> Node:
        """A new node for a volume from the worker. Nothing is added until all of it has been read."""
        image = await self.image(sent["file"], keep=True)
        node = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", scene.GenerateUniqueName(name))
        setRecord(node, sent["record"])
        fill(node, image, sent["affine"])
        self._files[node.GetID()] = voxelStamp(node), sent["file"]
        return node

    def pin(self, name: str | None) -> None:
        """Keep this one file, even if its node changes or goes."""
        former, self._pinned = self._pinned, name
        if former and all(former != file for _, file in self._files.values()):
            self._delete(former)

    def forget(self, node: Node) -> None:
        if held := self._files.pop(node.GetID(), None):
            self._delete(held[1])

    def clear(self) -> None:
        self.pin(None)
        while self._files:
            self._delete(self._files.popitem()[1][1])

    def _holds(self, node: Node, stamp: tuple[int, ...]) -> bool:
        held = self._files.get(node.GetID())
        return held is not None and held[0] == stamp and (self._folder() / held[1]).exists()

    async def _write(self, values: np.ndarray) -> str:
        name = f"{uuid.uuid4().hex}.npy"
        try:
            with (self._folder() / name).open("wb") as file:
                np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(values))
                for slab in _slabs(values):
                    file.write(slab.data)
                    await pause()
        except BaseException as error:
            self._delete(name)
            if isinstance(error, OSError):
                raise Refusal(
                    f"A temporary file cannot be written ({error}). Free some disk space."
                ) from None
            raise
        return name

    def _delete(self, name: str) -> None:
        if name != self._pinned:
            with contextlib.suppress(OSError):  # on Windows it may be open; it then goes with the folder
                (self._folder() / name).unlink()


def fill(node: Node, image: Any, affine: Any) -> Node:
    """Give a volume node its voxels, and return its display node, whose window is left to the caller."""
    if node.GetDisplayNode() is None:
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().AutoWindowLevelOff()
    if np.linalg.det(affine) < 0:  # Slicer would reverse its slices when a saved scene is loaded
        node.AddDefaultStorageNode()
        node.GetStorageNode().ForceRightHandedIJKCoordinateSystemOff()
    setVolumeAffine(node, affine)
    node.SetAndObserveImageData(image)
    return node.GetDisplayNode()


def _slabs(values: np.ndarray) -> Iterator[np.ndarray]:
    count = max(_SLAB_BYTES // values[0].nbytes, 1)
    return (values[first : first + count] for first in range(0, len(values), count))
