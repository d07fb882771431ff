"""From a sample to its losses."""

import torch
from torch import Tensor

from eureca.network.devices import to_tensor
from eureca.network.model import Network
from eureca.network.ops.precision import full_precision
from eureca.projector import Projector, choose_backend
from eureca.training.paper.losses import maga, triplanar_ssim
from eureca.training.paper.recipe import LossWeights
from eureca.training.paper.rendering import project, render_loss
from eureca.training.paper.samples import Sample


def predict(network: Network, sample: Sample) -> Tensor:
    device = next(network.parameters()).device
    views, angles, fdk = (to_tensor(array, device) for array in (sample.views, sample.angles, sample.fdk))
    return network(views, angles, fdk, sample.frame).float()


def losses(volume: Tensor, sample: Sample, weights: LossWeights) -> dict[str, Tensor]:
    """The terms that have a weight, and their weighted sum as "loss". The volume is not clipped."""
    views, target, lit = (to_tensor(x, volume.device) for x in (sample.views, sample.target, sample.lit))

    def rendered() -> Tensor:
        beam = sample.frame.cone_beam(sample.angles)
        return project(volume, Projector(beam, sample.frame.grid, choose_backend())) * lit

    formulas = {
        "l1": lambda: (volume - target).abs().mean(),
        "l2": lambda: (volume - target).square().mean(),
        "ssim": lambda: 1 - triplanar_ssim(volume, target),
        "maga": lambda: maga(volume, target),
        "render": lambda: render_loss(rendered(), views),
    }
    with full_precision(volume.device):
        terms = {name: formulas[name]() for name, weight in vars(weights).items() if weight}
    return {"loss": torch.stack([getattr(weights, name) * x for name, x in terms.items()]).sum(), **terms}
