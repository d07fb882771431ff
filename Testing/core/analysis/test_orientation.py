import numpy as np
import pytest

import eureca
from eureca.errors import Misoriented
from support.analytic import BEADS, BODY, ROOM_TO_PATIENT, ct_of, cylinder, scan_of, small_beam

GRID, BEAM = eureca.Grid.centred((56, 56, 40), 3), small_beam(np.linspace(-126, 85, 20))


@pytest.mark.parametrize("shapes", [BODY, BEADS, [*cylinder(130), *BEADS]], ids=["body", "beads", "cylinder"])
def test_every_wrong_position_stops_the_scoring(shapes):
    scan, truth = scan_of(shapes, BEAM), ct_of(shapes, GRID, 2)
    for position in ROOM_TO_PATIENT:
        result = eureca.reconstruct(
            eureca.Scan(scan.projections, BEAM, eureca.PatientFrame(position)), "fdk", voxel=4
        )
        if position == "HFS":
            assert eureca.compare(result, truth).psnr_db > 20
        else:
            with pytest.raises(Misoriented):
                eureca.compare(result, truth)


@pytest.mark.parametrize(
    ("axis", "words"), [(2, "mirrored left to right"), (1, "front to back"), (0, "head to foot")]
)
def test_a_mirrored_real_ct_is_named_and_a_shifted_one_is_not(shared, axis, words):
    ct = eureca.load_volume(shared / "ct/val/thorax_11.nii.gz")
    with pytest.raises(Misoriented, match=words):
        eureca.compare(eureca.Volume(np.flip(ct.hu, axis), ct.grid), ct)
    assert eureca.compare(eureca.Volume(np.roll(ct.hu, 8, axis), ct.grid), ct).psnr_db < 30


def test_a_symmetric_phantom_set_up_on_the_other_side_raises_no_alarm():
    left, right = (ct_of(cylinder(110, (side, 0, 0)), GRID, 1) for side in (9, -9))
    assert eureca.compare(left, right).psnr_db < 20


def test_a_fit_of_hu_is_opt_in_and_declared():
    truth = ct_of(BODY, GRID, 1)
    scaled = eureca.Volume(0.8 * truth.hu - 100, GRID)
    plain, fitted = eureca.compare(scaled, truth), eureca.compare(scaled, truth, fit_hu=True)
    assert (plain.hu_fit, fitted.hu_fit) == (None, pytest.approx((1.25, 125), abs=1e-3))
    assert plain.psnr_db < 30 < 70 < fitted.psnr_db
    assert "fitted to the reference" in str(fitted)
