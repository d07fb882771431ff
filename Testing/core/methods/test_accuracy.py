"""The accuracy protocol on real CTs. The benchmark gives the whole table, with RTK's projections."""

import numpy as np
import pytest

import eureca

pytestmark = pytest.mark.slow


def scores(ct, views, methods):
    scan = eureca.simulate(ct, views=views)
    return [eureca.compare(eureca.reconstruct(scan, method), ct, "grid") for method in methods]


@pytest.mark.parametrize(
    ("views", "solver_target", "default_target"), [(20, 32, 34), (50, 37, 38.5), (100, 39.5, 41)]
)
def test_iterative_and_refined_meet_their_targets(shared, views, solver_target, default_target):
    paths = sorted(shared.glob("ct/val/*_fine.nii.gz"))
    assert len(paths) == 2
    pairs = [scores(eureca.load_volume(path), views, ("iterative", "refined")) for path in paths]
    plain, refined = np.transpose([[found.psnr_db for found in pair] for pair in pairs])
    assert plain.mean() >= solver_target
    assert refined.mean() >= default_target
    assert (refined > plain).all()
    assert all(abs(found.soft_tissue_bias_hu) < 10 for _, found in pairs)


def test_iterative_meets_its_target_for_ten_views(shared):
    cts = map(eureca.load_volume, shared.glob("ct/val/*_fine.nii.gz"))
    assert np.mean([scores(ct, 10, ["iterative"])[0].psnr_db for ct in cts]) >= 27.5
