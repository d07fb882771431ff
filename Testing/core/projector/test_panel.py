from dataclasses import replace

import numpy as np
import pytest

from eureca.projector.panel import binned, resampled, upright
from support.analytic import BODY, line_integrals, scan_of, small_beam

CHANGES = {
    "binned": lambda scan: binned(scan, (2.7, 1.9)),
    "upright": upright,
    "elsewhere": lambda scan: resampled(
        scan, scan.geometry.replace(sdd=1100, turn=-3, shift_u=4, pixel=(1.1, 0.9))
    ),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("turn", [5, 92, 180])
def test_a_changed_panel_holds_the_line_integrals_of_its_geometry(change, turn):
    beam = small_beam([10, 130], columns=221, rows=185, pixel=(1.3, 1.2), turn=turn, shift_u=11, shift_v=-6)
    changed = CHANGES[change](scan_of(BODY, beam))
    assert changed.geometry != beam
    measured = True if changed.mask is None else changed.mask
    assert np.abs(changed.projections - line_integrals(BODY, changed.geometry)).mean(where=measured) < 0.005


@pytest.mark.parametrize("change", CHANGES)
def test_masked_values_never_leak(change):
    scan = scan_of(BODY, small_beam([10, 130], pixel=(0.9, 0.9), turn=2))
    mask = np.random.default_rng(0).random(scan.geometry.shape) > 0.1
    changed = CHANGES[change](replace(scan, projections=np.where(mask, 2.0, np.nan), mask=mask))
    np.testing.assert_allclose(changed.projections[changed.mask], 2, rtol=1e-5)
