"""`eureca train`, from a folder of CTs to a model that reconstructs."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import eureca
from eureca.cli import main
from eureca.network.folder import ModelFolder
from eureca.network.weights import load_network
from eureca.simulation.anatomy import random_body
from eureca.training.paper import train
from eureca.training.paper.initialisation import fresh_network
from eureca.training.paper.samples import Sampler
from eureca.training.tables import read_config

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(eureca.__file__).parents[1]), "OMP_NUM_THREADS": "1"}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cts")
    for seed in range(4):
        random_body(np.random.default_rng(seed), 10, "torso").save(folder / f"{seed}.nii")
    return folder


def words(config, data, output, *more):
    return ["train", str(config), "--data", str(data), "-o", str(output), *map(str, more)]


@pytest.fixture(scope="module")
def model(config, data, tmp_path_factory):
    output = tmp_path_factory.mktemp("runs") / "model"
    assert main(words(config, data, output)) == 0
    return output


def weights(source):
    network = load_network(ModelFolder.open(source)).network if isinstance(source, Path) else source
    return torch.cat([p.detach().flatten() for p in network.parameters()])


def variant(config, folder, text):
    (folder / "variant.toml").write_text(f"extends = '{config}'\n{text}")
    return folder / "variant.toml"


def test_the_model_reconstructs_and_its_run_is_in_tensorboard(model, torso):
    scan = eureca.simulate(torso, ModelFolder.open(model).frame.cone_beam(np.linspace(0, 200, 5)))
    for folder in (model, model / "best"):
        result = eureca.reconstruct(scan, "network", model=folder, size=(32, 32, 16), voxel=14)
        assert not [text for text in result.warnings if "model" in text or "manifest" in text]
    assert str(ModelFolder.open(model).trained) == "3–6 views over 172–211°"
    tags = EventAccumulator(str(model / "tensorboard")).Reload().Tags()
    assert {"train/maga", "train/learning_rate", "train/data_wait_seconds", "review/psnr_db"} < {
        *tags["scalars"]
    }
    assert tags["images"] == ["review/fdk_prediction_target_1"]


def test_an_interrupted_run_resumes_to_the_same_model(config, data, model, tmp_path):
    def interrupt(fraction, step):
        if step.startswith("Step 3"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(read_config(config), data, tmp_path, progress=interrupt)
    assert not (tmp_path / "train_opt.ini").exists()
    assert main(words(config, data, tmp_path)) == 0
    assert (tmp_path / "manifest.json").read_text() == (model / "manifest.json").read_text()


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_model(config, data, tmp_path):
    def command(name):
        return [sys.executable, "-m", "eureca", *words(config, data, tmp_path / name, "--steps", 16)]

    with subprocess.Popen(command("killed"), env=ENVIRONMENT) as process:
        while process.poll() is None and not (tmp_path / "killed" / "checkpoint.safetensors").exists():
            time.sleep(0.02)
        process.kill()
    assert not (tmp_path / "killed" / "manifest.json").exists()
    for name in ("killed", "whole"):
        subprocess.run(command(name), env=ENVIRONMENT, check=True)
    assert torch.equal(weights(tmp_path / "killed"), weights(tmp_path / "whole"))


def test_two_processes_train_the_model_that_one_does(config, recipe, data, model, tmp_path):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2"]
    command = [*launcher, "-m", "eureca", *words(config, data, tmp_path)]
    done = subprocess.run(
        command, env=ENVIRONMENT | {"CUDA_VISIBLE_DEVICES": ""}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Wrote") == 1
    assert (tmp_path / "cts.csv").read_text() == (model / "cts.csv").read_text()
    moved = weights(model) - weights(fresh_network(recipe.architecture, recipe.seed))
    assert (weights(tmp_path) - weights(model)).norm() < 0.05 * moved.norm()


def test_fine_tuning_starts_from_a_model_and_keeps_its_sizes(data, model, tmp_path):
    text = (
        "views = [{ trajectory = 'two', start = 30 }]\ndata = { min_length = 0, max_spacing = 20 }\n"
        "augmentation = { machines = ['xvi-small'], photons = [1e4, 1e5], scatter = 1, inserts = 1 }"
    )
    assert (
        main(words(variant("main", tmp_path, text), data, tmp_path / "tuned", "--from", model, "--steps", 1))
        == 0
    )
    assert (weights(tmp_path / "tuned") - weights(model)).abs().max() == pytest.approx(2e-4, rel=0.05)
    tuned = ModelFolder.open(tmp_path / "tuned")
    assert tuned.frame == ModelFolder.open(model).frame
    assert (tuned.trained.fixed, tuned.machines) == ((300, 30), (eureca.geometry.MACHINES["xvi-small"],))


def test_a_run_goes_on_from_its_first_config_through_an_early_frame(
    config, data, model, tmp_path, monkeypatch
):
    sizes, draw = [], Sampler.training
    monkeypatch.setattr(Sampler, "training", lambda *given: sizes.append(given[0].frame.size) or draw(*given))
    early = (
        "{ share = 0.25, frame = { rows = 32, columns = 32, pixel = 16, size = [16, 16, 16], voxel = 20 } }"
    )
    text = f"first = '{config}'\nearly = [{early}]\nschedule = {{ learning_rate = 1e-6 }}"
    assert main(words(variant(config, tmp_path, text), data, tmp_path / "both")) == 0
    assert sizes == [(32, 32, 16)] * 8 + [(16, 16, 16)] * 2 + [(32, 32, 16)] * 6
    assert torch.equal(weights(tmp_path / "both" / "first"), weights(model))
    assert 0 < (weights(tmp_path / "both") - weights(model)).abs().max() < 1e-5


def test_a_model_trained_without_fdk_ignores_it_wherever_it_runs(config, recipe, data, tmp_path):
    assert (
        main(words(variant(config, tmp_path, "zero_fdk = true"), data, tmp_path / "deaf", "--steps", 2)) == 0
    )
    network, frame = load_network(ModelFolder.open(tmp_path / "deaf")).network, recipe.frame
    views, angles, fdk = torch.rand(2, 32, 64), torch.tensor([0.0, 90]), torch.rand(frame.size)
    assert torch.equal(network(views, angles, fdk, frame), network(views, angles, 0 * fdk, frame))


def test_nothing_but_its_own_run_is_written_over(config, data, model, tmp_path, capsys):
    before = (model / "manifest.json").read_text()
    (tmp_path / "thesis.txt").touch()
    for output, more, message in [
        (tmp_path, [], "not a training run"),
        (tmp_path / "thesis.txt", [], "not a training run"),
        (model / "best", [], "not a training run"),
        (data, [], "overwrite an input"),
        (model, ["--from", model], "overwrite an input"),
        (model, ["--steps", 9], "differs in steps"),
        (tmp_path / "new", ["--steps", 0], "--steps is 0"),
        (tmp_path / "new", ["--from", "bundled"], "with the config bundled"),
        (tmp_path / "new", ["--backbone", tmp_path], "cannot be read"),
    ]:
        assert main(words(config, data, output, *more)) == 2
        assert message in capsys.readouterr().err
    assert (model / "manifest.json").read_text() == before
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]
