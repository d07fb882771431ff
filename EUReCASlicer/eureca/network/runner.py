"""A loaded model on its device, from views in its frame to a volume in HU."""

import hashlib
import threading
from typing import NamedTuple

import numpy as np
import torch

from eureca.errors import Refusal
from eureca.network.config import Frame
from eureca.network.devices import inference, refusing_a_full_gpu, to_array, to_tensor, torch_device
from eureca.network.folder import ModelFolder
from eureca.network.frame_fdk import in_frame_fdk
from eureca.network.ops.precision import chosen_precision
from eureca.network.ops.tracking import announce, tracking
from eureca.network.view_cache import ViewCache, fingerprints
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
        with refusing_a_full_gpu():
            self.network = network.to(device)
        self.device = device
        self.warnings = folder.manifest_warnings(checksums)
        self.fingerprint = hashlib.sha256("".join(checksums.values()).encode()).hexdigest()
        self._views = ViewCache(self.network.encoder)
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
        precision = chosen_precision(precision, self.device)
        views, angles = np.require(views, np.float32, ["C", "W"]), np.array(angles, np.float32)
        backend = choose_backend("cpu" if self.device.type == "cpu" else "auto")
        encoded = 1 - 0.99 / (1 + _ENCODING_COST * len(views))
        with self._lock, inference(self.device, precision):
            uploaded = to_tensor(views, self.device)
            peak = max(float(uploaded.max()), PEAK_FLOOR)
            fdk = in_frame_fdk(
                to_array(uploaded / peak, backend), angles, frame, backend, portion(progress, 0, 0.01)
            )
            with tracking(portion(progress, 0.01, encoded)):
                announce("Encoding the views", 1)
                maps = self._views.encode(uploaded, fingerprints(views), peak, precision)
            del uploaded
            with tracking(portion(progress, encoded, 1)):
                theta, prior = to_tensor(angles, self.device), to_tensor(fdk, self.device)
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
    target = torch_device(device)
    key = folder.path, folder.architecture, folder.revision(), target
    runner = _kept.get(key)
    if runner is None:
        release()
        runner = _kept[key] = Runner(folder, target, progress)
    return runner


def release() -> None:
    """Free the model that is kept loaded."""
    _kept.clear()
