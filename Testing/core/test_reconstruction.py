import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import eureca
from eureca.geometry import MACHINES
from support.analytic import BODY, scan_of, small_beam


@pytest.fixture(scope="module")
def scan():
    return scan_of(BODY, small_beam(np.linspace(-126, 85, 12)))


def with_pixel(scan, value):
    projections = scan.projections.copy()
    projections[3, 5, 7] = value
    return replace(scan, projections=projections)


def with_beam(scan, **changes):
    return replace(scan, geometry=scan.geometry.replace(**changes))


BAD_SCANS = {
    "NaN or infinity, the first at 291.5°": lambda scan: with_pixel(scan, np.nan),
    "NaN or infinity": lambda scan: with_pixel(scan, np.inf),
    "one view": lambda scan: scan[0],
    "different angles": lambda scan: scan[[2, 2]],
    "radians": lambda scan: with_beam(scan, angles=np.radians(scan.geometry.angles)),
    "millimetres": lambda scan: with_beam(scan, sad=100),
    "a tenth of a linac": lambda scan: with_beam(scan, pixel=(0.0388, 0.0388)),
    "not line integrals": lambda scan: replace(scan, projections=5e4 * np.exp(-scan.projections)),
    "Convert counts": lambda scan: replace(scan, projections=-scan.projections),
    "does not reach the central ray": lambda scan: with_beam(scan, shift_u=200),
    "Every ray": lambda scan: replace(scan, mask=np.zeros(scan.geometry.shape, bool)),
    "one image for each angle": lambda scan: replace(scan, projections=scan.projections[1:]),
}


@pytest.mark.parametrize("cause", BAD_SCANS)
def test_a_bad_scan_is_refused_before_the_work_starts(scan, cause):
    with pytest.raises(eureca.Refusal, match=cause):
        eureca.reconstruct(BAD_SCANS[cause](scan), progress=lambda *_: pytest.fail("the work started"))


def test_a_pitch_given_at_the_isocentre_is_caught():
    beam = MACHINES["halcyon"].geometry([0, 90]).replace(pixel=(0.7273, 0.7273))
    with pytest.raises(eureca.Refusal, match=r"pitch at the panel: 1\.12 mm"):
        eureca.reconstruct(eureca.Scan(np.ones(beam.shape), beam, eureca.PatientFrame("HFS")))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "art"}, "not a method"),
        ({"method": "fdk", "model": "eureca_main"}, "uses no model"),
        ({"device": "tpu"}, "not a device"),
        ({"voxel": 0}, "voxel size"),
        ({"voxel": float("nan")}, "voxel size"),
        ({"size": (4000, 4000, 4000)}, "past the limit"),
        ({"size": (64, 0, 64)}, "grid size"),
        ({"grid": eureca.Grid.centred((8, 8, 8), 2, (0, 0, 900))}, "outside the field of view"),
    ],
)
def test_bad_options_are_refused(scan, options, cause):
    with pytest.raises(eureca.Refusal, match=cause):
        eureca.reconstruct(scan, **options)


@pytest.mark.parametrize("method", ["fdk", "iterative"])
@pytest.mark.parametrize(
    ("span", "views", "shift", "warning"),
    [
        (90, 30, 0, "cover 90°"),
        (120, 30, 0, "cover 120°"),
        (180, 30, 0, "cover 180°"),
        (200, 30, -100, "half fan"),
        (90, 2, 0, "2 views"),
    ],
)
def test_an_incomplete_scan_gives_a_finite_volume_and_a_plain_warning(
    caplog, method, span, views, shift, warning
):
    scan = scan_of(BODY, small_beam(np.linspace(0, span, views), shift_u=shift))
    result = eureca.reconstruct(scan, method, voxel=6)
    assert -6000 < result.hu.min() < result.hu.max() < 6000
    assert any(warning in text for text in result.warnings)
    assert warning in caplog.text


@pytest.mark.parametrize(
    ("angles", "shift", "warning"),
    [(np.r_[-126:-70:3, 21:85:3], 0, "range of directions"), (np.arange(0, 340, 3), -100, "have a gap")],
)
def test_a_hole_in_the_views_gives_a_warning(angles, shift, warning):
    assert (
        warning
        in eureca.reconstruct(scan_of(BODY, small_beam(angles, shift_u=shift)), "fdk", voxel=8).warnings[0]
    )


def test_a_complete_scan_has_no_warnings(scan):
    assert eureca.reconstruct(scan, "fdk", voxel=6).warnings == ()


@pytest.mark.parametrize(
    ("machine", "size", "voxel"),
    [
        ("halcyon", (256, 256, 128), 2),
        ("truebeam-half-fan", (234, 234, 100), 2),
        ("truebeam-full-fan", (132, 132, 100), 2),
    ],
)
def test_the_default_grid_fits_the_machine(machine, size, voxel):
    beam = MACHINES[machine].geometry([0, 120, 240])
    result = eureca.reconstruct(
        eureca.Scan(np.full(beam.shape, 0.1), beam, eureca.PatientFrame("HFS")), "fdk"
    )
    assert result.grid == eureca.Grid.centred(size, voxel)


def test_a_small_field_gets_finer_voxels(scan):
    assert eureca.coverage(scan).grid.spacing == (1, 1, 1)


def test_progress_rises_to_one_and_can_cancel(scan):
    fractions = []
    eureca.reconstruct(scan, voxel=6, progress=lambda fraction, step: fractions.append(fraction))
    assert len(fractions) > 50
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1

    def cancel(fraction, step):
        if fraction > 0.5:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        eureca.reconstruct(scan, voxel=6, progress=cancel)


def test_the_classical_methods_do_not_import_torch():
    script = """import sys, eureca
scan = eureca.simulate(eureca.torso_phantom(6), views=4)
eureca.reconstruct(scan, "fdk", voxel=16), eureca.reconstruct(scan, voxel=16)
sys.exit("torch" in sys.modules)"""
    assert (
        subprocess.run(
            [sys.executable, "-c", script], cwd=Path(eureca.__file__).parents[1], check=False
        ).returncode
        == 0
    )
