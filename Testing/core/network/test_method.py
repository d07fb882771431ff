"""The method `network`, through `eureca.reconstruct`."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import eureca
from eureca import Refusal
from eureca.geometry import POSITIONS
from eureca.network.catalogue import suitable_model
from eureca.network.framing import frame_angles

ANGLES = np.linspace(-113, 87, 10)


@pytest.fixture(scope="module")
def reconstruct(tiny_model):
    defaults = {"model": tiny_model.path, "grid": tiny_model.frame.grid, "precision": "fp32", "device": "cpu"}
    return lambda scan, **options: eureca.reconstruct(scan, "network", **(defaults | options))


@pytest.fixture(scope="module")
def supine(reconstruct, scan_of):
    return reconstruct(scan_of(ANGLES))


def test_the_result_depends_on_the_patient_and_records_its_making(reconstruct, scan_of, supine, torso):
    mirrored = reconstruct(scan_of(ANGLES, ct=replace(torso, hu=torso.hu[:, :, ::-1])))
    assert np.abs(mirrored.hu - supine.hu).max() > 10
    assert not supine.warnings
    assert supine.provenance["model"] == "tiny" and supine.provenance["fdk_weighting"] == "parker"
    assert "/" not in json.dumps(supine.provenance)


@pytest.mark.parametrize("position", POSITIONS)
def test_the_same_rays_give_the_same_volume_in_every_position(reconstruct, scan_of, supine, position):
    front = {"S": 0, "P": 180, "DL": 90, "DR": 270}[position[2:]]
    angles = front + ANGLES if position.startswith("HF") else -(front + ANGLES)
    np.testing.assert_allclose(reconstruct(scan_of(angles, position)).hu, supine.hu, atol=0.1)


def test_order_scale_and_dark_views_do_not_matter(reconstruct, scan_of, supine):
    scan = scan_of([*ANGLES % 360, 150])
    lit = np.broadcast_to((np.arange(11) < 10)[:, None, None], scan.projections.shape)
    scan = replace(scan, projections=3 * scan.projections, mask=lit)[np.random.default_rng(0).permutation(11)]
    np.testing.assert_allclose(reconstruct(scan).hu, supine.hu, atol=0.1)


def test_another_grid_is_interpolated_with_air_beyond_the_models(reconstruct, scan_of, supine, tiny_model):
    result = reconstruct(scan_of(ANGLES), grid=tiny_model.frame.grid.window((4.5, 0, -3), (20, 64, 10)))
    between = (supine.hu[:7, :, 4:24] + supine.hu[:7, :, 5:25]) / 2
    np.testing.assert_allclose(result.hu[3:], between, atol=0.01)
    assert (result.hu[:3] == -1000).all() and "336×448×224 mm" in result.warnings[0]


@pytest.mark.parametrize(
    ("selection", "name"),
    [
        *(({"trajectory": "half-scan", "views": 8, "seed": seed}, "eureca_main") for seed in range(5)),
        ({"trajectory": "half-scan", "views": 100}, "eureca_main"),
        ({"trajectory": "arc120", "views": 30, "start": 300}, "eureca_arc120"),
        ({"trajectory": "arc90", "views": 15}, "eureca_arc90"),
        ({"trajectory": "four"}, "eureca_4view"),
        ({"angles": [90, 135, 180, 225]}, "eureca_4view"),
        ({"trajectory": "two", "start": 310}, "eureca_2ortho"),
        ({"trajectory": "half-scan", "views": 7}, None),
        ({"trajectory": "half-scan", "views": 101}, None),
        ({"trajectory": "uniform", "views": 20}, None),
        ({"trajectory": "arc", "views": 20, "span": 150}, None),
        ({"trajectory": "four", "start": 0}, None),
        ({"angles": [0, 60]}, None),
    ],
)
def test_the_published_model_that_suits_the_views(selection, name):
    geometry = eureca.ConeBeam(np.arange(0.1, 360, 0.5), sad=1000, sdd=1500, columns=2, rows=2, pixel=(1, 1))
    scan = eureca.Scan(np.ones(geometry.shape), geometry, eureca.PatientFrame("HFS"))
    angles = frame_angles(scan.select(**selection).geometry)
    if name:
        assert suitable_model(angles).name == name
    else:
        with pytest.raises(Refusal, match=r"No published model.*--trajectory half-scan"):
            suitable_model(angles)


def test_an_unnamed_model_is_chosen_but_never_downloaded(reconstruct, scan_of, copy_of_tiny):
    with pytest.raises(Refusal, match="half-fan"):
        reconstruct(scan_of(columns=66, shift_u=-160), model=None)
    scan = scan_of([20, 110])
    with pytest.raises(Refusal, match="eureca models download eureca_2ortho"):
        reconstruct(scan, model=None)
    copy_of_tiny("cache/eureca_2ortho")
    result = reconstruct(scan, model=None)
    assert result.provenance["model"] == "eureca_2ortho"
    assert not any("trained for" in warning for warning in result.warnings)


def test_a_named_model_runs_on_other_views_with_a_warning(reconstruct, scan_of, copy_of_tiny):
    copy_of_tiny("cache/eureca_arc90")
    (warning,) = reconstruct(scan_of(ANGLES), model="eureca_arc90").warnings
    assert "15–45 views over 80–90°" in warning and "10 views over 200° from 247°" in warning


def test_without_torch_models_are_listed_and_the_method_names_the_remedy(tiny_model, scan_of, tmp_path):
    scan_of().save(tmp_path / "scan")
    program = f"""
import sys
sys.path.insert(0, {str(Path(eureca.__file__).parents[1])!r})
sys.modules["torch"] = None
import eureca.cli
assert eureca.cli.main(["models"]) == 0
eureca.reconstruct(eureca.load({str(tmp_path / "scan")!r}), model={str(tiny_model.path)!r})
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "eureca_main" in result.stdout
    assert "Refusal: A learned model needs PyTorch" in result.stderr and "pip install torch" in result.stderr
