"""The tiny model: the tuned path against the plain one, training, and the runner."""

import numpy as np
import pytest
import torch

from eureca import Refusal
from eureca.network import devices, view_cache
from eureca.network.config import Architecture, Frame
from eureca.network.folder import ModelFolder
from eureca.network.frame_fdk import in_frame_fdk
from eureca.network.framing import into_frame
from eureca.network.model import Network
from eureca.network.ops import pieces
from eureca.network.runner import Runner, runner_for
from eureca.network.weights import load_network, save_network
from eureca.projector import choose_backend

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def framed(scan_of, tiny_model):
    """Two pairs of views share a sector, and one view is too faint to be standardised."""
    framed = into_frame(scan_of([-113, -111, -70, -20, 5, 8, 50, 87]), tiny_model)
    framed.views[3] *= 1e-6
    return framed


@pytest.fixture
def inputs(framed, tiny_model):
    views = framed.views / framed.views.max()
    fdk = in_frame_fdk(views, framed.angles, tiny_model.frame, choose_backend("cpu"))
    return *map(torch.from_numpy, (views, framed.angles, fdk)), tiny_model.frame


@pytest.fixture
def runner(tiny_model):
    return Runner(tiny_model, CPU)


@pytest.mark.parametrize("tuned_for", ["cpu", "none"], ids=["cpu routes", "gpu routes"])
def test_the_tuned_path_computes_what_autograd_does(
    runner, framed, inputs, tiny_model, monkeypatch, tuned_for
):
    plain = runner.network(*inputs)
    assert plain.requires_grad and plain.std() > 0.02
    monkeypatch.setattr(pieces, "TUNED_DEVICE", tuned_for)
    monkeypatch.setattr(pieces, "CPU_PIECE", 1 << 14)
    monkeypatch.setattr(pieces, "GPU_PIECE", 1 << 15)
    tuned = runner.predict(framed.views, framed.angles, tiny_model.frame, "fp32")
    np.testing.assert_allclose(tuned.hu.T, 2000 * plain.detach().numpy() - 1000, atol=0.05)


@pytest.mark.parametrize("bf16", [False, True])
def test_every_parameter_gets_a_finite_gradient(tiny_model, inputs, bf16):
    network = load_network(tiny_model).network.train()
    with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
        network(*inputs).abs().mean().backward()
    for name, parameter in network.named_parameters():
        assert parameter.grad.isfinite().all() and parameter.grad.any(), name


def test_the_gradient_is_the_slope(tiny_model, inputs):
    network = load_network(tiny_model).network.double()
    inputs = [x.double() if torch.is_tensor(x) else x for x in inputs]
    torch.manual_seed(0)
    network(*inputs).square().mean().backward()
    directions = [(parameter, 1e-7 * torch.randn_like(parameter)) for parameter in network.parameters()]
    losses = []
    with torch.no_grad():
        for step in (1, -2):
            for parameter, direction in directions:
                parameter += step * direction
            losses.append(network(*inputs).square().mean().item())
    slope = sum((parameter.grad * direction).sum().item() for parameter, direction in directions)
    assert (losses[0] - losses[1]) / 2 == pytest.approx(slope, rel=1e-3)


@pytest.mark.parametrize("gradient", [False, True])
def test_no_tensor_is_left_on_the_cpu_when_the_inputs_are_elsewhere(gradient):
    """The meta device has shapes and no values. It takes the routes that a GPU takes."""
    frame = Frame()
    with torch.device("meta"):
        network = Network(Architecture(sector_layers=2, volume_layers=1, backbone_depths=(1, 1, 1, 1)))
        inputs = torch.empty(3, frame.rows, frame.columns), torch.empty(3), torch.empty(frame.size)
    with torch.set_grad_enabled(gradient):
        volume = network(*inputs, frame)
    assert volume.shape == frame.size and volume.is_meta


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_cuda_agrees_with_the_cpu(runner, framed, tiny_model):
    arguments = framed.views, framed.angles, tiny_model.frame, "fp32"
    on_gpu = Runner(tiny_model, torch.device("cuda")).predict(*arguments)
    np.testing.assert_allclose(on_gpu.hu, runner.predict(*arguments).hu, atol=0.4)


def test_bf16_is_near_float32_and_only_automatic_where_it_gains(runner, framed, tiny_model, monkeypatch):
    arguments = framed.views, framed.angles, tiny_model.frame
    exact, rough = (runner.predict(*arguments, precision).hu for precision in ("fp32", "bf16"))
    assert 0.01 < (rough - exact).std() < 0.1 * exact.std()
    for gains, expected in ((False, exact), (True, rough)):
        monkeypatch.setattr("eureca.network.ops.precision.gains_from_bf16", lambda _, gains=gains: gains)
        np.testing.assert_array_equal(runner.predict(*arguments).hu, expected)


def test_changing_the_views_encodes_only_the_new_ones(runner, framed, tiny_model, monkeypatch):
    encoded = []
    runner.network.encoder.register_forward_hook(lambda _, inputs, maps: encoded.append(len(maps.fine)))

    def predict(views, runner=runner):
        encoded.clear()
        return runner.predict(framed.views[views], framed.angles[views], tiny_model.frame, "fp32").hu

    predict([0, 2, 4])
    assert framed.views[[0, 2, 4]].max() != framed.views[[0, 2, 5, 6, 7]].max()
    reused = predict([0, 2, 5, 6, 7])
    assert sum(encoded) == 3
    np.testing.assert_allclose(reused, predict([0, 2, 5, 6, 7], Runner(tiny_model, CPU)), atol=0.01)
    monkeypatch.setattr(view_cache, "CAPACITY", 2)
    predict([0, 2, 5])
    predict([0, 2, 5])
    assert sum(encoded) == 1


def test_progress_rises_and_cancelling_leaves_the_model_usable(runner, framed, tiny_model):
    arguments, reports = (framed.views, framed.angles, tiny_model.frame, "fp32"), []
    expected = Runner(tiny_model, CPU).predict(*arguments, lambda fraction, step: reports.append(fraction)).hu
    assert len(reports) > 50 and np.diff(reports).min() >= -1e-9 and reports[-1] == pytest.approx(1)

    for limit in (0.005, 0.5, 0.95):

        def cancel(fraction, step, limit=limit):
            if fraction > limit:
                raise InterruptedError

        with pytest.raises(InterruptedError):
            runner.predict(*arguments, cancel)
    np.testing.assert_array_equal(runner.predict(*arguments).hu, expected)


def test_the_model_stays_loaded_until_its_files_change(copy_of_tiny):
    folder = ModelFolder.open(copy_of_tiny())
    first = runner_for(folder, "cpu")
    assert runner_for(ModelFolder.open(folder.path), "cpu") is first
    network = load_network(folder).network
    network.decoder.out.bias.data += 1
    second = runner_for(save_network(network, folder.frame, folder.path), "cpu")
    assert second.fingerprint != first.fingerprint
    assert second.network.decoder.out.bias == first.network.decoder.out.bias + 1


def test_cuda_is_refused_without_a_gpu(tiny_model, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(Refusal, match="finds no GPU"):
        runner_for(tiny_model, "cuda")


def test_a_card_that_torch_lists_but_cannot_run_is_passed_over(monkeypatch, caplog):
    def fail(*sizes, device):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)
    monkeypatch.setattr(devices, "_gpu_runs_kernels", devices._gpu_runs_kernels.__wrapped__)
    assert devices.torch_device("auto") == CPU and "no kernel image" in caplog.text


def test_the_projector_and_torch_share_memory():
    backend = choose_backend("cpu")
    array = backend.zeros((3, 4, 16))
    devices.to_array(devices.to_tensor(array, CPU), backend)[1] = 7
    assert array.sum() == 7 * 64


def test_the_fdk_input_stays_on_the_projectors_device(framed, inputs, stand_in_gpu):
    stand_in_gpu()
    views, _, expected, frame = inputs
    backend = choose_backend("cuda")
    fdk = in_frame_fdk(devices.to_array(views, backend), framed.angles, frame, backend)
    assert isinstance(fdk, backend.xp.ndarray)
    torch.testing.assert_close(devices.to_tensor(fdk, CPU), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("kind", "sizes", "reason"),
    [
        (Frame, {"rows": 100}, "multiples of 32"),
        (Frame, {"size": (256, 256, 100)}, "multiples of 16"),
        (Frame, {"pixel": float("nan")}, "pixel pitch"),
        (Frame, {"source_distance": 100}, "reaches the source"),
        (Architecture, {"scale_widths": (128, 256, 512)}, "multiple of 6"),
        (Architecture, {"sector_heads": 7}, "multiple of 7"),
        (Architecture, {"decoder_widths": (64, 16)}, "multiple of 32"),
        (Architecture, {"volume_layers": 0}, "volume_layers is 0"),
    ],
)
def test_impossible_sizes_are_refused(kind, sizes, reason):
    with pytest.raises(Refusal, match=reason):
        kind(**sizes)
