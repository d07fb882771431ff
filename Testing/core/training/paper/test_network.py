"""The network as training starts and runs it."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from eureca.errors import Refusal
from eureca.network.config import Architecture, Frame
from eureca.network.ops.convolution import VolumeConv
from eureca.training.paper.backbone import find_backbone, load_backbone
from eureca.training.paper.convolutions import guard_convolutions
from eureca.training.paper.initialisation import fresh_network
from eureca.training.paper.memory import recompute
from eureca.training.paper.objective import losses, predict
from eureca.training.paper.recipe import LossWeights, Recipe
from eureca.training.paper.samples import Sampler
from eureca.training.paper.shortcuts import take_shortcuts
from eureca.training.paper.views import Views


def gradients(network, sample):
    """Also the bytes that the pass kept for its gradient."""
    kept = {}

    def keep(x):
        kept[x.untyped_storage().data_ptr()] = x.untyped_storage().nbytes()
        return x

    network.zero_grad()
    with torch.autograd.graph.saved_tensors_hooks(keep, lambda x: x):
        volume = predict(network, sample)
    losses(volume, sample, LossWeights(render=1))["loss"].backward()
    return {name: p.grad for name, p in network.named_parameters()}, sum(kept.values())


def test_chunks_give_the_same_gradient_from_less_memory(recipe, torso):
    sample = Sampler(recipe, recipe.frame).review(torso, np.random.default_rng(0))
    network = fresh_network(recipe.architecture, 0).eval()
    whole, all_bytes = gradients(network, sample)
    recompute(network, view_chunk=2, node_chunk=24)
    chunked, fewer_bytes = gradients(network, sample)
    largest = max(x.abs().max() for x in whole.values())
    torch.testing.assert_close(chunked, whole, rtol=1e-3, atol=1e-5 * largest)
    assert fewer_bytes < all_bytes / 2


@pytest.mark.parametrize("size", [(32, 32, 16), (48, 16, 16)])
def test_the_shortcuts_give_the_same_gradient(recipe, torso, size):
    sample = Sampler(recipe, replace(recipe.frame, size=size)).review(torso, np.random.default_rng(0))
    network = fresh_network(recipe.architecture, 0).eval()
    for parameter in network.parameters():  # a fresh norm treats all channels alike
        parameter.data += 0.1 * torch.randn_like(parameter)
    usual, _ = gradients(network, sample)
    take_shortcuts(network)
    short, _ = gradients(network, sample)
    largest = max(x.abs().max() for x in usual.values())
    torch.testing.assert_close(short, usual, rtol=1e-3, atol=1e-4 * largest)


@pytest.mark.parametrize(("kernel", "groups"), [(5, 32), (3, 1)])
def test_the_bf16_gradient_of_a_kernel_is_right_on_a_grid_smaller_than_it(kernel, groups):
    torch.manual_seed(0)
    convolution, found = VolumeConv(32, 32, kernel, padding=kernel // 2, groups=groups), []
    guard_convolutions(convolution)
    volume = torch.randn(2, 2, 1, 32)
    for bf16 in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            found += torch.autograd.grad(convolution(volume).float().square().sum(), convolution.weight)
    torch.testing.assert_close(*found)


def test_the_paper_sized_model_starts_as_the_papers_and_takes_a_step(torso):
    network = fresh_network(Architecture(), 0)
    start = dict(network.named_parameters())
    zero = r"aggr\.(cls_token|empty_embed|ray_proj\.2)|.*film_|.*gate\.weight|.*(\.proj|r\.proj_\w+)\.bias"
    assert sum(not x.any() for name, x in start.items() if re.match(zero, name)) == 2 + 2 + 6 + 3 + 6
    assert start["fdkfuse_mid.gate.bias"] == 1 and (start["fdk_encoder.stage2.0.gamma"] == 1e-6).all()
    assert start["fdkfuse_mid.proj.weight"].std().item() == pytest.approx(0.05, rel=0.02)
    assert start["encoder.proj_mid.weight"].std().item() == pytest.approx(0.02, rel=0.02)
    assert torch.equal(*(start[f"aggr.transformer.layers.{n}.linear1.weight"] for n in (0, 7)))

    sampler = Sampler(Recipe(views=(Views(count=(8, 8), span=211),)), Frame(64, 64, 8, (32, 32, 16), 10))
    recompute(network, 4, 128)
    found, _ = gradients(network, sampler.review(torso, np.random.default_rng(0)))
    assert all(x.isfinite().all() for x in found.values())
    # A layer that starts at 0 shields the one before it, and a softmax over one view has no slope.
    idle = {name for name, x in found.items() if not x.any()}
    assert {name for name in idle if "score_view" not in name} == {
        "aggr.ray_proj.0.weight",
        "aggr.ray_proj.0.bias",
    }


def test_a_backbone_in_timms_layout_sees_grey_as_it_saw_colour(recipe, tmp_path):
    backbone = fresh_network(recipe.architecture, 0).encoder.backbone
    theirs = {
        re.sub(r"^(stem|stages)_", r"\1.", key): torch.randn_like(x)
        for key, x in backbone.state_dict().items()
    }
    theirs |= {"stem.0.weight": torch.randn(4, 3, 4, 4), "head.fc.weight": torch.randn(1000, 8)}
    save_file(theirs, tmp_path / "model.safetensors")
    load_backbone(backbone, find_backbone(str(tmp_path), consent=None))
    grey = torch.randn(1, 1, 8, 8)
    colour = torch.conv2d(grey.expand(-1, 3, -1, -1), theirs["stem.0.weight"], theirs["stem.0.bias"], 4)
    torch.testing.assert_close(backbone.stem_0(grey.movedim(1, -1)).movedim(-1, 1), colour)
    assert torch.equal(backbone.stages_3.blocks[0].mlp.grn.weight, theirs["stages.3.blocks.0.mlp.grn.weight"])
    del theirs["stem.1.bias"]
    save_file(theirs, tmp_path / "model.safetensors")
    with pytest.raises(Refusal, match=r"lacks the tensor stem_1\.bias"):
        load_backbone(backbone, tmp_path / "model.safetensors")


def test_the_backbone_is_downloaded_once_and_only_with_consent(tmp_path, monkeypatch):
    asked = []

    def download(repository, file, local_dir):
        asked.append(repository)
        if len(asked) == 1:
            raise ConnectionError("no route")
        local_dir.mkdir(parents=True)
        (local_dir / file).touch()

    monkeypatch.setenv("EURECA_MODELS", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    with pytest.raises(Refusal, match="not accepted"):
        find_backbone("imagenet", lambda notice: False)
    assert not asked
    with pytest.raises(Refusal, match=r"no route.*--backbone none"):
        find_backbone("imagenet", lambda notice: "CC BY-NC" in notice)
    assert find_backbone("imagenet", lambda notice: True) == find_backbone("imagenet", consent=None)
    assert asked == ["timm/convnextv2_nano.fcmae_ft_in22k_in1k"] * 2
