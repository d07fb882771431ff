import numpy as np
import pytest
import torch

from eureca.network.config import Frame
from eureca.projector import Projector, choose_backend
from eureca.training.paper.losses import maga
from eureca.training.paper.objective import losses
from eureca.training.paper.recipe import LossWeights
from eureca.training.paper.rendering import project
from eureca.training.paper.samples import Sample, Sampler

BLANK = np.zeros(1, np.float32)


@pytest.mark.parametrize("bf16", [False, True])
def test_the_losses_and_their_gradient_are_the_authors(shared, bf16):
    golden = np.load(shared / "published-model" / "golden" / "losses.npz")
    volume = torch.tensor(golden["prediction"], requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
        terms = losses(volume, Sample(BLANK, BLANK, BLANK, golden["target"], BLANK, Frame()), LossWeights())
    terms["loss"].backward()
    ours = [terms["l1"], 1 - terms["ssim"], terms["maga"], terms["loss"]]
    theirs = [golden[key] for key in ("l1", "ssim_triplanar", "maga", "total")]
    np.testing.assert_allclose([x.item() for x in ours], theirs, rtol=1e-5)
    gradient = golden["total_gradient"]
    assert np.abs(volume.grad.numpy() - gradient).max() < 1e-3 * np.abs(gradient).max()


def test_a_level_too_small_for_the_kernel_adds_nothing_and_still_counts():
    impulse = torch.zeros(5, 5, 5)
    impulse[2, 2, 2] = 1
    assert maga(impulse, 0 * impulse).item() == pytest.approx(2 * 16 * 16 / 125 / 3)


def test_the_projectors_gradient_is_its_slope(recipe):
    projector = Projector(
        recipe.frame.cone_beam(np.array([10.0, 130])), recipe.frame.grid, choose_backend("cpu")
    )
    torch.manual_seed(0)
    volume, direction = torch.rand(2, *recipe.frame.size)
    weights = torch.randn(2, recipe.frame.rows, recipe.frame.columns)
    (project(volume.requires_grad_(), projector) * weights).sum().backward()
    slope = (project(direction, projector) * weights).sum()
    assert (volume.grad * direction).sum().item() == pytest.approx(slope.item(), rel=1e-3)


def test_the_render_loss_prefers_the_truth_to_its_mirror_images(recipe, torso):
    sample = Sampler(recipe, recipe.frame).review(torso, np.random.default_rng(0))
    truth, only = torch.tensor(sample.target), LossWeights(0, 0, 0, render=1)
    right, *mirrored = (losses(truth.flip(axes), sample, only)["loss"] for axes in ([], [0], [1], [2]))
    assert right < 0.75 * min(mirrored)
