"""A loaded model on its device, from views in its frame to a volume in HU."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch

from eureca.errors import Refusal
from eureca.network.config import Frame
from eureca.network.folder import ModelFolder
from eureca.network.frame_fdk import in_frame_fdk
from eureca.network.ops.precision import gains_from_bf16
from eureca.network.ops.tracking import announce, tracking
from eureca.network.view_cache import ViewCache
from eureca.network.weights import load_network
from eureca.progress import Progress, portion, silent
from eureca.projector import choose_backend
from eureca.units import AIR_HU

HU_RANGE = 2000.0
PEAK_FLOOR = 1e-9
_ENCODING_COST = 0.004  # of one view, against all that follows the encoder


class Prediction(NamedTuple):
    hu: np.ndarray  # [z, y, x] on the frame's grid, not clipped
    precision: str


class Runner:
    def __init__(self, folder: ModelFolder, device: torch.device, progress: Progress = silent) -> None:
        network, checksums = load_network(folder, progress)
        with _refusing_a_full_gpu():
            self.network = network.to(device)
        self.device = device
        self.warnings = folder.manifest_warnings(checksums)
        self.fingerprint = hashlib.sha256("".join(checksums.values()).encode()).hexdigest()
        self._views = ViewCache(self.network.encoder, device)
        self._lock = threading.Lock()

    def predict(
        self,
        views: np.ndarray,
        angles: np.ndarray,
        frame: Frame,
        precision: str = "auto",
        progress: Progress = silent,
    ) -> Prediction:
        """From line integrals [view, row, column] in any unit, at angles θ in arc order."""
        if precision == "auto":
            precision = "bf16" if gains_from_bf16(self.device) else "fp32"
        views, angles = np.asarray(views, np.float32), np.array(angles, np.float32)
        peak = max(float(views.max()), PEAK_FLOOR)
        backend = choose_backend("cpu" if self.device.type == "cpu" else "auto")
        fdk = in_frame_fdk(views / np.float32(peak), angles, frame, backend, portion(progress, 0, 0.01))
        encoded = 1 - 0.99 / (1 + _ENCODING_COST * len(views))
        with (
            self._lock,
            _refusing_a_full_gpu(),
            torch.inference_mode(),
            torch.autocast(self.device.type, torch.bfloat16, enabled=precision == "bf16"),
            _without_tf32(self.device),
        ):
            with tracking(portion(progress, 0.01, encoded)):
                announce("Encoding the views", 1)
                maps = self._views.encode(views, peak, precision)
            with tracking(portion(progress, encoded, 1)):
                theta, prior = (torch.from_numpy(array).to(self.device) for array in (angles, fdk))
                grids = self.network.fuse(maps, theta, prior, frame)
                del maps  # before the decoder, where memory peaks
                volume = self.network.decode(*grids)
            hu = (volume.permute(2, 1, 0).contiguous() * HU_RANGE + AIR_HU).cpu().numpy()
        if not np.isfinite(hu).all():
            raise Refusal(
                "The network's result is not finite. Check the projections and the model's weights."
            )
        return Prediction(hu, precision)


_kept: dict[object, Runner] = {}


def runner_for(folder: ModelFolder, device: str = "auto", progress: Progress = silent) -> Runner:
    """The model that was used last stays loaded, until another is asked for or its files change."""
    target = _torch_device(device)
    key = folder.path, folder.architecture, folder.revision(), target
    runner = _kept.get(key)
    if runner is None:
        release()
        runner = _kept[key] = Runner(folder, target, progress)
    return runner


def release() -> None:
    """Free the model that is kept loaded."""
    _kept.clear()


def _torch_device(device: str) -> torch.device:
    if device != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if device == "cuda":
        raise Refusal("This PyTorch finds no GPU. Install a CUDA build of it, or use the device cpu or auto.")
    return torch.device("cpu")


@contextmanager
def _without_tf32(device: torch.device) -> Iterator[None]:
    """cuDNN would otherwise keep only ten bits of a float32."""
    if device.type == "cuda":
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            yield
    else:
        yield


@contextmanager
def _refusing_a_full_gpu() -> Iterator[None]:
    try:
        yield
    except torch.cuda.OutOfMemoryError:
        raise Refusal("The GPU has too little free memory for the network. Use the device cpu.") from None
