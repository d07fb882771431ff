import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import eureca
from eureca import Grid
from support.analytic import BODY, ROOM_TO_PATIENT, Ellipsoid, ct_of, line_integrals, small_beam

BEAM = small_beam([0, 70, 200], shift_u=8, shift_v=-5)


@pytest.fixture(scope="module")
def ct():
    return ct_of(BODY, Grid.centred((80, 64, 45), (2, 2, 2.5)), 2)


def error(scan, shapes=BODY, position="HFS"):
    return np.abs(scan.projections - line_integrals(shapes, scan.geometry, position)).mean()


@pytest.mark.parametrize("position", ROOM_TO_PATIENT)
def test_projections_are_the_line_integrals_in_every_position(ct, position):
    assert error(eureca.simulate(ct, BEAM, position=position), position=position) < 0.012


def test_the_way_a_ct_is_stored_does_not_matter(ct):
    far = ct.grid.affine[:3] @ [79, 0, 44, 1]
    restacked = eureca.Volume(
        ct.hu[::-1, :, ::-1].transpose(2, 0, 1),
        Grid((64, 45, 80), (2, 2.5, 2), far, (0, 0, -1, 1, 0, 0, 0, -1, 0)),
    )
    np.testing.assert_allclose(
        eureca.simulate(restacked, BEAM).projections, eureca.simulate(ct, BEAM).projections, atol=1e-4
    )
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("zx", [25, 15], degrees=True).as_matrix()
    assert error(eureca.simulate(ct_of(BODY, Grid.centred((84, 76, 66), 2).moved(pose), 2), BEAM)) < 0.015


def test_zero_degrees_is_the_front_view():
    """Seen from the front, head up, the patient's left is on the right, and what is anterior is enlarged."""

    def shadow(centre):
        ball = ct_of([Ellipsoid(centre, (12, 12, 12), 0.02)], Grid.centred((40, 90, 40), 3), 1)
        return eureca.simulate(ball, BEAM).projections[0]

    front, back = shadow((40, -110, 30)), shadow((40, 110, 30))
    row, column = np.unravel_index(front.argmax(), front.shape)
    assert (row < 25, column > 70) == (True, True)
    assert front.sum() > 1.4 * back.sum()


def test_the_patient_turns_about_the_isocentre(ct):
    turned = [Ellipsoid((-(y - 5), x - 10, z), (b, a, c), mu) for (x, y, z), (a, b, c), mu in BODY]
    assert error(eureca.simulate(ct, BEAM, isocentre=(10, 5, 0), rotation=(0, 0, 90)), turned) < 0.012


def test_padding_below_air_is_air(ct):
    padded = eureca.Volume(np.where(ct.hu <= -1000, -3024, ct.hu), ct.grid)
    np.testing.assert_array_equal(
        eureca.simulate(padded, BEAM).projections, eureca.simulate(ct, BEAM).projections
    )


def test_noise_is_poisson_and_seeded(ct):
    clean, noisy, again, other = (
        eureca.simulate(ct, BEAM, photons=count, seed=seed).projections
        for count, seed in [(None, 0), (1e4, 0), (1e4, 0), (1e4, 1)]
    )
    assert ((noisy - clean) * np.sqrt(1e4 * np.exp(-clean))).std() == pytest.approx(1, abs=0.02)
    assert np.array_equal(noisy, again)
    assert not np.array_equal(noisy, other)


def test_blades_mask_the_rays_and_shorten_the_field(ct):
    scan = eureca.simulate(ct, BEAM, blades=(-200, 200, -20, 35))
    field = scan.field_of_view()
    assert (field.bottom, field.top) == pytest.approx((-20, 35), abs=0.81)
    assert not scan.projections[~scan.mask].any()


@pytest.mark.parametrize(
    ("options", "angles"),
    [
        ({"views": 3}, [-126, -20.5, 85]),
        ({"trajectory": "four"}, [90, 134, 180, 224]),
        ({"trajectory": "arc120", "views": 3}, [0, 60, 120]),
        ({"views": 3, "start": 0, "span": 360}, [0, 120, 240]),
        ({"views": 3, "machine": "xvi-medium"}, [0, 120, 240]),
        ({"angles": [30, -30]}, [30, -30]),
    ],
)
def test_presets_follow_the_trajectory(ct, options, angles):
    np.testing.assert_allclose(eureca.simulate(ct, **options).geometry.angles, angles)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"isocentre": (400, 0, 0)}, "outside the CT"),
        ({"machine": "cyberknife"}, "not a known machine"),
        ({"position": "standing"}, "not a patient position"),
        ({"photons": 0}, "photon count"),
        ({"blades": (50, -50, 0, 1)}, "close the beam"),
        ({"angles": [0, 1.57]}, "radians"),
        ({"views": 9000}, "past the limit"),
        ({"views": 5, "angles": [0, 90]}, "only one"),
    ],
)
def test_bad_options_are_refused(ct, options, cause):
    with pytest.raises(eureca.Refusal, match=cause):
        eureca.simulate(ct, **options)


def test_a_ct_that_is_not_in_hu_is_refused(ct):
    with pytest.raises(eureca.Refusal, match="air is −1000"):
        eureca.simulate(eureca.Volume(ct.hu + 1024, ct.grid), BEAM)
