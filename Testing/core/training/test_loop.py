"""The loop on a model small enough to train a second time by hand."""

import logging
from dataclasses import replace

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

from eureca.errors import Refusal
from eureca.training.loop import CHECKPOINT_FILE, fit
from eureca.training.schedule import Schedule

SCHEDULE = Schedule(12, batch=2, learning_rate=0.02, precision="fp32", checkpoint_every=5, log_every=1)


def model():
    torch.manual_seed(0)
    layers = nn.Sequential(nn.Conv3d(2, 4, 3), nn.Dropout(0.2), nn.GELU(), nn.Conv3d(4, 1, 1))
    return layers.to(memory_format=torch.channels_last_3d)


def loss(network, index):
    x = torch.randn(1, 2, 5, 5, 5, generator=torch.Generator().manual_seed(index))
    return {"loss": 10 * (network(x).float() - 1).square().mean(), "index": index}


def weights(network):
    return torch.cat([p.detach().flatten() for p in network.parameters()])


def trained(folder, schedule=SCHEDULE, loss=loss, **options):
    fit(network := model(), loss, schedule, folder, **options)
    return weights(network)


def test_it_equals_a_plain_loop_with_torchs_own_schedule_and_clipping(tmp_path):
    network = model()
    groups = [{"params": network[0].parameters(), "lr": 0.002}, {"params": network[3].parameters()}]
    optimiser = torch.optim.AdamW(groups, 0.02, betas=(0.9, 0.95))
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 12)
    for step in range(12):
        optimiser.zero_grad()
        for index in (2 * step, 2 * step + 1):
            torch.manual_seed(index)
            (loss(network, index)["loss"] / 2).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        cosine.step()
    torch.testing.assert_close(trained(tmp_path, rate_factors={"0.": 0.1}), weights(network))


def test_the_papers_rate_rises_in_five_stairs_and_changes_once_per_epoch():
    schedule = Schedule(5000, stairs=50, warmup=0.1)
    by_epoch = np.array([schedule.rate(step) for step in range(5000)]).reshape(50, 100)
    assert not np.ptp(by_epoch, axis=1).any()
    np.testing.assert_allclose(by_epoch[:6, 0], [4e-5, 8e-5, 12e-5, 16e-5, 2e-4, 2e-4])
    np.testing.assert_allclose(by_epoch[[20, 35], 0], [1.5e-4, 0.5e-4])


@pytest.mark.parametrize("optimiser", ["adamw", "muon"])
def test_an_interrupted_run_resumes_to_the_same_weights_and_curves(tmp_path, optimiser):
    def interrupt(fraction, step):
        if fraction > 0.6:
            raise KeyboardInterrupt

    schedule = replace(SCHEDULE, optimiser=optimiser)
    whole = trained(tmp_path / "whole", schedule)
    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path / "cut", schedule, progress=interrupt)
    asked = []
    resumed = trained(tmp_path / "cut", schedule, lambda *given: asked.append(given[1]) or loss(*given))
    assert asked == list(range(10, 24))
    assert torch.equal(resumed, whole)
    assert torch.equal(trained(tmp_path / "cut", schedule, None), whole)
    assert (whole != weights(model())).all()
    curve = EventAccumulator(str(tmp_path / "cut" / "tensorboard")).Reload().Scalars("train/index")
    assert [(point.step, point.value) for point in curve] == [(n + 1, 2 * n + 0.5) for n in range(12)]


def test_a_loss_or_gradient_that_is_not_finite_is_skipped_and_reported(tmp_path, caplog):
    def unlucky(network, index):
        value = loss(network, index)["loss"]
        return {"loss": {3: value * torch.nan, 8: (value - value.detach()).sqrt()}.get(index, value)}

    with caplog.at_level(logging.WARNING, "eureca"):
        standing = fit(network := model(), unlucky, SCHEDULE, tmp_path)
    assert standing.skipped == 3
    assert [text[:21] for text in caplog.messages] == ["Step 2 skipped 1 of 2", "Step 5 skipped 2 of 2"]
    assert weights(network).isfinite().all()


@pytest.mark.parametrize("steps", [3, 1000])
def test_a_run_without_a_finite_loss_is_refused(tmp_path, steps):
    with pytest.raises(Refusal, match="no loss was finite"):
        trained(tmp_path, replace(SCHEDULE, steps=steps), lambda *_: {"loss": torch.tensor(torch.inf)})


def test_another_run_or_a_damaged_one_is_not_resumed(tmp_path):
    trained(tmp_path, settings={"seed": 1})
    with pytest.raises(Refusal, match="differs in seed, steps"):
        trained(tmp_path, replace(SCHEDULE, steps=13), settings={"seed": 2})
    (tmp_path / CHECKPOINT_FILE).write_bytes((tmp_path / CHECKPOINT_FILE).read_bytes()[:-9])
    with pytest.raises(Refusal, match="damaged"):
        trained(tmp_path, settings={"seed": 1})
