import json
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from scipy import ndimage

import eureca
from eureca.methods.iterative.pyramid import Pyramid
from eureca.methods.refined.bridge import ask
from eureca.methods.refined.fusion import fused
from eureca.methods.refined.state import State
from eureca.network.correction.folder import BUNDLED
from eureca.network.correction.stages import Corrector
from eureca.progress import silent
from eureca.projector import choose_backend
from support.analytic import BODY, WATER, Ellipsoid, bead_errors, ct_of, region_mean, scan_of, small_beam

GRID = eureca.Grid.centred((48, 48, 32), 4.0)


def body_scan(views, shapes=BODY):
    return scan_of(shapes, small_beam(np.linspace(-126, 85, views), columns=144, rows=108, pixel=(2.1, 2.1)))


def psnr(hu, truth):
    return -10 * np.log10(np.mean((np.clip(hu, -1000, 1000) - np.clip(truth, -1000, 1000)) ** 2) / 2000**2)


@pytest.fixture(scope="module")
def sparse():
    scan = body_scan(12)
    return scan, eureca.reconstruct(scan, voxel=2), eureca.reconstruct(scan, "iterative", voxel=2)


def test_the_default_is_no_worse_than_the_solver_on_exact_rays_of_a_phantom(sparse):
    _, result, plain = sparse
    truth = ct_of(BODY, result.grid).hu
    assert (result.provenance["method"], result.provenance["model"]) == ("refined", "bundled")
    assert result.provenance["prior"]["used"]
    assert result.provenance["prior"]["unfamiliar"] == []
    assert psnr(result.hu, truth) > psnr(plain.hu, truth) - 0.1
    assert abs(region_mean(result, (10, 15, -10))) < 10
    assert bead_errors(result).max() < 1


def test_a_faint_lesion_keeps_at_least_the_contrast_that_the_solver_gives_it(sparse):
    (_, *without), place = sparse, (10, 15, -10)
    scan = body_scan(12, [*BODY, Ellipsoid(place, (5, 5, 5), 0.05 * WATER)])
    ours, solvers = (
        region_mean(eureca.reconstruct(scan, method, voxel=2), place, 8) - region_mean(before, place, 8)
        for method, before in zip(("refined", "iterative"), without, strict=True)
    )
    assert 10 < solvers <= ours < 55


def test_the_error_estimate_is_widest_where_the_error_is(sparse):
    _, result, plain = sparse
    truth = ct_of(BODY, result.grid).hu
    errors, widths = np.abs(result.hu - truth)[truth > -900], result.error_hu[truth > -900]
    assert plain.error_hu is None
    assert np.mean(errors <= widths) > 0.8
    assert errors[widths > np.quantile(widths, 0.9)].mean() > 4 * errors[widths < np.median(widths)].mean()


@pytest.mark.parametrize("seed", range(4))
def test_shifted_and_mirrored_copies_are_put_back_where_they_were(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(5, 14, 3)
    estimate, plain, change = rng.random((3, *shape), np.float32)
    maps, facts = np.ones((*(shape + 1) // 2, 2), np.float32), np.ones(8, np.float32)
    level = SimpleNamespace(depth=2, backend=choose_backend("cpu"))
    stage = Corrector([8])
    stage.net.head.bias.data.view(8, 3)[:, :2] = 1  # the solver's volume plus the change
    answer = ask(stage, "fp32", State(level, estimate, plain, change, maps, facts), thoroughly=True)
    np.testing.assert_allclose(answer, plain + change, atol=1e-6)


def test_the_gpu_kernels_give_the_same_volume(stand_in_gpu):
    scan = scan_of(BODY[2:], small_beam([0, 50, 100, 150], columns=40, rows=24, pixel=(3, 3)))
    *_, (level, plain) = Pyramid(scan, GRID, "cpu", silent)
    prior = 0.8 * np.roll(plain, 1, axis=0)
    expected = level.reconciled(prior, 8, silent)
    stand_in_gpu()
    *_, (level, _) = Pyramid(scan, GRID, "cuda", silent)
    found = level.backend.to_host(level.reconciled(level.backend.xp.asarray(prior), 8, silent))
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(("views", "voxel", "cause"), [(101, 2, "has 101"), (8, 4, "4×4×4 mm")])
def test_outside_its_training_the_solver_runs_alone_even_without_torch(monkeypatch, views, voxel, cause):
    monkeypatch.setitem(sys.modules, "torch", None)
    scan = scan_of(BODY, small_beam(np.linspace(-126, 85, views), rows=8))
    result, plain = (eureca.reconstruct(scan, method, voxel=voxel) for method in (None, "iterative"))
    np.testing.assert_array_equal(result.hu, plain.hu)
    assert not result.provenance["prior"]["used"]
    assert cause in result.provenance["prior"]["note"]


def test_without_torch_a_script_is_told_the_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(eureca.Refusal, match=r"pip install torch.*iterative"):
        eureca.reconstruct(body_scan(4), voxel=2)


def test_an_object_unlike_tissue_is_named():
    scan = scan_of([Ellipsoid((0, 0, 0), (30, 25, 20), 2.5 * WATER)], small_beam([0, 60, 120], rows=24))
    (sentence,) = eureca.reconstruct(scan, voxel=2).provenance["prior"]["unfamiliar"]
    assert "unlike tissue" in sentence


def test_the_prior_is_kept_where_the_rays_say_nothing():
    *_, (level, _) = Pyramid(scan_of(BODY, small_beam([0, 90])), GRID, "cpu", silent)
    truth = (ct_of(BODY, level.grid).hu.T + 1000) * (WATER / 1000)
    # Two raised and two lowered corners of a square cancel in both views.
    x, y, z = (values.T for values in level.grid.coordinates())
    pattern = sum(
        sx * sy * np.exp(-((x - 20 - 10 * sx) ** 2 + (y + 15 - 10 * sy) ** 2 + z**2) / 80)
        for sx in (1, -1)
        for sy in (1, -1)
    )
    unseen = (0.3 * WATER * pattern).astype(np.float32)
    result = level.reconciled(0.9 * truth + unseen, 60, silent)
    assert np.vdot(result - truth, unseen) / np.vdot(unseen, unseen) == pytest.approx(1, abs=0.1)
    assert result.sum() == pytest.approx(truth.sum(), rel=0.01)


@pytest.mark.parametrize("views", [4, 10, 60])
def test_a_blurred_prior_of_the_wrong_scale_helps_or_does_no_harm(views):
    scan, truth = body_scan(views), ct_of(BODY, GRID).hu
    prior = (ndimage.gaussian_filter(truth, 0.5) + 1000) * 1.3 - 1000
    result = fused(scan, GRID, eureca.Volume(prior, GRID), "cpu", silent)
    plain = eureca.reconstruct(scan, "iterative", grid=GRID)
    assert psnr(result.hu, truth) > psnr(plain.hu, truth) + (3 if views == 4 else -0.2)
    assert abs(np.median(result.hu[truth == 0])) < 10


@pytest.mark.parametrize("kind", ["noise", "air", "mirrored", "truth with noise"])
def test_a_bad_prior_costs_under_half_a_decibel(kind):
    scan, truth = body_scan(20), ct_of(BODY, GRID).hu
    noise = np.random.default_rng(0).normal(0, 300, truth.shape).astype(np.float32)
    priors = {"noise": noise, "air": 0 * truth - 1000, "mirrored": truth[..., ::-1]}
    prior = eureca.Volume(priors.get(kind, truth + noise * (truth > -900)), GRID)
    result = fused(scan, GRID, prior, "cpu", silent)
    assert psnr(result.hu, truth) > psnr(eureca.reconstruct(scan, "iterative", grid=GRID).hu, truth) - 0.5


def without_a_tensor(folder):
    weights = load_file(folder / "weights.safetensors")
    del weights["correctors.0.net.head.bias"]
    save_file(weights, folder / "weights.safetensors")


def described(**changes):
    def change(folder):
        path = folder / "model.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return change


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (without_a_tensor, "damaged or of another model"),
        (lambda folder: (folder / "weights.safetensors").write_bytes(b"<html>"), "damaged"),
        (lambda folder: (folder / "model.json").write_text("[1]"), "does not describe"),
        (described(widths=[100_000]), "width"),
        (described(eureca_correction_model=3), "newer"),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, damage, message):
    damage(shutil.copytree(BUNDLED, tmp_path / "model"))
    with pytest.raises(eureca.Refusal, match=message):
        eureca.reconstruct(body_scan(4), model=tmp_path / "model", voxel=2)


def test_a_model_of_version_1_opens_and_its_error_is_its_u_nets_alone(tmp_path):
    def error_with(change, version):
        folder = shutil.copytree(BUNDLED, tmp_path / str(version))
        save_file(change(load_file(folder / "weights.safetensors")), folder / "weights.safetensors")
        described(eureca_correction_model=version)(folder)
        return eureca.reconstruct(scan, model=folder, voxel=2).error_hu

    scan = scan_of(BODY, small_beam([0, 60, 120], rows=8))
    old = error_with(lambda weights: {name: x for name, x in weights.items() if "texture" not in name}, 1)
    new = error_with(lambda weights: {name: x * ("texture" not in name) for name, x in weights.items()}, 2)
    np.testing.assert_array_equal(old, new)


def test_the_bundled_model_is_small():
    assert 1e6 < sum(path.stat().st_size for path in BUNDLED.iterdir()) <= 20e6


def test_every_turn_reports_rising_progress_so_that_it_can_be_cancelled():
    reports, scan = [], scan_of(BODY, small_beam([0, 60, 120], rows=8))
    eureca.reconstruct(scan, voxel=2, progress=lambda *report: reports.append(report))
    fractions, steps = zip(*reports, strict=True)
    assert steps.count("Correcting") == 7
    assert list(fractions) == sorted(fractions)
