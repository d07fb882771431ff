"""Results lie on the patient: never mirrored, turned or shifted."""

import numpy as np
import pytest

import eureca
from eureca import Grid
from support.analytic import BEADS, BODY, ROOM_TO_PATIENT, Ellipsoid, bead_errors, ct_of, scan_of, small_beam

ARC = np.linspace(-126, 85, 40)


@pytest.mark.parametrize("method", ["fdk", "iterative"])
@pytest.mark.parametrize(("position", "sense"), list(zip(ROOM_TO_PATIENT, [1, -1] * 4, strict=True)))
def test_beads_come_back_in_lps_for_every_patient_position(method, position, sense):
    beam = small_beam(ARC[::sense], shift_u=6, shift_v=-9, turn=2)
    result = eureca.reconstruct(scan_of(BEADS, beam, position), method, voxel=3)
    assert bead_errors(result).max() < 0.5


@pytest.mark.parametrize("rotation", [(0, 0, 0), (4, -3, 12)])
def test_a_result_lies_on_a_ct_that_is_off_the_origin_and_off_centre(tmp_path, rotation):
    offset = np.array([-210.0, 330.0, 905.0])
    ct = ct_of(
        [Ellipsoid(offset + centre, radii, mu) for centre, radii, mu in BODY],
        Grid.centred((84, 64, 60), 2, offset),
        2,
    )
    eureca.simulate(
        ct, small_beam(ARC), isocentre=offset + np.array([14, -11, 6]), rotation=rotation, position="FFP"
    ).save(tmp_path / "scan")
    eureca.reconstruct(eureca.load(tmp_path / "scan"), voxel=3).save(tmp_path / "result.nii.gz")
    assert bead_errors(eureca.load_volume(tmp_path / "result.nii.gz"), offset).max() < 0.5
    assert eureca.compare(tmp_path / "result.nii.gz", ct).psnr_db > 35


@pytest.mark.parametrize("extension", ["nii.gz", "nrrd", "mha"])
def test_a_result_is_put_on_the_reference_once(tmp_path, extension):
    isocentre = (-225.0, -226.0, -1.0)
    centred = ct_of(BODY, Grid.centred((60, 50, 44), 3, (6, 0, 3)), 2)
    reference = eureca.Volume(
        centred.hu, Grid.centred((60, 50, 44), 3, np.add(isocentre, (6, 0, 3))), isocentre=isocentre
    )
    scan = scan_of(BODY, small_beam(ARC))
    free, placed = (eureca.reconstruct(scan, "fdk", voxel=4, reference=given) for given in (None, reference))
    assert bead_errors(free).max() < 1
    assert bead_errors(placed, isocentre).max() < 1
    for number, result in enumerate((free, placed)):
        result.save(tmp_path / f"{number}.{extension}")
        score = eureca.compare(tmp_path / f"{number}.{extension}", reference).psnr_db
        assert score == pytest.approx(eureca.compare(free, centred).psnr_db, abs=0.01)


@pytest.mark.parametrize("direction", [(0, 1, 0, -1, 0, 0, 0, 0, -1), (0.8, -0.6, 0, 0.6, 0.8, 0, 0, 0, 1)])
def test_a_result_can_be_asked_for_on_any_grid(direction):
    pose = np.eye(4)
    pose[:3, :3] = np.reshape(direction, (3, 3))
    grid = Grid.centred((50, 56, 40), (2.5, 2, 3)).moved(pose)
    result = eureca.reconstruct(scan_of(BEADS, small_beam(ARC)), "fdk", grid=grid)
    assert result.grid == grid
    assert bead_errors(result).max() < 0.5


@pytest.mark.parametrize("method", ["fdk", "iterative"])
def test_a_panel_on_its_side_gives_the_same_volume(method):
    beams = small_beam(ARC), small_beam(ARC, columns=80, rows=112, pixel=(2.4, 2.6), turn=90)
    upright, turned = (eureca.reconstruct(scan_of(BODY, beam), method, voxel=3) for beam in beams)
    assert turned.field_of_view == upright.field_of_view
    assert np.abs(turned.hu - upright.hu).mean() < 1
