import numpy as np
import pytest

import eureca
from support.analytic import BODY, line_integrals, small_beam


def misdescribed(angles, shift, error):
    beam = small_beam(angles, shift_u=shift, columns=224, rows=12, pixel=(1.3, 2.4))
    measured = line_integrals(BODY, beam.replace(shift_u=shift + error))
    return eureca.Scan(
        measured + np.random.default_rng(0).normal(0, 0.02, beam.shape), beam, eureca.PatientFrame("HFS")
    )


@pytest.mark.parametrize("error", [0, 2.3, -6.1])
@pytest.mark.parametrize(
    ("angles", "shift"),
    [(np.arange(120) * 3, 0), (np.linspace(85, -126, 100), 0), (np.arange(120) * -3, -110)],
)
def test_the_offset_is_found_for_full_short_and_half_fan_scans(angles, shift, error):
    assert eureca.panel_offset(misdescribed(angles, shift, error)) == pytest.approx(error, abs=0.3)


@pytest.mark.parametrize(
    ("angles", "error", "cause"), [(np.arange(120), 1, "190°"), (np.arange(120) * 3, 25, "no offset")]
)
def test_it_says_when_it_cannot_tell(angles, error, cause):
    with pytest.raises(eureca.Refusal, match=cause):
        eureca.panel_offset(misdescribed(angles, 0, error))
