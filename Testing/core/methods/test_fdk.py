from dataclasses import replace

import numpy as np
import pytest

import eureca
from eureca.methods.redundancy import Redundancy
from support.analytic import BODY, WATER, scan_of, small_beam


def test_it_agrees_with_rtk():
    rtk = pytest.importorskip("support.rtk_peer")
    scan, grid = (
        scan_of(BODY, small_beam(np.linspace(-100, 111, 120), shift_v=5)),
        eureca.Grid.centred((80, 70, 40), 2),
    )
    theirs = rtk.fdk(rtk.stack_of(scan.projections, scan.geometry), rtk.geometry_of(scan.geometry), grid)
    ours = eureca.reconstruct(scan, "fdk", grid=grid)
    assert np.abs(ours.hu - 1000 * (theirs / WATER - 1))[ours.measured()].mean() < 6


@pytest.mark.parametrize("views", [10, 20])
@pytest.mark.parametrize("seed", range(5))
def test_jittered_views_all_round_are_no_short_scan(views, seed):
    angles = (np.arange(views) + np.random.default_rng(seed).random(views)) * 360 / views
    result = eureca.reconstruct(scan_of(BODY, small_beam(angles)), "fdk", voxel=8)
    assert result.provenance["weighting"] == "full turn"


@pytest.mark.parametrize("view", [0, 9])
def test_the_end_views_of_a_sparse_short_scan_count(view):
    scan = scan_of(BODY, small_beam(np.linspace(-126, 85, 10)))
    altered = scan.projections.copy()
    altered[view] *= 1.5
    before, after = (
        eureca.reconstruct(one, "fdk", voxel=8) for one in (scan, replace(scan, projections=altered))
    )
    assert before.provenance["weighting"] == "Parker"
    assert np.abs(after.hu - before.hu).max() > 10


def test_the_order_of_views_does_not_matter():
    scan = scan_of(BODY, small_beam(np.linspace(250, 461, 40) % 360))
    shuffled = scan[np.random.default_rng(0).permutation(40)]
    np.testing.assert_allclose(
        *(eureca.reconstruct(one, "fdk", voxel=6).hu for one in (scan, shuffled)), atol=0.01
    )


@pytest.mark.parametrize("seed", range(6))
def test_a_ray_and_its_opposite_weigh_half_a_turn_in_all(seed):
    random = np.random.default_rng(seed)
    span, shift = [(200, 0), (250, 0), (359, 0), (359, 90), (359, -90), (230, 1)][seed]
    angles = random.uniform(0, 360) + np.linspace(0, span, 90) + random.uniform(-0.5, 0.5, 90)
    redundancy, fan = Redundancy(small_beam(angles, shift_u=shift)), np.radians([-4, -1.5, 0, 1.5, 4])
    total = redundancy.weights(slice(None), np.tile(fan, (90, 1))).sum(axis=0)
    np.testing.assert_allclose((total + total[::-1]) / 2, np.pi, rtol=2e-3)
