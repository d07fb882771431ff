"""Everyday situations in which a scan could be misread without a word."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from PIL import Image

import eureca
from eureca.errors import Misoriented
from eureca.io.formats.rtk_geometry import write_geometry
from support import exports
from support.analytic import BODY, Ellipsoid, bead_errors, ct_of, cylinder, line_integrals, small_beam

PLAIN = eureca.Corrections(scatter=0, beam_hardening=False)


def vendor_series(folder, centre=(0, 0, 0)):
    hu = ct_of(BODY, eureca.Grid.centred((56, 50, 40), 3), 1).hu
    exports.ct_series(folder, eureca.Volume(hu, eureca.Grid.centred((56, 50, 40), 3, centre)))
    return folder


def test_a_bowtie_hidden_in_the_patients_shadow_is_not_taken_for_open_beam(tmp_path):
    beam = small_beam(np.arange(12) * 30, columns=152)
    air = 4e5 * np.exp(-1.9 * np.minimum(np.abs(beam.u()[0]) / 119, 1) ** 2) * np.ones((beam.rows, 1))
    integrals = line_integrals(cylinder(200), beam)
    exports.obi(tmp_path, integrals, beam, "HFS", air)
    with pytest.raises(eureca.Refusal, match="no air scan"):
        eureca.load(tmp_path)
    exports.write_hnd(tmp_path / "Air.hnd", exports.counts(0, air), beam, 0)
    np.testing.assert_allclose(eureca.load(tmp_path, corrections=PLAIN).projections, integrals, atol=0.002)


def test_two_legs_are_not_taken_for_an_inversion(export):
    legs = [Ellipsoid((side, 0, 0), (80, 80, 900), 0.02) for side in (-130, 130)]
    folder, options, _ = export("xim", shapes=legs)
    assert "warnings" not in eureca.load(folder, **options).history


def test_blades_come_from_scan_xml_if_the_frames_lack_them(export):
    folder, options, _ = export("xim")
    settings = folder / "Scan.xml"
    settings.write_text(
        settings.read_text("utf-16").replace("<SAD>", "<BladeY1>-30</BladeY1><BladeY2>50</BladeY2><SAD>"),
        "utf-16",
    )
    field = eureca.load(settings, **options).field_of_view()
    assert (field.bottom, field.top) == pytest.approx((-28, 48), abs=1.5)


@pytest.mark.parametrize(
    ("kind", "name"),
    [("hnd", "ProjectionInfo.xml"), ("his", "_Frames.xml"), ("his", "00003.*"), ("xim", "Proj_00003.xim")],
)
def test_any_one_file_opens_its_export(export, kind, name):
    folder, options, _ = export(kind)
    assert eureca.load(next(folder.rglob(name)), **options).history == eureca.load(folder, **options).history


@pytest.mark.parametrize(
    ("kind", "name"), [("xim", "Proj_00004.xim"), ("hdf5", "Proj_00004.hdf"), ("his", "00003.*")]
)
def test_a_missing_frame_is_named(export, kind, name):
    folder, options, _ = export(kind)
    next(folder.rglob(name)).write_bytes(b"")
    assert "3. Copy" in eureca.load(folder, **options).history["warnings"][0]


def test_a_frame_named_after_the_patient_is_reported_by_its_number(export):
    folder, options, _ = export("xim")
    for file in list(folder.rglob("Proj_*")):
        file.rename(file.with_name(f"Zzyzx_{file.name}"))
    file = next(folder.rglob("*00007.xim"))
    file.write_bytes(file.read_bytes()[:500])
    history = eureca.load(folder, **options).history
    assert "Frame 7 (.xim)" in history["warnings"][0]
    assert "Zzyzx" not in str(history)


def test_our_own_outputs_do_not_take_over_an_export(export):
    folder, options, _ = export("xim")
    sparse = eureca.load(folder, position="HFP").select(4)
    sparse.save(folder / "sparse")
    eureca.reconstruct(sparse, "fdk", voxel=16).save_dicom(folder / "result")
    scan = eureca.load(folder, **options)
    assert (len(scan), scan.reference) == (12, None)


def test_the_planning_ct_in_an_xvi_patient_folder_is_not_taken_for_the_vendors_series(export):
    folder, options, _ = export("his", 3)
    planning = vendor_series(next(folder.iterdir()) / "CT_SET" / "1.2.3")
    assert eureca.load(folder, **options).reference is None
    assert eureca.load(folder, reference=planning).patient.position == "HFS"


def test_the_reference_given_last_decides_the_place(export, tmp_path):
    folder, _, _ = export("hdf5", 40)
    vendor_series(folder / "recon_vol")
    other = vendor_series(tmp_path / "other", (60, 45, 0))
    first, second = (
        eureca.reconstruct(eureca.load(folder), "fdk", voxel=4, reference=given) for given in (None, other)
    )
    assert bead_errors(second, (60, 45, 0)).max() < 1
    assert "records no isocentre" in second.warnings[0]
    free = replace(first, patient=eureca.PatientFrame("HFS"))
    assert eureca.compare(second, free).psnr_db == eureca.compare(free, second).psnr_db > 70


def test_dicom_export_checks_against_the_reference_that_the_scan_was_opened_with(export, tmp_path):
    scan = eureca.load(export("hdf5", 30)[0], position="HFP", reference=vendor_series(tmp_path / "vendor"))
    with pytest.raises(Misoriented):
        eureca.reconstruct(scan, "fdk", voxel=4).save_dicom(tmp_path / "out")


def test_rt_images_of_two_scans_are_not_merged(export, tmp_path):
    for position in ("HFS", "FFS"):
        export("rt_image", 3, position=position, name=f"both/{position}")
    with pytest.raises(eureca.Refusal, match="several patients, studies or positions"):
        eureca.load(tmp_path / "both", axes="varian")


@pytest.mark.parametrize("air", [None, exports.AIR, "frame"])
def test_an_rtk_set_of_counts_is_converted(tmp_path, air):
    beam = small_beam([0, 60, 120], rows=96)
    integrals, level = line_integrals(BODY, beam), exports.bowtie(beam) if air == "frame" else exports.AIR
    write_geometry(beam, tmp_path / "geometry.xml")
    stack = sitk.GetImageFromArray(exports.counts(integrals, level).astype(np.uint16)[:, ::-1])
    stack.SetSpacing((2.6, 2.4, 1))
    stack.SetOrigin((-55.5 * 2.6, -47.5 * 2.4, 0))
    sitk.WriteImage(stack, tmp_path / "projections.mha")
    if air == "frame":
        sitk.WriteImage(sitk.GetImageFromArray(level), air := tmp_path / "air.mha")
    scan = eureca.load(tmp_path, axes="iec", position="HFS", corrections=eureca.Corrections(air=air))
    np.testing.assert_allclose(scan.projections, integrals, atol=0.002)
    if air == tmp_path / "air.mha":
        with pytest.raises(eureca.Refusal, match="overwrite an input"):
            eureca.reconstruct(scan, "fdk", voxel=16).save(air)


@pytest.fixture
def stack(export):
    folder, _, truth = export("tiff")
    return folder, truth.projections


def edit_settings(folder, old, new):
    (folder / "geometry.toml").write_text((folder / "geometry.toml").read_text().replace(old, new))


def test_transmission_images_are_not_taken_for_line_integrals(stack):
    folder, integrals = stack
    edit_settings(folder, 'air = "air.tif"', "")
    for view, image in enumerate(integrals):
        Image.fromarray(np.exp(-image)).save(folder / f"view{view}.tif")
    np.testing.assert_allclose(eureca.load(folder).projections, integrals, atol=0.002)


def test_a_dark_frame_is_subtracted(stack):
    folder, integrals = stack
    for file in folder.glob("*.tif"):
        Image.fromarray(np.asarray(Image.open(file)) + np.uint16(3000)).save(file)
    Image.fromarray(np.full((96, 96), 3000, np.uint16)).save(folder / "dark.tif")
    np.testing.assert_allclose(eureca.load(folder).projections, integrals, atol=0.002)


def test_the_air_frame_of_an_inverted_stack_is_inverted_too(stack):
    folder, integrals = stack
    for file in folder.glob("*.tif"):
        Image.fromarray(-np.asarray(Image.open(file))).save(file)
    np.testing.assert_allclose(
        eureca.load(folder, corrections=eureca.Corrections(invert=True)).projections, integrals, atol=0.002
    )


def test_counted_angles_do_not_slip_past_a_missing_image(stack):
    edit_settings(stack[0], '"angles.csv"', "{start = 0, step = 9}")
    (stack[0] / "view3.tif").unlink()
    with pytest.raises(eureca.Refusal, match="after number 2"):
        eureca.load(stack[0])


def test_of_two_series_of_images_the_named_one_is_read(stack):
    folder, integrals = stack
    (folder / "notes").mkdir()
    Image.new("RGB", (9, 9)).save(folder / "notes/screenshot.png")
    assert len(eureca.load(folder)) == 12
    pages = [Image.fromarray(exports.counts(image / 2).astype(np.uint16)) for image in integrals]
    pages[0].save(folder / "Airway.tif", save_all=True, append_images=pages[1:])
    with pytest.raises(eureca.Refusal, match="several series"):
        eureca.load(folder)
    np.testing.assert_allclose(eureca.load(folder / "view5.tif").projections, integrals, atol=0.002)
    np.testing.assert_allclose(eureca.load(folder / "Airway.tif").projections, integrals / 2, atol=0.002)


def test_images_numbered_through_zero_are_taken_in_order(stack):
    folder, integrals = stack
    for view in range(12):
        (folder / f"view{view}.tif").rename(folder / f"at_{view - 5}.tif")
    (folder / "geometry.toml").rename(folder / "geometry.toml.txt")
    np.testing.assert_allclose(eureca.load(folder).projections, integrals, atol=0.002)


def test_a_position_that_contradicts_the_files_is_warned_of(export):
    folder, _, _ = export("hnd", 3, position="FFS")
    assert "warnings" not in eureca.load(folder, position="ffs").history
    assert "its files record FFS" in eureca.load(folder, position="HFS").history["warnings"][0]


def test_a_zip_with_backslashes_keeps_its_folders(export, tmp_path):
    folder, options, _ = export("xim", 3)
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("Acquisitions\\", b"")
        for file in folder.rglob("*.*"):
            archive.writestr("\\".join(file.relative_to(folder).parts), file.read_bytes())
    assert eureca.load(tmp_path / "export.zip", **options).history == eureca.load(folder, **options).history


def test_a_nifti_stack_that_is_cut_short_is_not_filled_with_air(tmp_path):
    write_geometry(small_beam([0, 60, 120]), tmp_path / "geometry.xml")
    stack = tmp_path / "projections.nii"
    sitk.WriteImage(sitk.GetImageFromArray(np.full((3, 80, 112), 2, np.float32)), stack)
    stack.write_bytes(stack.read_bytes()[:-9000])
    with pytest.raises(eureca.Refusal, match="cut short"):
        eureca.load(tmp_path, axes="iec", position="HFS")


def test_the_authors_listings_of_two_patients_are_not_merged(tmp_path):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        for view in range(2):
            np.save(tmp_path / name / f"{view}.npy", np.ones((384, 768), np.float16))
        views = [{"file_path": f"{view}.npy", "angle_rad": view} for view in range(2)]
        (tmp_path / name / "meta_data.json").write_text(json.dumps(views))
    assert len(eureca.load(tmp_path / "first", position="HFS")) == 2
    for _ in range(2):
        with pytest.raises(eureca.Refusal, match="of one scan"):
            eureca.load(tmp_path, position="HFS")
        (tmp_path / "second/meta_data.json").unlink(missing_ok=True)


def test_rt_images_of_two_days_are_warned_of(export):
    folder, options, _ = export("rt_image", 3)
    for day, file in enumerate(folder.iterdir()):
        image = pydicom.dcmread(file)
        image.ContentDate = f"2020010{1 + day % 2}"
        image.save_as(file)
    assert "2 different days" in eureca.load(folder, **options).history["warnings"][0]
