import numpy as np
import pytest

from eureca import Grid, Refusal, Volume
from eureca.analysis.probes import line_profile, region_statistics

FLIPPED = Grid((40, 30, 20), (1, 2, 3), (19.5, -29, -28.5), (-1, 0, 0, 0, 1, 0, 0, 0, 1))


def ramp(diameter=None):
    x, y, z = FLIPPED.coordinates()
    return Volume(x + 10 * y + 100 * z, FLIPPED, diameter=diameter)


def box(centre, half, turn=0.0):
    matrix, cos, sin = np.eye(4), np.cos(np.radians(turn)), np.sin(np.radians(turn))
    matrix[:3, :3], matrix[:3, 3] = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]) * half, centre
    return matrix


def test_a_box_holds_the_voxels_whose_centres_are_in_it():
    found = region_statistics(ramp(), box((5, -4, 6), (2, 4, 3)))
    assert (found.voxels, found.volume_ml) == (4 * 4 * 2, pytest.approx(0.192))
    assert (found.mean, found.minimum, found.maximum) == pytest.approx((565, 383.5, 746.5))
    assert found.deviation == pytest.approx(np.sqrt(1.25 + 500 + 22500))


def test_a_turned_box_is_not_its_bounding_box():
    found = region_statistics(ramp(), box((0, 0, 0), (15, 3, 6), turn=40))
    assert found.volume_ml == pytest.approx(30 * 6 * 12 / 1000, rel=0.08)


def test_a_box_outside_the_grid_or_the_field_has_no_statistics():
    assert region_statistics(ramp(), box((200, 0, 0), (5, 5, 5))) is None
    assert region_statistics(ramp(diameter=10), box((15, 20, 0), (3, 3, 3))) is None


def test_a_profile_follows_its_line():
    distances, hu = line_profile(ramp(), (-10, 5, -6), (14, 5, 1))
    assert distances[-1] == pytest.approx(25)
    assert hu == pytest.approx(-560 + 724 * distances / 25, abs=0.01)


def test_a_profile_leaves_out_what_was_not_measured():
    distances, _ = line_profile(ramp(diameter=20), (-50, 1, 0), (50, 1, 0))
    assert (distances[0], distances[-1]) == pytest.approx((40, 60), abs=0.6)


def test_probes_without_extent_are_refused():
    with pytest.raises(Refusal, match="no length"):
        line_profile(ramp(), (1, 2, 3), (1, 2, 3))
    with pytest.raises(Refusal, match="no volume"):
        region_statistics(ramp(), box((0, 0, 0), (5, 5, 0)))
