import numpy as np
import pytest
from scipy import stats

import eureca
from eureca.analysis.metrics import body_mask
from eureca.training.evaluation.changes import Changes
from eureca.training.evaluation.protocols import parse_protocols
from eureca.training.evaluation.scoring import error_map_scores
from eureca.training.evaluation.statistics import differences, summarised
from support.analytic import BODY, ct_of, scan_of, small_beam


def test_a_paired_interval_is_the_paired_t_tests_over_the_cases_that_both_have():
    ours, theirs = np.random.default_rng(0).normal(30, 2, (2, 9))
    rows = [{"method": "ours", "case": n, "psnr": value} for n, value in enumerate(ours)]
    rows += [{"method": "base", "case": n, "psnr": theirs[n]} for n in reversed(range(1, 9))]
    (gain,) = summarised(differences(rows, "base", ["case"], ["psnr"]), ["method"], ["psnr"])
    assert gain["n"] == 8
    assert (gain["low"], gain["high"]) == pytest.approx(
        stats.ttest_rel(ours[1:], theirs[1:]).confidence_interval()
    )


def test_the_presets_hold_the_protocols_and_the_papers_columns():
    assert [each.views for each in parse_protocols(["protocol", "20"])] == [10, 20, 50, 100, 2, 4, 30, 30]
    assert [each.name for each in parse_protocols(["paper"])][3:7] == [
        "half-scan-100",
        "two",
        "four",
        "arc90-15",
    ]


def test_a_true_90_percent_interval_scores_so_and_a_shuffled_one_ranks_nothing():
    rng, scan = np.random.default_rng(0), scan_of(BODY, small_beam([0, 60, 120]))
    truth = ct_of(BODY, eureca.Grid.centred((56, 48, 40), 3), 1)
    sigma = rng.uniform(1, 100, truth.hu.shape).astype(np.float32)
    hu = truth.hu + rng.normal(0, sigma)

    def scores(width):
        result = eureca.Reconstruction(
            hu, truth.grid, patient=scan.patient, field_of_view=scan.field_of_view(), error_hu=width
        )
        return error_map_scores(result, scan, truth.hu, result.measured())

    true = scores(np.float32(1.645) * sigma)
    assert true["within_interval"] == pytest.approx(0.9, abs=0.01)
    assert true["spearman_width"] > 0.55 > 0.1 > max(true["spearman_coverage"], true["spearman_gradient"])
    assert abs(scores(sigma[::-1])["spearman_width"]) < 0.05
    assert scores(None) == {}


def test_ribs_are_found_on_the_phantoms_ribs_and_the_body_holds_its_lungs():
    ct = eureca.torso_phantom(3)
    assert body_mask(ct.hu)[(ct.hu > -830) & (ct.hu < -810)].mean() > 0.9
    changed, changes = Changes(ribs=3).apply(ct, np.ones(ct.hu.shape, bool), np.random.default_rng(0))
    assert len(changes) == 3
    for change in changes:
        x, y, _ = change.weights.grid.centre
        assert np.hypot(x / 145, y / 93) == pytest.approx(1, abs=0.08)  # the ellipse that the ribs follow
        piece = change.weights.hu > 0
        assert (
            ct.on(change.weights.grid)[piece].mean() > 300 > 31 > changed.on(change.weights.grid)[piece].max()
        )
