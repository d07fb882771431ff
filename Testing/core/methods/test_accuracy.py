"""The accuracy protocol on real CTs. The benchmark gives the whole table, with RTK's projections."""

import numpy as np
import pytest

import eureca


def mean_psnr(shared, views):
    cts = [eureca.load_volume(path) for path in sorted(shared.glob("ct/val/*_fine.nii.gz"))]
    assert len(cts) == 2
    return np.mean(
        [
            eureca.compare(eureca.reconstruct(eureca.simulate(ct, views=views)), ct, "grid").psnr_db
            for ct in cts
        ]
    )


@pytest.mark.parametrize(
    ("views", "target"),
    [
        (20, 32),
        *(pytest.param(*case, marks=pytest.mark.slow) for case in [(10, 27.5), (50, 37), (100, 39.5)]),
    ],
)
def test_iterative_meets_its_targets(shared, views, target):
    assert mean_psnr(shared, views) >= target
