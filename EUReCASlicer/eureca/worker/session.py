"""What the worker keeps between requests: one scan, a few volumes, and how fast this computer is."""

import functools
import threading
import uuid
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from eureca.analysis.timing import Pace
from eureca.errors import Refusal
from eureca.scan import Scan
from eureca.volume import Volume, frame_in
from eureca.worker.recipes import GeometryChanges, Source
from eureca.worker.records import record_of, volume_from
from eureca.worker.scans import changed, made
from eureca.worker.server import Message, Request

_VOLUMES_KEPT = 4


class Session:
    def __init__(self, folder: Path) -> None:
        self.folder, self.pace = folder, Pace()
        self.scan: tuple[object, Scan] | None = None
        self.scan_lock = threading.Lock()
        self.values = functools.lru_cache(_VOLUMES_KEPT)(self._read)

    def forget(self) -> None:
        self.scan = None
        self.values.cache_clear()

    def _read(self, name: str) -> np.ndarray:
        try:
            return np.asarray(np.load(self.folder / name, allow_pickle=False), dtype=np.float32)
        except FileNotFoundError:
            raise Refusal("A volume was changed or removed while it was in use. Try again.") from None


@dataclass(frozen=True)
class Job:
    """A call's view of the session: it turns the request's descriptions into scans and volumes, and back."""

    session: Session
    request: Request

    def progress(self, fraction: float, step: str) -> None:
        self.request.progress(fraction, step)

    def volume(self, description: Message) -> Volume:
        return volume_from(self.session.values(description["file"]), description)

    def optional_volume(self, description: Message | None) -> Volume | None:
        return None if description is None else self.volume(description)

    def scan(self, description: Message, reference: Volume | None = None) -> Scan:
        """The scan that is kept, if it is this one. Each opening has its own `key`."""
        session, key = self.session, (description["key"], description["source"])
        with session.scan_lock:
            kept = session.scan
            if kept is None or kept[0] != key:
                ct = self.optional_volume(description["ct"])
                kept = session.scan = key, made(Source(**description["source"]), ct, self.progress)
        scan = changed(kept[1], GeometryChanges(**description["changes"]))
        return scan if reference is None else replace(scan, patient=frame_in(reference, scan.patient))

    def send_array(self, values: np.ndarray) -> str:
        """The name of a new file that holds the values. The application deletes it."""
        file = self.session.folder / f"{uuid.uuid4().hex}.npy"
        self.request.files.append(file)
        try:
            np.save(file, np.ascontiguousarray(values))
        except OSError as error:
            raise Refusal(f"A temporary file cannot be written ({error}). Free some disk space.") from None
        return file.name

    def send_volume(self, volume: Volume) -> Message:
        return {"file": self.send_array(volume.hu), "affine": volume.grid.affine, "record": record_of(volume)}
