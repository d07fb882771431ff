"""The ImageNet weights of the view encoder's backbone, from timm's ConvNeXt V2 Nano."""

import re
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from eureca.errors import Refusal
from eureca.network.hub import Consent
from eureca.network.options import BACKBONE
from eureca.network.store import cache_folder
from eureca.network.weights import fault_in

REPOSITORY, FILE = f"timm/{BACKBONE}", "model.safetensors"
_ADDRESS = f"https://huggingface.co/{REPOSITORY}"
_NOTICE = (
    f"This downloads the ImageNet backbone (0.06 GB) from {_ADDRESS}.\nIt descends from Meta's ConvNeXt V2 "
    "and is licensed CC BY-NC 4.0, so a model trained from it is not for commercial use. "
    "`--backbone none` trains without it."
)
_REMEDY = f"Give --backbone a folder with {FILE} from {_ADDRESS}, or train with --backbone none."


def find_backbone(backbone: str, consent: Consent) -> Path:
    """The weight file for "imagenet", which is downloaded once, or for a folder or file."""
    if backbone != "imagenet":
        path = Path(backbone).expanduser()
        return path / FILE if path.is_dir() else path
    folder = cache_folder() / BACKBONE
    if not (folder / FILE).is_file():
        if not consent(_NOTICE):
            raise Refusal(f"The backbone was not downloaded, as its terms were not accepted. {_REMEDY}")
        from huggingface_hub import hf_hub_download

        try:
            hf_hub_download(REPOSITORY, FILE, local_dir=folder)
        except Exception as failure:  # each of the hub's transports has its own kinds
            cause = " ".join(str(failure.__cause__ or failure).split())[:200]
            raise Refusal(f"The backbone could not be downloaded ({cause}). {_REMEDY}") from None
    return folder / FILE


def load_backbone(backbone: nn.Module, path: Path) -> None:
    """The classifier is dropped, and the stem's three colours are summed."""
    try:
        stored = load_file(path)
    except (OSError, SafetensorError) as problem:
        raise Refusal(f"The backbone {path} cannot be read ({problem}). {_REMEDY}") from None
    tensors = {
        re.sub(r"^(stem|stages)\.", r"\1_", key): x
        for key, x in stored.items()
        if not key.startswith("head.")
    }
    stem = tensors.get("stem_0.weight")
    if stem is not None and stem.ndim == 4:
        tensors["stem_0.weight"] = stem.sum(1, keepdim=True)
    if fault := fault_in(tensors, backbone):
        raise Refusal(f"The backbone {path} does not fit this architecture: it {fault}. {_REMEDY}")
    backbone.load_state_dict(tensors)
