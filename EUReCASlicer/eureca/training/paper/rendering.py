"""The render loss: how the projections of a predicted volume differ from the measured ones."""

from typing import Any

import torch
from torch import Tensor

from eureca.network.devices import to_array, to_tensor
from eureca.projector import Projector
from eureca.training.paper.losses import image_ssim


class _Projection(torch.autograd.Function):
    """The projector is linear, so its adjoint carries the gradient back."""

    @staticmethod
    def forward(context: Any, volume: Tensor, projector: Projector) -> Tensor:
        context.projector = projector
        panels = projector.forward(to_array(volume.detach().contiguous(), projector.backend))
        return to_tensor(panels, volume.device)

    @staticmethod
    def backward(context: Any, panels: Tensor) -> tuple[Tensor, None]:
        projector = context.projector
        volume = projector.adjoint(to_array(panels.contiguous(), projector.backend))
        return to_tensor(volume, panels.device), None


def project(volume: Tensor, projector: Projector) -> Tensor:
    """Line integrals [view, row, column] of a float32 volume [x, y, z], with a gradient."""
    return _Projection.apply(volume, projector).mT.flip(1)


def render_loss(rendered: Tensor, views: Tensor) -> Tensor:
    """L1 plus 1 − SSIM, with each image stretched to 0…1."""
    rendered, views = _stretched(rendered), _stretched(views)
    return (rendered - views).abs().mean() + 1 - image_ssim(rendered, views)


def _stretched(images: Tensor) -> Tensor:
    low, high = images.amin((1, 2), keepdim=True), images.amax((1, 2), keepdim=True)
    return (images - low) / (high - low + 1e-8)
