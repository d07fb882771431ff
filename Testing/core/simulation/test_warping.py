import numpy as np
import pytest

import eureca
from eureca.simulation.scanner import rotation_matrix
from eureca.simulation.warping import warped

GRID = eureca.Grid.centred((100, 90, 60), 4.0, (5, -8, 3))


def ramp(axis):
    """Each voxel holds one of its own coordinates, so a warped copy shows where it was read."""
    return eureca.Volume(np.broadcast_to(GRID.coordinates()[axis], GRID.shape), GRID)


def test_without_displacement_it_is_linear_interpolation_in_any_pose():
    ct = eureca.Volume(np.random.default_rng(0).normal(0, 300, GRID.shape), GRID)
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation_matrix((10, -20, 30)), (31, 7, -52)
    target = eureca.Grid.centred((40, 50, 30), (7, 5, 9)).moved(pose)
    np.testing.assert_allclose(warped(ct, target, np.random.default_rng(0), 0).hu, ct.on(target), atol=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_the_displacement_is_smooth_and_of_the_amount_asked_for(seed):
    inner = np.s_[10:-10, 10:-10, 10:-10]
    shift = (warped(ramp(0), GRID, np.random.default_rng(seed), 6).hu - ramp(0).hu)[inner]
    assert 3 < shift.std() < 9
    assert np.abs(np.diff(shift, axis=2)).max() < 2  # nothing folds over


def test_the_ends_of_the_ct_stay_flat():
    shift = warped(ramp(2), GRID, np.random.default_rng(0), 6).hu - ramp(2).hu
    assert np.abs(shift[[0, -1], 10:-10, 10:-10]).max() < 1 < shift[30, 10:-10, 10:-10].std()
