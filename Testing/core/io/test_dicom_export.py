import json
import shutil
import subprocess

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

import eureca
from eureca.errors import Misoriented
from support import exports
from support.analytic import BODY, bead_errors, ct_of, scan_of, small_beam

CENTRE = (50.0, -120.0, 30.0)


@pytest.fixture(scope="module")
def scan():
    return scan_of(BODY, small_beam(np.linspace(-126, 85, 40)), "FFP")


@pytest.fixture
def vendor(tmp_path):
    hu = ct_of(BODY, eureca.Grid.centred((56, 50, 40), 3), 2).hu
    exports.ct_series(
        tmp_path / "vendor", eureca.Volume(hu, eureca.Grid.centred((56, 50, 40), 3, CENTRE)), "FFP"
    )
    return tmp_path / "vendor"


def test_the_series_joins_the_references_study_and_lies_on_it(scan, vendor, tmp_path):
    result = eureca.reconstruct(scan, "fdk", size=(60, 50, 30), voxel=(2.5, 3, 4))
    result.save_dicom(tmp_path / "out", vendor)
    image = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path / "out")))
    grid = eureca.Grid(image.GetSize(), image.GetSpacing(), image.GetOrigin(), image.GetDirection())
    np.testing.assert_allclose(sitk.GetArrayFromImage(image), result.hu, atol=0.5)
    assert bead_errors(eureca.Volume(sitk.GetArrayFromImage(image), grid), CENTRE).max() < 1
    header = pydicom.dcmread(tmp_path / "out/CT0001.dcm")
    assert (header.StudyInstanceUID, header.FrameOfReferenceUID, header.PatientID) == (
        "2.25.1",
        "2.25.3",
        exports.IDENTIFIER,
    )
    assert header.SeriesInstanceUID != "2.25.2"
    assert (header.ImageType[0], header.PatientPosition) == ("DERIVED", "FFP")
    assert "RESEARCH" in header.SeriesDescription
    assert json.loads(header.ImageComments) == result.provenance


@pytest.mark.skipif(shutil.which("dciodvfy") is None, reason="dciodvfy (dicom3tools) is not installed")
@pytest.mark.parametrize("joined", [True, False])
def test_the_series_is_valid_dicom(scan, vendor, tmp_path, joined):
    eureca.reconstruct(scan, "fdk", voxel=7.3).save_dicom(tmp_path / "out", vendor if joined else None)
    report = subprocess.run(
        ["dciodvfy", tmp_path / "out/CT0002.dcm"], capture_output=True, text=True, check=False
    )
    assert "CTImage" in report.stderr
    assert (report.returncode, "Error" in report.stderr) == (0, False), report.stderr


def test_a_mirrored_result_is_not_exported(scan, vendor, tmp_path):
    wrong = eureca.reconstruct(
        eureca.Scan(scan.projections, scan.geometry, eureca.PatientFrame("HFP")),
        "fdk",
        voxel=4,
        reference=vendor,
    )
    assert "mirrored" in wrong.warnings[-1]
    for reference in (vendor, None):
        with pytest.raises(Misoriented):
            wrong.save_dicom(tmp_path / "out", reference)
    assert not (tmp_path / "out").exists()


def test_a_folder_in_use_is_not_written_to(scan, vendor):
    with pytest.raises(eureca.Refusal, match="in use"):
        eureca.reconstruct(scan, "fdk", voxel=8).save_dicom(vendor)
