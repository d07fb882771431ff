import numpy as np
import pytest

from eureca import Refusal
from eureca.geometry import covered_arc
from eureca.geometry.trajectories import choose_views, views_at

HALF_SCAN, FULL_TURN = np.linspace(-126, 85, 212) % 360, np.arange(0, 360, 0.5)


def chosen(angles, *arguments, **options):
    return angles[choose_views(angles, *arguments, **options)]


@pytest.mark.parametrize("sense", [1, -1])
@pytest.mark.parametrize(
    ("angles", "options", "expected"),
    [
        (HALF_SCAN, {"views": 4}, [234, 304, 15, 85]),
        (FULL_TURN, {"views": 4, "start": 10}, [10, 100, 190, 280]),
        (FULL_TURN, {"trajectory": "two"}, [0, 90]),
        (FULL_TURN, {"trajectory": "four"}, [90, 134, 180, 224]),
        (HALF_SCAN, {"trajectory": "four"}, [234, 278, 324, 8]),
        (FULL_TURN, {"trajectory": "arc90", "views": 4}, [0, 30, 60, 90]),
        (FULL_TURN, {"trajectory": "arc120", "views": 4, "start": -60}, [300, 340, 20, 60]),
        (HALF_SCAN, {"trajectory": "arc", "views": 3, "start": 350, "span": 40}, [350, 10, 30]),
    ],
)
def test_trajectories_give_their_angles_in_either_direction_and_across_zero(angles, options, expected, sense):
    assert sorted(chosen(angles[::sense], **options)) == sorted(expected)


@pytest.mark.parametrize("seed", range(20))
def test_the_half_scan_draws_one_view_from_every_other_stratum(seed):
    strata = np.sort((chosen(np.arange(0, 360, 0.05), 10, "half-scan", seed) + 126) % 360) / (211 / 20)
    offset = strata - 2 * np.arange(10)
    assert any((offset > coin - 0.01).all() and (offset < coin + 1.01).all() for coin in (0, 1))


@pytest.mark.parametrize("trajectory", ["half-scan", "random"])
def test_draws_depend_on_the_seed_alone(trajectory):
    first = set(chosen(HALF_SCAN, 20, trajectory, 3))
    assert first == set(chosen(HALF_SCAN[::-1], 20, trajectory, 3))
    assert first != set(chosen(HALF_SCAN, 20, trajectory, 4))


@pytest.mark.parametrize("seed", range(30))
def test_any_feasible_count_gives_that_many_distinct_views(seed):
    random = np.random.default_rng(seed)
    angles = random.uniform(-360, 360) + random.choice([-1, 1]) * np.sort(
        random.uniform(0, random.uniform(200, 360), 80)
    )
    views = int(random.integers(2, 81))
    assert len(set(choose_views(angles, views, random.choice(["uniform", "random"]), seed))) == views


def test_views_are_chosen_by_angle_where_frames_crowd():
    angles = np.concatenate([np.linspace(0, 1, 100), np.arange(2, 201.0)])
    assert list(chosen(angles, 5)) == [0, 50, 100, 150, 200]


def test_a_list_takes_the_nearest_views():
    assert list(HALF_SCAN[views_at(HALF_SCAN, [-90, 359.8, 44.4])]) == [270, 0, 44]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: choose_views(HALF_SCAN, 500), "has 212"),
        (lambda: choose_views(HALF_SCAN, 1), "from 2"),
        (lambda: choose_views(HALF_SCAN, 10, "spiral"), "not a trajectory"),
        (lambda: choose_views(HALF_SCAN, 10, "arc"), "needs a span"),
        (lambda: choose_views(HALF_SCAN, 10, "arc90", start=60), "cover 211° from 234°"),
        (lambda: choose_views(HALF_SCAN, 10, "four"), "has 4 views"),
        (lambda: choose_views(HALF_SCAN, 10, "random", seed=-1), "seed"),
        (lambda: views_at(HALF_SCAN, [0, 150]), "no view at 150°"),
        (lambda: views_at(HALF_SCAN, [0, 40, 40.1]), "same view"),
        (lambda: views_at(HALF_SCAN, [0, 1.57, 3.14]), "radians"),
    ],
)
def test_impossible_selections_are_refused(call, cause):
    with pytest.raises(Refusal, match=cause):
        call()


@pytest.mark.parametrize(
    ("angles", "span"),
    [
        (HALF_SCAN, 211),
        (np.delete(FULL_TURN, range(100, 110)), 360),
        ([0, 90], 90),
        ([0, 180], 360),
        ([0, 120, 240], 360),
    ],
)
def test_the_covered_arc(angles, span):
    assert covered_arc(angles).span == pytest.approx(span)
