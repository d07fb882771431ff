import numpy as np
import pytest
from scipy import ndimage

import eureca
from eureca import Grid, Volume
from eureca.analysis.metrics import score
from support.analytic import points


def test_scores_match_the_authors_numbers(shared):
    golden = np.load(shared / "published-model/golden/losses.npz")
    scores = score(2000 * golden["prediction"] - 1000, 2000 * golden["target"] - 1000)
    assert (scores.psnr_db, scores.ssim_3d) == pytest.approx((22.6675, 0.919932), rel=1e-4)


def test_ssim_follows_its_definition_in_a_region():
    random = np.random.default_rng(0)
    a = ndimage.gaussian_filter(random.random((20, 23, 26)), 1)
    b, region = a + 0.03 * random.standard_normal(a.shape), random.random(a.shape) > 0.5

    def expected(axes):
        ma, mb, aa, bb, ab = (
            ndimage.gaussian_filter(x, 1.5, radius=5, axes=axes) for x in (a, b, a * a, b * b, a * b)
        )
        values = (
            (2 * ma * mb + 1e-4)
            * (2 * (ab - ma * mb) + 9e-4)
            / ((ma**2 + mb**2 + 1e-4) * (aa + bb - ma**2 - mb**2 + 9e-4))
        )
        fits = tuple(slice(5, -5) if axis in axes else slice(None) for axis in range(3))
        return values[fits][region[fits]].mean()

    scores = score(2000 * a - 1000, 2000 * b - 1000, region)
    assert scores.ssim == pytest.approx(
        np.mean([expected(axes) for axes in [(0, 1), (0, 2), (1, 2)]]), abs=1e-4
    )
    assert scores.ssim_3d == pytest.approx(expected((0, 1, 2)), abs=1e-4)


def test_volumes_are_compared_in_physical_space():
    def ramp(grid, offset=0):
        return Volume(points(grid) @ [2, -1, 0.5] + offset, grid)

    flipped = Grid((40, 50, 30), (2, 1.5, 2.5), (40, 35, -36), (-1, 0, 0, 0, -1, 0, 0, 0, 1))
    scores = eureca.compare(ramp(Grid.centred((16, 16, 16), 3), 20), ramp(flipped))
    assert (scores.psnr_db, scores.soft_tissue_mae_hu, scores.soft_tissue_bias_hu) == pytest.approx(
        (40, 20, 20), abs=0.01
    )


def test_the_valid_region_ends_with_the_reference():
    water, short = (
        Volume(np.zeros((length, 12, 12)), Grid.centred((12, 12, length), 2)) for length in (20, 10)
    )
    valid, whole = (eureca.compare(water, short, region) for region in ("valid", "grid"))
    assert (valid.voxels, valid.psnr_db) == (1440, pytest.approx(80))
    assert (whole.voxels, whole.psnr_db) == (2880, pytest.approx(-10 * np.log10(0.125)))


def test_missing_scores_are_null_in_json():
    air = Volume(np.full((4, 4, 4), -1000), Grid.centred((4, 4, 4), 2))
    scores = eureca.compare(air, air).as_dict()
    assert (scores["ssim"], scores["soft_tissue_mae_hu"]) == (None, None)


def test_volumes_that_do_not_meet_are_refused():
    here, there = (Volume(np.zeros((4, 4, 4)), Grid.centred((4, 4, 4), 2, (0, 0, z))) for z in (0, 500))
    with pytest.raises(eureca.Refusal, match="do not overlap"):
        eureca.compare(here, there, "grid")


def test_a_fitted_line_undoes_a_gain_and_an_offset():
    grid = Grid.centred((12, 12, 12), 2)
    hu = np.random.default_rng(0).uniform(-900, 900, grid.shape)
    scores = eureca.compare(Volume((hu - 30) / 1.25, grid), Volume(hu, grid), fit_hu=True)
    assert (*scores.hu_fit, scores.psnr_db) == pytest.approx((1.25, 30, 80), abs=0.01)


def test_values_past_1000_hu_do_not_count():
    hu = np.random.default_rng(0).normal(0, 1500, (12, 13, 14))
    scores = score(hu, np.clip(hu, -1000, 1000))
    assert (scores.psnr_db, scores.ssim, scores.ssim_3d) == pytest.approx((80, 1, 1), abs=1e-4)
