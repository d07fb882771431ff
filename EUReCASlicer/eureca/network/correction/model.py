"""All the U-Nets of a correction model, and their weights on disk."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import nn

from eureca.errors import Refusal
from eureca.io.outputs import atomically
from eureca.network.correction.folder import DESCRIPTION_FILE, REMEDY, WEIGHTS_FILE, Description
from eureca.network.correction.stages import Corrector, ErrorEstimator


class CorrectionModel(nn.Module):
    def __init__(self, description: Description) -> None:
        super().__init__()
        self.description, self.fingerprint = description, ""
        self.correctors: Any = nn.ModuleList(Corrector(description.widths) for _ in description.passes)
        self.errors = ErrorEstimator(description.error_widths)

    @classmethod
    def load(cls, folder: Path) -> CorrectionModel:
        model, path = cls(Description.read(folder)), folder / WEIGHTS_FILE
        try:
            content = path.read_bytes()
            # Version 1 has no texture. An untrained one adds nothing.
            untrained = model.errors.texture.state_dict(prefix="errors.texture.")
            model.load_state_dict(untrained | load(content))
        except (OSError, SafetensorError, RuntimeError):
            raise Refusal(f"{path} is missing, damaged or of another model. {REMEDY}") from None
        if not all(weights.isfinite().all() for weights in model.parameters()):
            raise Refusal(f"{path} holds NaN or infinity. {REMEDY}")
        model.fingerprint = hashlib.sha256(content).hexdigest()
        return model.eval()

    def save(self, folder: Path) -> None:
        """In float16. The description comes last, as it marks the folder as a model."""
        with atomically(folder / WEIGHTS_FILE) as draft:
            draft.write_bytes(save({name: values.half().cpu() for name, values in self.state_dict().items()}))
        with atomically(folder / DESCRIPTION_FILE) as draft:
            self.description.write(draft)
