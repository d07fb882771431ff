"""The scans are exact line integrals, and the right results are the shapes averaged over each voxel."""

import base64
import io
import re
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

import eureca
from eureca.geometry import POSITIONS
from support.analytic import BODY, WATER, Ellipsoid, attenuation, cylinder, scan_of, small_beam

ANGLES = np.linspace(-126, 85, 12)
GRID = eureca.Grid.centred((60, 56, 44), 3)
SCAN = scan_of(BODY, small_beam(ANGLES))


@cache
def hu_of(shapes, grid):
    return 1000 * (attenuation(shapes, grid, 2) / WATER - 1)


def result_of(scan, /, shapes=BODY, grid=GRID, **provenance):
    """As if made from every other view. `grid` is about the isocentre."""
    made = {"angles": (scan.geometry.angles[::2] % 360).tolist(), "mu_water": WATER, "method": "true"}
    return eureca.Reconstruction(
        hu_of(tuple(shapes), grid),
        grid.moved(scan.patient.to_world),
        patient=scan.patient,
        field_of_view=scan.field_of_view(),
        provenance=made | {"views": 6, "seconds": 0} | provenance,
    )


def assert_right(trust):
    assert trust.agrees and not trust.warnings
    assert max(of.rms_mm / of.expected_mm for of in (trust.used, trust.unused)) < 1.5


@pytest.mark.parametrize("position", POSITIONS)
def test_in_every_position_the_truth_agrees_and_its_mirror_image_does_not(position):
    scan = scan_of(BODY, small_beam(ANGLES, shift_u=9, shift_v=-6), position)
    result = result_of(scan)
    assert_right(eureca.assess(result, scan))
    mirrored = eureca.assess(replace(result, hu=result.hu[:, :, ::-1]), scan)
    assert mirrored.agrees is False
    assert "disagrees with the measurements" in mirrored.verdict


@pytest.mark.parametrize("seed", range(4))
def test_the_truth_agrees_wherever_it_is_placed_and_however_its_grid_lies(seed):
    rng = np.random.default_rng(seed)
    turn = Rotation.from_rotvec(rng.normal(0, 0.05, 3)).as_matrix()
    patient = eureca.PatientFrame("HFS", tuple(rng.uniform(-500, 500, 3)), tuple(turn.ravel()), "reference")
    pose = np.eye(4)
    pose[:3, :3] = [turn.T, np.diag([-1, 1, -1]), np.eye(3)[[2, 0, 1]], np.eye(3)][seed]
    scan = replace(scan_of(BODY, small_beam(ANGLES, turn=[0, 2, 90, 180][seed])), patient=patient)
    assert_right(eureca.assess(result_of(scan, grid=eureca.Grid.centred((44, 44, 44), 4).moved(pose)), scan))


@pytest.mark.parametrize(
    ("shapes", "beam", "grid", "outside"),
    [
        (BODY + cylinder(260), {}, GRID, True),
        (BODY, {}, eureca.Grid.centred((24, 24, 20), 3, (15, 0, 0)), True),
        (BODY + cylinder(40, (0, 160, 0)), {}, GRID, False),
        (BODY + cylinder(120), {}, eureca.Grid.centred((60, 56, 12), 3), False),
        (BODY, {"angles": np.arange(12) * 30, "shift_u": 50, "columns": 60}, GRID, False),
    ],
    ids=["truncated", "small grid", "arm", "long", "half fan"],
)
def test_what_the_rays_cross_outside_the_result_is_not_held_against_it(shapes, beam, grid, outside):
    scan = scan_of(shapes, small_beam(**{"angles": ANGLES} | beam))
    trust = eureca.assess(result_of(scan, shapes, grid), scan)
    assert_right(trust)
    assert not outside or "That check is weak" in trust.verdict


def test_noise_is_expected_and_masked_rays_are_ignored():
    rng, mask = np.random.default_rng(0), np.ones(SCAN.geometry.shape, bool)
    mask[:, :25], mask[:, :, 40:47], mask[3] = False, False, False
    noisy = np.log(2000 / rng.poisson(2000 * np.exp(-SCAN.projections)))
    scan = replace(SCAN, projections=np.where(mask, noisy, np.nan), mask=mask)
    trust = eureca.assess(result_of(scan), scan)
    assert_right(trust)
    assert trust.used.rms_mm > 2 * eureca.assess(result_of(SCAN), SCAN).used.rms_mm
    assert (trust.used.views, trust.unused.views) == (6, 5)


def test_the_residual_is_in_mm_of_water():
    """Every ray is 0.1 short, which is 5 mm of water."""
    trust = eureca.assess(result_of(SCAN), replace(SCAN, projections=SCAN.projections - 0.1))
    assert trust.used.rms_mm == pytest.approx(5, rel=0.05)


@pytest.mark.parametrize("mu", [0.012, -0.012], ids=["invented", "erased"])
def test_a_structure_that_was_not_measured_is_caught(mu):
    assert (
        eureca.assess(result_of(SCAN, [*BODY, Ellipsoid((20, 10, 0), (20, 20, 20), mu)]), SCAN).agrees
        is False
    )


def test_two_views_are_fitted_but_miss_the_others():
    trust = eureca.assess(eureca.reconstruct(SCAN[[0, 5]], "iterative", voxel=6), SCAN)
    assert trust.agrees
    assert "misses the views that were not used" in trust.verdict
    assert eureca.assess(result_of(SCAN), SCAN[::2]).unused is None


def test_a_single_slice_is_not_judged_and_another_scan_is_refused():
    trust = eureca.assess(result_of(SCAN, grid=eureca.Grid.centred((60, 56, 1), 3, (0, 0, 30))), SCAN)
    assert trust.agrees is None
    assert "could not be checked" in trust.verdict
    with pytest.raises(eureca.Refusal, match="other views"):
        eureca.assess(result_of(SCAN), SCAN[1::2])


def test_a_method_that_fits_a_measured_scan_agrees_with_it(shared):
    scan = eureca.load(shared / "formats/samples/bench_cylinder", axes="iec", position="HFS")
    assert eureca.assess(eureca.reconstruct(scan.select(30), "iterative", voxel=2), scan).agrees


def test_another_methods_error_map_marks_where_it_is_wrong():
    beam = small_beam(np.linspace(-126, 85, 20), columns=56, rows=40, pixel=(2.6, 2.4))
    shapes, grid = [Ellipsoid((0, 0, 0), (36, 30, 24), WATER)], eureca.Grid.centred((48, 48, 32), 2)
    scan = scan_of(shapes, beam)
    result = result_of(scan, [*shapes, Ellipsoid((10, 0, 0), (9, 9, 9), 0.01)], grid)
    error = np.abs(result.hu - hu_of(tuple(shapes), grid))
    estimate = eureca.with_error_estimate(result, scan).error_hu
    assert estimate[error > 450].min() > 400
    assert np.median(estimate[(error == 0) & (result.hu == 0)]) < 150


def test_the_report_is_one_page_in_which_text_stays_text(tmp_path):
    unfamiliar = {"used": True, "note": "", "unfamiliar": ["It is <script>alert(1)</script>."]}
    result = result_of(SCAN, prior=unfamiliar, scan={"calibration": '"><img src=http://x>'})
    result = replace(result, error_hu=np.full(GRID.shape, 42, np.float32), sources=(tmp_path / "Doe^Jane",))
    eureca.write_report(tmp_path / "r.html", result, SCAN, reference=eureca.Volume(result.hu + 10, GRID))
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    for text in ("unlike the model", "&lt;script&gt;", "±42 HU", "calibrated on simulation", "-10.0 HU"):
        assert text in page
    assert not re.search("<script|<img src=h|Doe.Jane", page)
    pictures = re.findall(r'src="data:image/png;base64,([^"]+)"', page)
    assert len(pictures) == page.count("<img") == 6
    assert np.array(Image.open(io.BytesIO(base64.b64decode(pictures[0])))).std() > 30


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["thorax_10_fine", "abdomen_05_fine", "thorax_11", "pelvis_05", "headneck_01"]
)
def test_a_real_ct_is_never_called_wrong_on_its_own_scan(shared, name):
    """With -s, it prints the ratios that docs/trust.md gives."""
    ct = eureca.load_volume(shared / f"ct/val/{name}.nii.gz")
    for machine, photons in product(("halcyon", "xvi-small", "truebeam-half-fan"), (None, 2e4)):
        scan = eureca.simulate(ct, machine, views=16, photons=photons, rotation=(2, -3, 4))
        placed = eureca.reconstruct(scan[::2], "fdk", voxel=2)
        true = ct.on(placed.grid)
        trusts = [
            eureca.assess(replace(placed, hu=hu), scan)
            for hu in (true, 1.05 * true + 50, 0.95 * true - 50, np.roll(true, 2, axis=2))
        ]
        print(name, machine, photons, [round(each.used.rms_mm / each.used.expected_mm, 2) for each in trusts])
        assert trusts[0].agrees and not trusts[0].warnings
        assert machine != "halcyon" or not (trusts[1].agrees or trusts[3].agrees)
