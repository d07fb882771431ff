import numpy as np
import pytest

import eureca
from eureca.simulation.anatomy import random_body
from eureca.simulation.inserts import Insert, soft_tissue_places, with_inserts, with_random_inserts
from eureca.simulation.shapes import Canvas, random_turn, solid
from support.analytic import points

GRID = eureca.Grid.centred((60, 56, 40), (1.5, 1.5, 2.5), (10, -20, 300))


@pytest.mark.parametrize(
    ("shape", "volume"), [("ellipsoid", 4 / 3 * np.pi), ("cylinder", 2 * np.pi), ("box", 8)]
)
@pytest.mark.parametrize("seed", range(3))
def test_a_turned_solid_has_its_volume_and_centre(shape, volume, seed):
    rng = np.random.default_rng(seed)
    centre, radii = GRID.centre + rng.uniform(-4, 4, 3), rng.uniform(10, 20, 3)
    box, share = solid(GRID, centre, radii, shape, random_turn(rng, 90))
    assert share.sum() * np.prod(GRID.spacing) == pytest.approx(volume * radii.prod(), rel=0.02)
    assert np.average(points(GRID)[box].reshape(-1, 3), 0, share.ravel()) == pytest.approx(centre, abs=0.1)


def test_a_chain_of_beads_is_a_tube_that_does_not_wrap_round_the_edge():
    canvas = Canvas.of_air((60, 40, 40), 1)
    canvas.beads(np.linspace((0, 3, -2), (50, 3, -2), 100), 5, 0)
    filled = canvas.hu / 1000 + 1
    assert filled[:, :, 45].sum() == pytest.approx(np.pi * 25, rel=0.02)
    assert not filled[:, :, :20].any()


@pytest.mark.parametrize("kind", ["torso", "pelvis", "head", "phantom"])
def test_bodies_follow_their_seed_and_stand_in_air(kind):
    first, again, other = (random_body(np.random.default_rng(seed), 4, kind) for seed in (1, 1, 2))
    assert np.array_equal(first.hu, again.hu)
    assert not np.array_equal(first.hu, other.hu)
    for body in (first, other):
        assert body.grid.size[2] * 4 <= 302
        assert body.hu.min() >= -1000.01
        assert np.mean(body.hu[:, 0] < -500) > 0.95
        assert np.mean(body.hu > -300) > 0.05


@pytest.mark.parametrize("diameter", [2, 3, 10, 20])
def test_an_insert_adds_its_contrast_times_its_volume(diameter):
    water = eureca.Volume(np.zeros(GRID.shape), GRID)
    added = with_inserts(water, [Insert((13.3, -24.1, 306.2), diameter, 200)]).hu
    assert added.sum() * np.prod(GRID.spacing) == pytest.approx(200 * np.pi / 6 * diameter**3, rel=0.07)


def test_places_keep_to_soft_tissue_and_apart():
    where, rng = points(GRID), np.random.default_rng(0)
    ct = eureca.Volume(np.where(where[..., 0] < 10, 40, 700), GRID)
    places = soft_tissue_places(ct, rng, 6, radius=8, apart=20, allowed=where[..., 2] > 280)
    assert len(places) == 6
    assert (places[:, 0] < 3).all() and (places[:, 2] > 286).all()
    assert np.sort(np.linalg.norm(places - places[:, None], axis=2))[:, 1].min() > 20
    assert (with_random_inserts(ct, rng).hu != ct.hu).any()
    air = eureca.Volume(np.full(GRID.shape, -1000), GRID)
    assert (with_random_inserts(air, rng).hu == -1000).all()
