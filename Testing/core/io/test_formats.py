"""What holds for every format of export."""

import json
import logging
import shutil
import zipfile

import numpy as np
import pytest

import eureca
from eureca.analysis.summary import scan_summary
from eureca.io.scans import OrientationNeeded
from support import exports
from support.analytic import BEADS, BODY, bead_errors, ct_of

PLAIN = eureca.Corrections(scatter=0, beam_hardening=False)


@pytest.mark.parametrize("position", ["HFS", "HFP", "FFS"])
@pytest.mark.parametrize("sense", [1, -1])
def test_three_beads_come_back_in_lps(export, kind, position, sense):
    folder, options, _ = export(kind, 40, BEADS, position, sense)
    assert (
        bead_errors(
            eureca.reconstruct(eureca.load(folder, **options), "fdk", size=(64, 64, 48), voxel=2)
        ).max()
        < 0.5
    )


def test_the_line_integrals_and_geometry_come_back(export, kind):
    folder, options, truth = export(kind)
    scan = eureca.load(folder, **options, corrections=None if kind == "hdf5" else PLAIN)
    np.testing.assert_allclose(scan.geometry.vectors(), truth.geometry.vectors(), atol=1e-3)
    np.testing.assert_allclose(scan.projections, truth.projections, atol=0.01 if kind == "hnd" else 0.002)


def test_an_untidy_zip_gives_the_same_scan(export, kind, tmp_path):
    folder, options, _ = export(kind)
    with zipfile.ZipFile(tmp_path / "Épreuve 1.ZIP", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in filter(lambda path: path.is_file(), folder.rglob("*")):
            archive.write(file, f"année 2/copy/{str(file.relative_to(folder)).upper()}")
            archive.writestr(f"__MACOSX/._{file.name}", file.read_bytes()[:200])
        archive.writestr("année 2/Thumbs.db", b"\xd0\xcf")
        archive.writestr("année 2/notes.txt", "scanned on Monday")
    tidy, untidy = (eureca.load(path, **options) for path in (folder, tmp_path / "Épreuve 1.ZIP"))
    assert untidy.geometry == tidy.geometry
    np.testing.assert_array_equal(untidy.projections, tidy.projections)


def test_a_converted_scan_reopens_the_same_and_needs_no_options(export, kind, tmp_path):
    folder, options, _ = export(kind, position="FFP")
    scan = eureca.load(folder, **options)
    scan.save(tmp_path / "native")
    again = eureca.load(tmp_path / "native")
    np.testing.assert_array_equal(again.projections, scan.projections)
    np.testing.assert_array_equal(again.mask, scan.mask)
    assert (again.patient, again.mu_water, again.history) == (scan.patient, scan.mu_water, scan.history)


def test_no_identity_reaches_a_log_summary_or_result(export, kind, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    folder, options, _ = export(kind, 6, name=exports.IDENTIFIER)
    scan = eureca.load(folder, **options)
    eureca.reconstruct(scan, "fdk", voxel=16).save(tmp_path / "result.nii")
    scan.save(tmp_path / "native")
    written = [(tmp_path / name).read_text("latin-1") for name in ("result.nii", "native/scan.json")]
    for text in (caplog.text, json.dumps(scan_summary(scan)), *written):
        assert text
        assert exports.IDENTIFIER not in text
        assert "Zzyzx" not in text


@pytest.mark.parametrize(
    ("kind", "missing"),
    [("xim", "position"), ("his", "position"), ("hdf5", "position"), ("rt_image", "axes")],
)
def test_orientation_is_never_guessed(export, kind, missing):
    with pytest.raises(OrientationNeeded) as refusal:
        eureca.load(export(kind, 3)[0])
    assert refusal.value.missing == (missing,)


def test_a_vendor_series_in_the_export_gives_the_position_and_the_place(export):
    folder, _, _ = export("hdf5", 40, position="FFS")
    offset = np.array([100.0, -200, 50])
    vendor = ct_of(BODY, eureca.Grid.centred((60, 60, 40), 3), 2)
    exports.ct_series(
        folder / "recon_vol", eureca.Volume(vendor.hu, eureca.Grid.centred((60, 60, 40), 3, offset)), "FFS"
    )
    scan = eureca.load(folder)
    result = eureca.reconstruct(scan, voxel=4)
    assert bead_errors(result, offset).max() < 1
    assert eureca.compare(result, scan.reference).psnr_db > 33


@pytest.mark.parametrize(
    ("kind", "pattern", "name"),
    [
        ("xim", "Proj_00005.xim", None),
        ("hnd", "Proj_00005.hnd", None),
        ("hdf5", "Proj_00005.hdf", None),
        ("his", "00006.*", "Frame 6"),
    ],
)
def test_a_frame_cut_short_is_named_and_angles_stay_paired(export, caplog, kind, pattern, name):
    folder, options, truth = export(kind, 20)
    whole = np.asarray(eureca.load(folder, **options).projections)
    file = next(folder.rglob(pattern))
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    scan = eureca.load(folder, **options)
    assert f"{name or pattern}" in caplog.text
    np.testing.assert_allclose(scan.geometry.angles % 360, np.delete(truth.geometry.angles, 5) % 360)
    np.testing.assert_allclose(scan.projections, np.delete(whole, 5, axis=0), atol=0.02)


def test_only_the_chosen_frames_are_decoded_and_changed_files_are_noticed(export):
    folder, options, _ = export("xim", 21)
    scan = eureca.load(folder, **options)
    (folder / "Acquisitions/812/Proj_00003.xim").write_bytes(b"gone")
    assert eureca.reconstruct(scan.select(5), "fdk", voxel=16).provenance["views"] == 5
    with pytest.raises(eureca.Refusal, match="changed or moved"):
        eureca.reconstruct(scan, "fdk", voxel=16)


def test_an_unpacked_zip_lasts_as_long_as_its_scan_and_stays_in_its_folder(export, tmp_path, monkeypatch):
    folder, options, truth = export("hdf5", 3)
    archive = shutil.make_archive(tmp_path / "scan", "zip", folder)
    with zipfile.ZipFile(archive, "a") as file:
        file.writestr("../escaped.txt", "x")
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temporary"))
    scan = eureca.load(archive, **options)[1:]
    np.testing.assert_array_equal(scan.projections, truth.projections[1:])
    del scan
    assert list((tmp_path / "temporary").iterdir()) == []


def test_a_zip_past_the_limit_is_refused_unopened(tmp_path, monkeypatch):
    monkeypatch.setattr("eureca.io.inputs.MAX_UNPACKED_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros", bytes(2000))
    with pytest.raises(eureca.Refusal, match="past the limit"):
        eureca.load(tmp_path / "big.zip")
