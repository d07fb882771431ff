from dataclasses import replace

import numpy as np
import pytest

import eureca
from eureca.geometry import MACHINES
from eureca.methods.iterative import pyramid, rays
from eureca.methods.iterative.merging import merged
from eureca.methods.iterative.noise import noise_in_air
from support.analytic import (
    BEADS,
    BODY,
    WATER,
    Ellipsoid,
    bead_errors,
    ct_of,
    cylinder,
    line_integrals,
    points,
    region_mean,
    scan_of,
    small_beam,
)

SPARSE = small_beam(np.linspace(-126, 85, 20))


def noisy(scan, photons):
    counts = np.random.default_rng(0).poisson(photons * np.exp(-scan.projections))
    return eureca.Scan(np.log(photons / np.maximum(counts, 1)), scan.geometry, scan.patient)


@pytest.mark.parametrize(("photons", "psnr"), [(None, 37), (2000, 34)])
def test_it_recovers_a_phantom_that_fdk_cannot(photons, psnr):
    scan = noisy(scan_of(BODY, SPARSE), photons) if photons else scan_of(BODY, SPARSE)
    result, fdk = (eureca.reconstruct(scan, method, voxel=3) for method in ("iterative", "fdk"))
    truth = ct_of(BODY, result.grid)
    assert eureca.compare(result, truth).psnr_db > max(psnr, eureca.compare(fdk, truth).psnr_db + 6)
    assert abs(region_mean(result, (10, 15, -10))) < 15


@pytest.mark.parametrize("photons", [1e3, 1e5])
def test_the_noise_estimate_finds_the_photon_count(photons):
    area = np.prod(SPARSE.pixel) / 1.5**2
    assert noise_in_air(noisy(scan_of(cylinder(150), SPARSE), photons)) == pytest.approx(
        area / photons, rel=0.2
    )


@pytest.mark.parametrize("budget", [12_000_000, 0], ids=["all at full resolution", "outside held coarse"])
def test_a_patient_longer_and_wider_than_the_grid_leaves_no_bright_edge(monkeypatch, budget):
    monkeypatch.setattr(pyramid, "_WHOLE_PATIENT_VOXELS", budget)
    shapes = [*cylinder(170), Ellipsoid((60, 0, 40), (15, 15, 15), WATER)]
    result = eureca.reconstruct(scan_of(shapes, SPARSE), "iterative", size=(24, 20, 10), voxel=2.5)
    faces = [result.hu.take(end, axis) for axis in range(3) for end in (0, -1)]
    assert max(np.abs(face).mean() for face in faces) < 10


def test_a_small_object_far_from_the_patient_is_not_cropped_away():
    speck = Ellipsoid((-75, 40, 41), (1.8, 1.8, 1.8), WATER)
    beam = small_beam(SPARSE.angles, columns=224, rows=160, pixel=(1.3, 1.2))
    result = eureca.reconstruct(scan_of([BEADS[0], speck], beam), "iterative", voxel=2)
    assert region_mean(result, speck.centre, 4) > -800


def test_voxels_finer_than_the_pixels_leave_no_holes():
    coarse = small_beam(np.linspace(-126, 85, 40), columns=36, rows=26, pixel=(8, 8))
    result = eureca.reconstruct(scan_of(BODY, coarse), "iterative", voxel=2.5)
    assert bead_errors(result).max() < 1.25
    assert result.hu[np.linalg.norm(points(result.grid) - (10, 15, -10), axis=-1) < 15].std() < 30


def test_what_no_ray_crossed_is_air():
    result = eureca.reconstruct(scan_of(cylinder(150), SPARSE), "iterative", size=(50, 50, 60), voxel=4)
    assert np.all(result.hu[:10] == -1000)
    assert abs(result.hu[30, 25, 25]) < 10


def test_two_views_put_nothing_in_the_corners_that_one_of_them_misses():
    result = eureca.reconstruct(scan_of(BODY, small_beam([45, 135])), "iterative", size=(60, 60, 30), voxel=4)
    x, y, _ = result.grid.coordinates()
    assert result.hu[:, np.hypot(x, y)[0] > 115].max() < -990


def dense(**changes):
    """Views 0.3° apart, through 0°, in falling order."""
    return small_beam(np.linspace(100, -111, 700) % 360, columns=24, rows=12, pixel=(12, 12), **changes)


def test_merged_views_hold_the_line_integrals_of_their_geometry():
    scan = merged(scan_of(BODY, dense(shift_u=np.linspace(-9, 9, 700))), 2)
    assert 200 <= len(scan) < 240
    assert np.abs(np.asarray(scan.projections) - line_integrals(BODY, scan.geometry)).mean() < 5e-4


@pytest.mark.parametrize(
    ("beam", "voxel"),
    [(dense(), 0.3), (dense(shift_u=[-5, 5] * 350), 2), (dense()[:399], 50)],
    ids=["fine voxels", "a panel that jumps", "few views"],
)
def test_views_that_tell_different_things_stay_apart(beam, voxel):
    assert len(merged(scan_of(BODY, beam), voxel)) == len(beam)


def test_masked_values_never_leak_into_merged_views():
    scan = scan_of(BODY, dense())
    mask = np.random.default_rng(0).random(scan.geometry.shape) > 0.2
    scan = merged(replace(scan, projections=np.where(mask, 2.0, np.nan), mask=mask), 2)
    assert 0.8 < scan.mask.mean() < 1
    np.testing.assert_allclose(np.asarray(scan.projections)[scan.mask], 2, rtol=1e-6)


def test_a_long_scan_gives_the_same_whether_or_not_its_weights_are_kept(monkeypatch):
    monkeypatch.setattr(pyramid, "_WHOLE_PATIENT_VOXELS", 0)
    scan, results = noisy(scan_of(cylinder(170), dense()), 1e4), []
    for kept in (0, 1000):
        monkeypatch.setattr(rays, "_KEPT_VIEWS", kept)
        results.append(eureca.reconstruct(scan, "iterative", size=(8, 8, 4), voxel=8).hu)
    np.testing.assert_array_equal(*results)
    assert abs(results[0].mean()) < 15


@pytest.mark.slow
def test_a_half_fan_of_many_subsets_converges(shared):
    """With the momentum held at 0.7 this scores 37 dB, and at 0.9 it swings to 34."""
    ct = eureca.load_volume(shared / "ct/val/abdomen_05_fine.nii.gz")
    beam = MACHINES["truebeam-half-fan"].geometry(np.arange(200) * 1.8)
    scan = eureca.simulate(ct, beam.window(range(0, 768, 4), range(0, 1024, 4)))
    assert eureca.compare(eureca.reconstruct(scan, "iterative"), ct).psnr_db > 39
