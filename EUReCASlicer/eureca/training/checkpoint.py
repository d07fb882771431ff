"""The state of a run in one safetensors file, which holds no code."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import nn

from eureca.errors import Refusal
from eureca.io.outputs import atomically
from eureca.training.optimiser import Optimiser

VERSION = 1
_KEY = "eureca_checkpoint"
_REMEDY = "Choose another output folder, or delete this one to start again."


@dataclass
class Standing:
    """How far a run has come. `skipped` counts the samples whose loss or gradient was not finite."""

    step: int = 0
    skipped: int = 0


@dataclass(frozen=True)
class Checkpoint:
    """`settings` is whatever decides the result, as JSON values. Only a run with the same ones resumes."""

    path: Path
    model: nn.Module
    optimiser: Optimiser
    settings: dict[str, Any]

    def save(self, standing: Standing) -> None:
        tensors = {f"model/{key}": x for key, x in self.model.state_dict().items()}
        tensors |= {f"optimiser/{key}": x for key, x in self.optimiser.state().items()}
        record = {"version": VERSION, "settings": self.settings, **vars(standing)}
        with atomically(self.path) as draft:
            save_file({key: x.contiguous() for key, x in tensors.items()}, draft, {_KEY: json.dumps(record)})

    def restore(self) -> Standing:
        """Load the model and the optimiser, if there is a checkpoint."""
        if not self.path.exists():
            return Standing()
        try:
            with safe_open(self.path, "pt") as file:
                record = json.loads(file.metadata()[_KEY])
                self._require_same(record)
                parts: dict[str, dict[str, Any]] = {"model": {}, "optimiser": {}}
                for key in file.keys():  # noqa: SIM118
                    part, name = key.split("/", 1)
                    parts[part][name] = file.get_tensor(key)
                self.model.load_state_dict(parts["model"])
                self.optimiser.load(parts["optimiser"])
            return Standing(record["step"], record["skipped"])
        except Refusal:
            raise
        except (SafetensorError, OSError, LookupError, TypeError, ValueError, RuntimeError):
            raise Refusal(f"{self.path} is damaged, or is of another model. {_REMEDY}") from None

    def _require_same(self, record: dict[str, Any]) -> None:
        if record["version"] > VERSION:
            raise Refusal(f"{self.path} was written by a newer EUReCA. Update EUReCA to resume it.")
        ours, theirs = json.loads(json.dumps(self.settings)), record["settings"]
        if changed := sorted(key for key in ours.keys() | theirs.keys() if ours.get(key) != theirs.get(key)):
            raise Refusal(f"{self.path.parent} holds a run that differs in {', '.join(changed)}. {_REMEDY}")
