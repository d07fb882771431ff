import numpy as np
import pytest

import eureca
from eureca.simulation.couches import on_random_couch, without_couch

GRID = eureca.Grid.centred((160, 180, 6), 2.0)


def chest():
    """With a wall so thin in front that it would pass for a couch."""
    x, y, z = GRID.coordinates()
    body, lung = np.hypot(x / 130, (y + 70) / 90) < 1, np.hypot(x / 60, (y + 105) / 49) < 1
    return eureca.Volume((-1000 + 1000 * body - 800 * lung + 0 * z).astype(np.float32), GRID)


@pytest.mark.parametrize("seed", range(8))
def test_a_couch_is_straight_lies_under_the_patient_and_comes_off_again(seed):
    patient = chest()
    lying = on_random_couch(patient, np.random.default_rng(seed))
    couch = lying.hu - patient.hu
    np.testing.assert_array_equal(couch, np.broadcast_to(couch[0], couch.shape))
    assert couch.min() == 0 == couch[patient.hu > -500].max()
    middle, y = couch[0, :, 80], GRID.coordinates()[1].ravel()
    assert middle[y < 15].max() < 1
    assert 1 < middle.sum() * 2 / 1000 < 35  # mm of water

    bare = without_couch(lying).hu
    np.testing.assert_array_equal(bare[patient.hu > -1000], patient.hu[patient.hu > -1000])
    assert (bare - patient.hu).sum() < 0.25 * couch.sum()


def test_air_gets_no_couch():
    air = eureca.Volume(np.full(GRID.shape, -1000, np.float32), GRID)
    assert on_random_couch(air, np.random.default_rng(0)).hu.max() == -1000
