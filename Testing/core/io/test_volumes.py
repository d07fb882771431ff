import json
import zipfile

import numpy as np
import pytest
import SimpleITK as sitk

import eureca
from eureca.errors import NotProjections
from eureca.io import volumes
from support.analytic import BODY, scan_of, small_beam

EXTENSIONS = [".nii.gz", ".nii", ".nrrd", ".mha"]


@pytest.fixture(scope="module")
def result():
    scan = scan_of(BODY, small_beam(np.linspace(0, 120, 300), columns=28, rows=20, pixel=(10, 10)))
    placed = eureca.PatientFrame("HFP", (10, -200, 30), (0.8, -0.6, 0, 0.6, 0.8, 0, 0, 0, 1), "ct")
    return eureca.reconstruct(
        eureca.Scan(scan.projections, scan.geometry, placed), "fdk", voxel=(2, 2.5, 3), size=(90, 80, 50)
    )


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_result_reopens_whole_and_other_programs_read_it(result, tmp_path, extension):
    path = tmp_path / f"résultat 1{extension}"
    result.save(path)
    image, again = sitk.ReadImage(path), eureca.load_volume(path)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(image), result.hu)
    np.testing.assert_allclose(
        image.TransformIndexToPhysicalPoint((3, 4, 5)), result.grid.affine[:3] @ [3, 4, 5, 1], atol=1e-3
    )
    assert (again.patient, again.field_of_view, again.provenance) == (
        result.patient,
        result.field_of_view,
        result.provenance,
    )
    assert [file.name for file in tmp_path.iterdir()] == [path.name]


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_volume_that_was_cut_short_is_refused(result, tmp_path, extension):
    path = tmp_path / f"a{extension}"
    result.save(path)
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(eureca.Refusal, match="cut short"):
        eureca.load_volume(path)


def test_a_failed_write_leaves_the_old_file(result, tmp_path, monkeypatch):
    def fail(image, path):
        path.write_text("half")
        raise KeyboardInterrupt

    (tmp_path / "a.mha").write_text("old")
    monkeypatch.setattr(volumes, "write_image", fail)
    with pytest.raises(KeyboardInterrupt):
        result.save(tmp_path / "a.mha")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["halcyon_quart", "truebeam_catphan604", "obi_catphan_with_rtstruct"])
def test_vendor_series_come_out_in_place_with_their_isocentre(shared, name, caplog):
    expected = json.loads((shared / "formats/samples/expected.json").read_text())[f"vendor_dicom/{name}.zip"]
    volume = eureca.load_volume(shared / f"formats/samples/vendor_dicom/{name}.zip")
    assert (volume.hu.sum(dtype=float), volume.position) == (expected["hu_zyx"]["sum"], "HFS")
    grid = volume.grid
    assert [*grid.origin, *grid.spacing, *grid.direction] == pytest.approx(
        expected["origin_lps"] + expected["spacing"] + expected["direction"], abs=1e-4
    )
    assert volume.find_isocentre() == pytest.approx(
        (expected["rtstruct_points_lps"] or {}).get("AcqIsocenter", [0, 0, 0])
    )
    assert not caplog.text  # the OBI sample has invalid values, which must not be quoted


def test_a_series_with_a_missing_slice_is_refused(shared, tmp_path):
    with zipfile.ZipFile(shared / "formats/samples/vendor_dicom/truebeam_catphan604.zip") as archive:
        archive.extractall(
            tmp_path, [name for number, name in enumerate(sorted(archive.namelist())) if number != 40]
        )
    with pytest.raises(eureca.Refusal, match="one may be missing"):
        eureca.load_volume(tmp_path)


def test_a_vendor_series_is_not_taken_for_projections(shared):
    with pytest.raises(NotProjections, match="simulate"):
        eureca.load(shared / "formats/samples/vendor_dicom/halcyon_quart.zip")
