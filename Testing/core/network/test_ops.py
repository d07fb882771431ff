"""Each tuned operation against its plain definition in float64."""

import pytest
import torch
from torch import nn
from torch.nn import functional

from eureca.network.ops import pieces
from eureca.network.ops.attention import LONG_SEQUENCE, SelfAttention
from eureca.network.ops.convolution import HalvingConv, SlabConv
from eureca.network.ops.enlarge import EnlargingConv
from eureca.network.ops.linear import keeping_weights_packed, linear
from eureca.network.ops.norm import NormGelu, VolumeNorm
from eureca.network.stages.view_encoder import standardise


@pytest.fixture(autouse=True, params=["cpu", "none"], ids=["cpu routes", "gpu routes"])
def inference_in_small_pieces(monkeypatch, request):
    monkeypatch.setattr(pieces, "TUNED_DEVICE", request.param)
    monkeypatch.setattr(pieces, "CPU_PIECE", 256)
    monkeypatch.setattr(pieces, "GPU_PIECE", 1024)
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def plain(function, volume, module, **options):
    """A channels-first torch function of [x, y, z, channel], with the module's weights."""
    x, weights = volume.double().movedim(-1, 0)[None], (module.weight.double(), module.bias.double())
    return function(x, weight=weights[0], bias=weights[1], **options)[0].movedim(0, -1).float()


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("size", [(1, 3, 2), (10, 5, 7), (4, 32, 16), (12, 17, 33)])
def test_slab_convolution_direct_and_by_winograd(size, overwrite):
    conv, volume = SlabConv(6, 6), torch.randn(*size, 6)
    expected, original = plain(functional.conv3d, volume, conv, padding=1), volume.clone()
    torch.testing.assert_close(conv(volume, overwrite), expected, atol=2e-5, rtol=0)
    assert torch.equal(volume, original) != overwrite


@pytest.mark.parametrize("size", [(2, 2, 2), (10, 4, 6), (6, 16, 8)])
def test_halving_convolution(size):
    conv, volume = HalvingConv(3, 5), torch.randn(*size, 3)
    torch.testing.assert_close(conv(volume), plain(functional.conv3d, volume, conv, stride=2, padding=1))


@pytest.mark.parametrize("size", [(1, 1, 1), (3, 4, 2), (5, 2, 7)])
def test_enlarging_convolution(size):
    def enlarge_and_convolve(x, **weights):
        return functional.conv3d(
            functional.interpolate(x, scale_factor=2, mode="trilinear"), padding=1, **weights
        )

    conv, volume = EnlargingConv(6, 5), torch.randn(*size, 6)
    torch.testing.assert_close(conv(volume), plain(enlarge_and_convolve, volume, conv))


@pytest.mark.parametrize("scale", [1.0, 1e-3])  # the second is small enough to show ε
def test_group_norm_with_and_without_gelu(scale):
    volume = scale * (torch.randn(9, 10, 11, 12) + torch.arange(12) / 4)
    norm, norm_gelu = VolumeNorm(3, 12), NormGelu(3, 12)
    norm.weight.normal_(), norm.bias.normal_()
    norm_gelu.load_state_dict(norm.state_dict())
    expected = plain(functional.group_norm, volume, norm, num_groups=3, eps=1e-5)
    torch.testing.assert_close(norm(volume), expected)
    torch.testing.assert_close(norm_gelu(volume), functional.gelu(expected))


def test_group_norm_keeps_its_digits_on_eight_million_voxels(monkeypatch):
    monkeypatch.setattr(pieces, "CPU_PIECE", 1 << 21)
    monkeypatch.setattr(pieces, "GPU_PIECE", 1 << 21)
    volume, norm = torch.randn(256, 256, 128, 2) + 3, VolumeNorm(2, 2)
    assert (norm(volume) - plain(functional.group_norm, volume, norm, num_groups=2)).abs().max() < 1e-5


@pytest.mark.parametrize("length", [5, LONG_SEQUENCE])
def test_attention_is_torchs(length):
    theirs, ours = nn.MultiheadAttention(12, 3, batch_first=True), SelfAttention(12, 3)
    theirs.in_proj_bias.normal_()
    ours.load_state_dict(theirs.state_dict())
    tokens = torch.randn(2, length, 12)
    expected = theirs(tokens, tokens, tokens)[0]
    torch.testing.assert_close(ours(tokens), expected)
    torch.testing.assert_close(ours.first_token(tokens), expected[:, :1])


def test_linear_has_the_exact_gelu_and_forgets_packed_weights():
    x, weight, bias = torch.randn(7, 9, 16), torch.randn(24, 16), torch.randn(24)
    for _ in range(2):
        with keeping_weights_packed():
            torch.testing.assert_close(
                linear(x, weight, bias, gelu=True), functional.gelu(x @ weight.T + bias)
            )
            torch.testing.assert_close(linear(x, weight[:8]), x @ weight[:8].T)
        weight.normal_()


def test_views_are_standardised_by_the_unbiased_deviation_unless_blank():
    views = torch.tensor([[[1.0, 3.0]], [[0.0, 2e-6]]])
    torch.testing.assert_close(standardise(views), torch.tensor([[[-(0.5**0.5), 0.5**0.5]], [[-0.1, 0.1]]]))
