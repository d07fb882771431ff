"""Strict reading, and writing, of a network's weights. The files are safetensors, which hold no code."""

import json
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from eureca.errors import Refusal
from eureca.network.catalogue import TrainedViews
from eureca.network.config import Frame
from eureca.network.folder import MANIFEST_FILE, OPTIONS_FILE, REMEDY, WEIGHT_FILES, ModelFolder
from eureca.network.model import Network
from eureca.network.ops.pieces import allocate
from eureca.network.options import format_options
from eureca.progress import Progress, silent


class LoadedWeights(NamedTuple):
    network: Network  # in float32 on the CPU, set for inference
    checksums: dict[str, str]  # by module


def load_network(folder: ModelFolder, progress: Progress = silent) -> LoadedWeights:
    """Refuses any tensor that is missing, unknown, misshapen or not finite."""
    with torch.device("meta"):
        network = Network(folder.architecture)
    checksums = {}
    for done, (name, file) in enumerate(WEIGHT_FILES.items()):
        progress(done / len(WEIGHT_FILES), "Loading the model")
        path, module = folder.path / file, network.get_submodule(name)
        try:
            checksums[name] = folder.checksum(name)
            stored = load_file(path)
        except (OSError, SafetensorError) as problem:
            raise Refusal(f"{path} cannot be read ({problem}). {REMEDY}") from None
        if fault := fault_in(stored, module):
            raise Refusal(f"{path} {fault}. {REMEDY}")
        # Copies, because a tensor that maps its file would lock it, or fail when it is replaced.
        like = torch.empty(0, dtype=torch.float32)
        module.load_state_dict(
            {key: allocate(x.shape, like).copy_(x) for key, x in stored.items()}, assign=True
        )
    return LoadedWeights(network.eval(), checksums)


def fault_in(stored: dict[str, Tensor], module: nn.Module) -> str | None:
    """What keeps these tensors from being the module's, as the end of a sentence."""
    expected = module.state_dict()
    for key, tensor in expected.items():
        if key not in stored:
            return f"lacks the tensor {key}"
        if stored[key].shape != tensor.shape:
            return f"has the tensor {key} with shape {list(stored[key].shape)}, not {list(tensor.shape)}"
        if not (stored[key].is_floating_point() and stored[key].float().sum().isfinite()):
            return f"has the tensor {key} with values that are not finite real numbers"
    if unknown := sorted(stored.keys() - expected.keys()):
        return f"has the tensor {unknown[0]}, for which the network has no place"
    return None


def save_network(
    network: Network,
    frame: Frame,
    path: Path,
    trained: TrainedViews | None = None,
    machines: tuple[str, ...] = (),
) -> ModelFolder:
    """Write a model folder in the published layout."""
    path.mkdir(parents=True, exist_ok=True)
    for name, file in WEIGHT_FILES.items():
        tensors = network.get_submodule(name).state_dict()
        # Not save_file, whose files only their owner can read.
        (path / file).write_bytes(save({key: tensor.contiguous() for key, tensor in tensors.items()}))
    (path / OPTIONS_FILE).write_text(format_options(network.architecture, frame, trained, machines), "utf-8")
    folder = ModelFolder.open(path)
    manifest = {"sha256": {file: folder.checksum(name) for name, file in WEIGHT_FILES.items()}}
    (path / MANIFEST_FILE).write_text(json.dumps(manifest, indent=1) + "\n", "utf-8")
    return folder
