import numpy as np
import pytest

from eureca import PatientFrame, Refusal
from support.analytic import BODY, ROOM_TO_PATIENT, line_integrals, small_beam

BEAM = small_beam([12, 250], shift_u=[9, -4], shift_v=7, turn=[3, -20])


@pytest.mark.parametrize("position", ROOM_TO_PATIENT)
def test_every_position_has_a_supine_geometry_with_the_same_rays(position):
    patient = PatientFrame(position)
    supine = line_integrals(BODY, patient.as_supine(BEAM))
    np.testing.assert_allclose(
        patient.as_supine_images(supine), line_integrals(BODY, BEAM, position), atol=1e-4
    )


def test_a_window_holds_the_same_rays():
    window = BEAM.window(range(5, 60), range(30, 101))
    np.testing.assert_allclose(
        line_integrals(BODY, window), line_integrals(BODY, BEAM)[:, 5:60, 30:101], atol=1e-4
    )


def test_geometries_are_values():
    assert BEAM[::-1][::-1] == BEAM != BEAM[::-1]
    with pytest.raises(ValueError, match="read-only"):
        BEAM.angles[0] = 1


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"sad": [1, 2, 3]}, "2 angles but 3"),
        ({"angles": [0, np.nan]}, "NaN"),
        ({"sdd": 500}, "no nearer"),
        ({"pixel": (0, 1)}, "pitch"),
    ],
)
def test_an_impossible_geometry_is_refused(changes, cause):
    with pytest.raises(Refusal, match=cause):
        BEAM.replace(**changes)


def test_a_mirroring_patient_frame_is_refused():
    with pytest.raises(Refusal, match="mirroring"):
        PatientFrame("HFS", rotation=(-1, 0, 0, 0, 1, 0, 0, 0, 1))
