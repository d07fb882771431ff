from dataclasses import replace

import numpy as np
import pytest

import eureca
from eureca.geometry import MACHINES, Grid
from eureca.geometry.trajectories import TRAJECTORIES
from eureca.network.angular import uses_parker
from eureca.network.config import Frame
from eureca.network.framing import into_frame
from eureca.network.weights import save_network
from eureca.training.paper.initialisation import fresh_network
from eureca.training.paper.recipe import Augmentation
from eureca.training.paper.samples import Sampler, posed, random_pose
from eureca.training.paper.views import Views, draw_views
from eureca.volume import Volume

STILL = Augmentation(unmoved=1, blades=0)


def sample(recipe, ct, seed=0, frame=None, **changes):
    changed = replace(recipe, augmentation=replace(STILL, **changes))
    return Sampler(changed, frame or recipe.frame).training(ct, np.random.default_rng(seed))


def test_the_main_draw_has_the_statistics_of_the_authors():
    """They use Parker weights in 95 % of all draws and 79 % of those with 8 views."""
    rng = np.random.default_rng(0)
    draws = [Views().draw(rng) for _ in range(1500)]
    counts, spans = np.array([len(x) for x in draws]), np.array([np.ptp(x) for x in draws])
    assert (counts.min(), counts.max(), spans.max()) == (8, 100, 208) and spans.min() >= 172
    assert np.median(counts) == pytest.approx(np.sqrt(8 * 101), abs=2)
    assert all((np.diff(x) >= 2).all() and not (x % 2).any() for x in draws)
    assert np.mean([uses_parker(x) for x in draws]) == pytest.approx(0.95, abs=0.02)
    eights = [uses_parker(Views(count=(8, 8)).draw(rng)) for _ in range(600)]
    assert np.mean(eights) == pytest.approx(0.79, abs=0.05)


@pytest.mark.parametrize("trajectory", TRAJECTORIES)
def test_a_model_expects_the_views_that_it_is_trained_on(trajectory):
    views, rng = Views(trajectory, (15, 50), 150 if trajectory == "arc" else None), np.random.default_rng(1)
    draws = [views.draw(rng) for _ in range(60)]
    assert np.mean([views.trained().include(angles - 90) for angles in draws]) > 0.95
    assert (len({angles[0] for angles in draws}) == 1) == (trajectory == "four")


def test_trajectories_mix_by_weight():
    rng, mixture = np.random.default_rng(0), (Views("two", weight=3), Views("four"))
    assert np.mean([len(draw_views(mixture, rng)) == 2 for _ in range(600)]) == pytest.approx(0.75, abs=0.05)


@pytest.mark.parametrize("key", ["projections", "projections_posed"])
def test_a_pose_projects_as_the_authors_does(shared, key):
    """Theirs carry a cosine, count from the lowest HU, and take half of each outer voxel."""
    golden = np.load(shared / "published-model" / "golden" / "training_projector.npz")
    density = golden["hu"].T - float(golden["hu"].min())
    for axis in range(3):
        np.moveaxis(density, axis, 0)[[0, -1]] /= 2
    ct = Volume(density - 1000, Grid.centred(golden["hu"].shape, golden["spacing_mm"], (30, -20, 500)))
    pixel = float(golden["pixel_mm"])
    beam = eureca.ConeBeam(
        golden["angles"] + 90, sad=1000, sdd=1000, columns=96, rows=48, pixel=(pixel, pixel)
    )
    errors = []
    for pose in (np.eye(4), golden["pose"]):
        ours = eureca.simulate(posed(ct, pose), beam, isocentre=(0, 0, 0)).projections * 1000 / 0.02
        ours = ours * 1000 / np.sqrt(1000**2 + beam.u()[:, None] ** 2 + beam.v()[..., None] ** 2)
        errors.append(np.abs(ours - golden[key]).mean() / golden[key].mean())
    right, wrong = errors[::-1] if key == "projections_posed" else errors
    assert right < 0.01 and wrong > 4 * right


def test_a_pose_slides_along_a_long_ct_only():
    ct = Volume(np.zeros((70, 4, 4)), Grid.centred((4, 4, 70), 8))
    poses = np.array([random_pose(ct, Frame(), Augmentation(), np.random.default_rng(n)) for n in range(400)])
    np.testing.assert_allclose(np.abs(poses[:, :3, 3]).max(0), (5, 5, 5 + (560 - 256) / 2), rtol=0.06)
    assert np.degrees(np.abs(np.arcsin(poses[:, 2, 0]))).max() == pytest.approx(5, abs=0.1)
    assert (poses == np.eye(4)).all(axis=(1, 2)).mean() == pytest.approx(1 / 3, abs=0.06)


@pytest.mark.parametrize(
    "changes", [{"unmoved": 0, "shift_mm": 40}, {"deformation_mm": 25}, {"procedural": 1}]
)
def test_views_and_target_change_together(recipe, torso, changes):
    frame = Frame(32, 64, 8, (96, 80, 80), 5)
    changed = sample(recipe, torso, 4, frame, **changes)

    def miss(target):
        ct = Volume(target.T * 2000 - 1000, frame.grid)
        views = eureca.simulate(ct, frame.cone_beam(changed.angles)).projections
        return np.abs(views / views.max() - changed.views).mean()

    assert miss(changed.target) < 0.4 * miss(sample(recipe, torso, 4, frame).target)


def test_blades_close_up_to_seven_percent_at_each_end(recipe, torso):
    frame = replace(recipe.frame, rows=64, pixel=3)
    rows = np.array([sample(recipe, torso, n, frame, blades=1).views.any(axis=(0, 2)) for n in range(20)])
    assert set(rows.argmax(1)) == set(rows[:, ::-1].argmax(1)) == set(range(5))


def test_noise_is_poissons_and_scatter_lowers_thick_rays(recipe, torso):
    recipe = replace(recipe, views=(Views("four"),))
    clean, noisy = sample(recipe, torso), sample(recipe, torso, photons=(1e5, 1e5))
    peak = eureca.simulate(torso, recipe.frame.cone_beam(clean.angles)).projections.max()
    assert noisy.views[clean.views == 0].std() * peak == pytest.approx(1e5**-0.5, rel=0.1)
    scattered, thin = sample(recipe, torso, 1, scatter=5), (clean.views > 0.1) & (clean.views < 0.3)
    assert (scattered.views[thin] / clean.views[thin]).mean() > 1.01
    np.testing.assert_array_equal(scattered.target, clean.target)


@pytest.mark.parametrize("machine", ["halcyon", "truebeam-full-fan", "truebeam-half-fan"])
def test_training_sees_a_machine_as_reconstruction_does(recipe, torso, machine, tmp_path):
    frame = replace(recipe.frame, rows=64, columns=128, pixel=4.2)
    ours = sample(recipe, torso, 0, frame, machines=(machine,))
    model = save_network(fresh_network(recipe.architecture, 0), frame, tmp_path, machines=(machine,))
    panel = MACHINES[machine].geometry(ours.angles + 90)
    binned = panel.window(range(0, panel.rows, 4), range(0, panel.columns, 4))
    framed = into_frame(eureca.simulate(torso, binned), model)
    np.testing.assert_array_equal(framed.angles, ours.angles)
    assert np.abs(framed.views / framed.views.max() - ours.views).mean() < 0.01
