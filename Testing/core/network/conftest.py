"""A tiny model with random weights, a scan that fits it, and the stand-in for the published weights."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

import eureca
from eureca.network import runner
from eureca.network.config import Architecture, Frame
from eureca.network.folder import ModelFolder
from eureca.network.model import Network
from eureca.network.weights import save_network

TINY = Architecture(
    backbone_widths=(8, 8, 16, 16),
    backbone_depths=(1, 1, 1, 1),
    scale_widths=(8, 12, 24),
    sector_layers=2,
    sector_heads=2,
    sector_hidden=32,
    fdk_stem_width=8,
    fdk_blocks=1,
    volume_layers=2,
    volume_heads=2,
    volume_hidden=32,
    decoder_widths=(8, 4),
    norm_groups=2,
)
FRAME = Frame(rows=64, columns=128, pixel=4.0, size=(48, 64, 32), voxel=7.0)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty model cache, so that no test sees or touches the user's."""
    monkeypatch.setenv("EURECA_MODELS", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """No parameter is left at 0, where it would hide its branch."""
    torch.manual_seed(0)
    network = Network(TINY)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    return save_network(network, FRAME, tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture
def copy_of_tiny(tiny_model, tmp_path):
    """Makes a copy to alter, or to stand for a published model."""
    return lambda path="copy": shutil.copytree(tiny_model.path, tmp_path / path)


@pytest.fixture(scope="session")
def torso():
    return eureca.torso_phantom(4.0)


@pytest.fixture(scope="session")
def scan_of(torso):
    """Simulates the torso. By default: ten views over 200° on a panel with the rays of the tiny model's."""

    def simulate(angles=None, position="HFS", blades=None, ct=torso, **panel):
        angles = np.linspace(-113, 87, 10) if angles is None else angles
        panel = {"sad": 1000, "sdd": 1500, "columns": 128, "rows": 64, "pixel": (6, 6)} | panel
        return eureca.simulate(ct, eureca.ConeBeam(angles, **panel), position=position, blades=blades)

    return simulate


@pytest.fixture(scope="session")
def stand_in(shared, tmp_path_factory):
    """The published architecture with the synthetic weights of the reference numbers (0.84 GB)."""
    folder = tmp_path_factory.mktemp("stand_in")
    script = shared / "published-model" / "synthetic_weights.py"
    subprocess.run([sys.executable, "-B", script, folder], check=True, capture_output=True)
    yield ModelFolder.open(folder / "eureca_main")
    runner.release()
    shutil.rmtree(folder)
