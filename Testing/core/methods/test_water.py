"""Water reads 0 HU on every kind of scan, whichever way the gantry turns."""

import numpy as np
import pytest

import eureca
from eureca.io.formats.rtk_geometry import read_geometry
from support.analytic import cylinder, region_mean, ring_means, scan_of

SHORT_SCAN, FULL_TURN = np.linspace(-126, 85, 50), np.arange(50) * 7.2
METHODS = ["fdk", "iterative"]


def strip(angles, width=860, pitch=2.24, **changes):
    """A panel of a few rows: enough for a cylinder."""
    settings = {"sad": 1000, "sdd": 1540, "columns": round(width / pitch), "rows": 16, "pixel": (pitch, 3)}
    return eureca.ConeBeam(angles, **settings | changes)


def water_regions(result, radius):
    places = [
        (0, 0, 0),
        *((radius * np.cos(turn), radius * np.sin(turn), 0) for turn in np.arange(8) * np.pi / 4),
    ]
    return np.array([region_mean(result, place) for place in places])


@pytest.mark.parametrize("voxel", [1, 2, 5])
@pytest.mark.parametrize("sense", [1, -1])
@pytest.mark.parametrize(
    "angles", [SHORT_SCAN, FULL_TURN, np.linspace(170, 381, 400)], ids=["short", "full", "dense"]
)
def test_fdk_gives_true_hu_at_any_voxel_size_and_view_count(angles, sense, voxel):
    scan = scan_of(cylinder(200), strip(angles[::sense], pitch=1.12))
    result = eureca.reconstruct(scan, "fdk", size=(240 // voxel, 240 // voxel, 3), voxel=voxel)
    assert np.abs(water_regions(result, 75)).max() < 20


@pytest.mark.parametrize("seed", range(4))
def test_fdk_weighs_uneven_gaps(seed):
    dense = scan_of(cylinder(200, (15, -10, 0)), strip(np.linspace(-126, 85, 212)))
    result = eureca.reconstruct(dense.select(50, "half-scan", seed), "fdk", size=(128, 128, 3))
    assert np.abs(water_regions(result, 60)).max() < 20


def test_the_attenuation_of_water_sets_the_scale():
    scan = scan_of(cylinder(200), strip(SHORT_SCAN))
    softer = eureca.Scan(scan.projections, scan.geometry, scan.patient, mu_water=0.025)
    assert region_mean(eureca.reconstruct(softer, "fdk", size=(32, 32, 3)), (0, 0, 0)) == pytest.approx(
        -200, abs=10
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_tiny_offset_does_not_make_a_half_fan(method):
    scan = scan_of(cylinder(200), strip(np.linspace(0, 200, 100), width=398, sdd=1500, shift_u=0.2))
    result = eureca.reconstruct(scan, method, voxel=4)
    left, right = (region_mean(result, (side, 0, 0), 40) for side in (60, -60))
    assert abs(left - right) < 10
    assert result.provenance.get("weighting", "Parker") == "Parker"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("sense", [1, -1])
@pytest.mark.parametrize("shift", [-160, 148])
def test_a_half_fan_is_flat_on_either_side_and_in_either_direction(method, sense, shift):
    beam = strip(sense * np.arange(120) * 3.0, width=397, sdd=1500, shift_u=shift)
    result = eureca.reconstruct(scan_of(cylinder(400), beam), method, voxel=4)
    assert np.abs(ring_means(result, np.arange(10, 190, 20))).max() < 10
    assert np.abs(water_regions(result, 170)).max() < 20


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("make", "width", "views", "field", "diameter"),
    [("varian", 397.3, None, 465, 400), ("elekta", 409.6, None, 408, 360), ("elekta", 409.6, 60, 408, 360)],
)
def test_measured_half_fan_trajectories_are_flat_over_the_whole_field(
    shared, method, make, width, views, field, diameter
):
    path = shared / f"formats/samples/rtk_geometry/geometry_{make}.xml"
    beam, _ = read_geometry(path, make, (192, 16), (width / 192, 4))
    result = eureca.reconstruct(scan_of(cylinder(diameter), beam).select(views), method, voxel=4)
    assert 2 * result.field_of_view.radius == pytest.approx(field, abs=2)
    profile = ring_means(result, np.arange(10, diameter / 2 - 15, 5))
    assert np.abs(profile).max() < 20
    assert np.abs(np.diff(profile)).max() < 5  # no step at the edge of the overlap


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("centre", [(0, 0, 0), (25, -15, 0)])
def test_a_patient_wider_than_the_field_leaves_no_rim(method, centre):
    beam = strip(np.linspace(0, 200, 100), width=397.3, sdd=1500)
    result = eureca.reconstruct(scan_of(cylinder(400, centre), beam), method, voxel=4)
    assert np.abs(ring_means(result, [10, 40, 70, 100, 120])).max() < 20
    assert np.abs(water_regions(result, 110)).max() < 30
    assert 2 * result.field_of_view.radius == pytest.approx(263, abs=1)
    water = eureca.Volume(np.zeros(result.grid.shape), result.grid)
    assert eureca.compare(result, water).soft_tissue_mae_hu < 20  # the corners are left out


@pytest.mark.parametrize("method", METHODS)
def test_masked_rays_are_not_taken_for_air(method):
    scan = scan_of(cylinder(260), strip(np.linspace(-126, 85, 60), rows=40))
    mask = np.ones(scan.geometry.shape, bool)
    mask[:, :9] = mask[:, :, :115] = mask[:, :, -115:] = False  # blades that cut the cylinder
    mask[:, :, 200] = mask[7] = mask[20, 15:25, 150:170] = False  # a dead column, frame and patch
    masked = eureca.Scan(np.where(mask, scan.projections, np.nan), scan.geometry, scan.patient, mask)
    result = eureca.reconstruct(masked, method, voxel=2)
    assert np.abs(water_regions(result, 80)).max() < 20
    assert result.field_of_view.top == pytest.approx(11 * 3 / 1.54)
