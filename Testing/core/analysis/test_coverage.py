import numpy as np
import pytest

import eureca
from support.analytic import ROOM_TO_PATIENT, points, small_beam


@pytest.mark.parametrize(("seed", "position"), list(enumerate(ROOM_TO_PATIENT)))
def test_the_maps_agree_with_projecting_every_voxel(seed, position):
    random = np.random.default_rng(seed)
    beam = small_beam(
        random.uniform(0, 360, 7), shift_u=random.uniform(-60, 60), shift_v=random.uniform(-20, 20)
    )
    mask = np.ones(beam.shape[1:], bool)
    mask[:10] = False
    scan = eureca.Scan(
        np.zeros(beam.shape), beam, eureca.PatientFrame(position, (30, -200, 8), coordinates="ct"), mask
    )
    coverage = eureca.coverage(scan, size=(30, 28, 20), voxel=9)

    x, y, z = ((points(coverage.grid) - (30, -200, 8)) @ np.array(ROOM_TO_PATIENT[position])).transpose(
        3, 0, 1, 2
    )[..., None]
    phi = np.radians(beam.angles)
    zoom = 1500 / (1000 - x * np.sin(phi) - z * np.cos(phi))
    u, v = zoom * (x * np.cos(phi) - z * np.sin(phi)) - beam.shift_u, zoom * y - beam.shift_v
    seen = (np.abs(u) <= 56 * 2.6) & (v >= -40 * 2.4) & (v <= 30 * 2.4)
    count = seen.sum(axis=-1)
    spread = np.where(count > 0, 1 - np.abs((seen * np.exp(2j * phi)).sum(axis=-1)) / np.maximum(count, 1), 0)
    np.testing.assert_array_equal(coverage.views, count)
    np.testing.assert_allclose(coverage.spread, spread, atol=1e-5)
    np.testing.assert_allclose(coverage.kappa, 1 - np.exp(-count * (0.1 + spread) / 10), atol=1e-5)
    assert coverage.measured.any()
    assert beam.is_half_fan or (count[coverage.measured] == 7).all()
