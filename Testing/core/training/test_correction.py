import numpy as np
import pytest
import torch

import eureca
from eureca.network.correction.unet import UNet
from eureca.simulation.anatomy import random_body
from eureca.training.correction import train

SCHEDULE = {"steps": 40, "optimiser": "muon", "learning_rate": 0.005, "checkpoint_every": 40}
TIER = {"scans": 10, "held_out_scans": 2, "patch": [24, 24, 16], "trajectories": {"two": 1}}
TABLE = {
    "voxel": 8.0,
    "widths": [16, 16],
    "procedural": 0.0,
    "tiers": [TIER | {"passes": [{"schedule": SCHEDULE | {"steps": steps}}]} for steps in (60, 200)],
    "errors": {"widths": [8], "schedule": SCHEDULE},
}


@pytest.fixture(scope="module")
def cts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cts")
    for seed in range(4):
        random_body(np.random.default_rng(seed), 5.0, "pelvis").save(folder / f"{seed}.nrrd")
    return folder


@pytest.fixture(scope="module")
def model(cts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run") / "model"
    train(TABLE, cts, folder)
    return folder


def test_what_it_writes_beats_the_solver_on_a_new_patient(model):
    ct = random_body(np.random.default_rng(9), 5.0, "pelvis")
    scan = eureca.simulate(ct, trajectory="two")
    result, plain = (
        eureca.reconstruct(scan, model=model, voxel=8),
        eureca.reconstruct(scan, "iterative", voxel=8),
    )
    assert eureca.compare(result, ct).psnr_db > eureca.compare(plain, ct).psnr_db + 1
    body = result.measured() & (ct.on(result.grid) > -500)
    assert 0.75 < np.mean((np.abs(result.hu - ct.on(result.grid)) <= result.error_hu)[body]) < 0.99


@pytest.mark.slow
def test_a_run_that_is_killed_resumes_to_the_same_weights(model, cts, tmp_path):
    def kill(fraction, step):
        if step.startswith("Step 50"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(TABLE, cts, tmp_path / "model", progress=kill)
    train(TABLE, cts, tmp_path / "model")
    for name in ("weights.safetensors", "model.json"):
        assert (tmp_path / "model" / name).read_bytes() == (model / name).read_bytes()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "differs in"),
        ({"tiers": []}, "tiers"),
        ({"start_from": "bundled"}, "other widths"),
        ({"held_out": ["*"]}, "left to train on"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(model, cts, change, message):
    with pytest.raises(eureca.Refusal, match=message):
        train(TABLE | change, cts, model)


def test_a_folder_of_other_files_is_not_written_to(cts, tmp_path):
    (tmp_path / "model.json").write_text("{}")
    with pytest.raises(eureca.Refusal, match="not a training run"):
        train(TABLE, cts, tmp_path)


@pytest.mark.parametrize("patch", [(8, 8, 8), (16, 16, 8), (16, 16, 16)])
def test_the_smallest_patches_have_the_same_gradient_in_bf16(patch):
    torch.manual_seed(0)
    net = UNet(1, 1, 1, (48, 64, 80))
    torch.nn.init.normal_(net.head.weight, std=0.1)
    inputs = torch.randn(1, *patch, 1), torch.randn(1, *(side // 2 for side in patch), 1)
    exact = torch.autograd.grad(net(*inputs).square().mean(), list(net.parameters()))
    with torch.autocast("cpu", torch.bfloat16):
        loss = net(*inputs).square().mean()
    for rounded, expected in zip(torch.autograd.grad(loss, list(net.parameters())), exact, strict=True):
        assert (rounded - expected).norm() < 0.3 * expected.norm()
