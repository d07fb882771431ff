"""The weights that a fresh network starts with."""

import torch
from torch import nn

from eureca.network.config import SCALES, Architecture
from eureca.network.model import Network


@torch.no_grad()
def fresh_network(architecture: Architecture, seed: int) -> Network:
    """The FDK branch starts nearly silent behind open gates. The stages set their tokens and scales."""
    torch.manual_seed(seed)
    network = Network(architecture)
    tensors = dict(network.named_parameters())

    def draw(layer: str, deviation: float, bias: float = 0.0) -> None:
        nn.init.normal_(tensors[f"{layer}.weight"], std=deviation)
        tensors[f"{layer}.bias"].fill_(bias)

    for layer in ("aggr.ray_proj.2", "fdk_encoder.film_a", "fdk_encoder.film_b", "fdk_encoder.film_f"):
        draw(layer, 0)
    for scale in SCALES:
        draw(f"fdkfuse_{scale.name}.gate", 0, bias=1)
        draw(f"fdkfuse_{scale.name}.proj", 0.05)
        draw(f"encoder.proj_{scale.name}", 0.02)
    first, *others = network.aggr.transformer.layers
    for other in others:
        other.load_state_dict(first.state_dict())
    return network


@torch.no_grad()
def deafen_to_fdk(network: Network) -> None:
    """Zero the kernel that reads the FDK volume, which equals zeroing that volume.

    While the volume is zero the kernel gets no gradient, so the saved model ignores FDK wherever it runs.
    """
    network.get_parameter("fdk_encoder.stem.0.weight").zero_()
