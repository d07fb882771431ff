import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import eureca
from eureca import Grid, Refusal, Volume
from eureca.analysis.shift import rigid_shift


@pytest.fixture(scope="module")
def torso():
    return eureca.torso_phantom(3.0)


def moved(volume, translation, degrees, centre):
    """The same voxels, turned about `centre` and then shifted, on an upright grid of their own."""
    motion = np.eye(4)
    motion[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    motion[:3, 3] = np.add(translation, centre) - motion[:3, :3] @ centre
    grid = Grid.centred((100, 72, 60), 4.0)
    return Volume(Volume(volume.hu, volume.grid.moved(motion)).on(grid), grid, isocentre=centre)


@pytest.mark.parametrize(
    ("translation", "degrees"),
    [((0, 0, 0), (0, 0, 0)), ((1.3, -2.1, 0.7), (0.8, -1.5, 2.2)), ((-11, 7, 9), (-3, 2, -4))],
)
def test_a_known_motion_is_found_about_the_isocentre(torso, translation, degrees):
    shift = rigid_shift(moved(torso, translation, degrees, (30.0, -20.0, 10.0)), torso)
    assert shift.translation == pytest.approx(translation, abs=0.15)
    assert shift.rotation == pytest.approx(degrees, abs=0.1)
    assert shift.distance == pytest.approx(np.linalg.norm(translation), abs=0.2)


def test_wrong_hu_and_noise_are_not_taken_for_a_shift(torso):
    exact = moved(torso, (2, 0, -1), (0, 0, 1), (0.0, 0.0, 0.0))
    noise = np.random.default_rng(0).normal(0, 60, exact.hu.shape)
    shift = rigid_shift(Volume(0.8 * exact.hu - 90 + noise, exact.grid), torso)
    assert shift.translation == pytest.approx((2, 0, -1), abs=0.2)
    assert shift.rotation == pytest.approx((0, 0, 1), abs=0.15)


def test_what_the_anatomy_does_not_fix_stays_at_zero():
    grid = Grid.centred((64, 64, 40), 3.0)
    x, y, _ = grid.coordinates()

    def cylinder(at):
        return Volume(
            np.broadcast_to(-1000 * np.clip((np.hypot(x - at, y) - 60) / 6, 0, 1), grid.shape), grid
        )

    shift = rigid_shift(cylinder(2.0), cylinder(0.0))
    assert shift.translation == pytest.approx((2, 0, 0), abs=0.1)
    assert shift.angle < 0.5


def test_volumes_that_have_nothing_in_common_are_refused(torso):
    noise = np.random.default_rng(1).normal(0, 300, torso.hu.shape)
    for hu in (noise, np.zeros_like(noise)):
        with pytest.raises(Refusal, match="too few edges"):
            rigid_shift(Volume(hu, torso.grid), torso)
    with pytest.raises(Refusal, match="do not overlap"):
        rigid_shift(Volume(torso.hu, torso.grid.window((900, 0, 0), torso.grid.size)), torso)
