"""Each format against real samples, against itk-rtk's readers, and in its own quirks."""

import hashlib
import json

import numpy as np
import pytest
import scipy.io

import eureca
from eureca.geometry import MACHINES
from eureca.io.formats.xim import Xim
from eureca.io.scans import OrientationNeeded
from support import exports
from support.analytic import BEADS, bead_errors, line_integrals

PLAIN = eureca.Corrections(scatter=0, beam_hardening=False)


def test_the_real_xim_decodes_as_other_readers_do(shared):
    expected = json.loads((shared / "formats/samples/expected.json").read_text())[
        "varian_xim/FilterBowtie.xim"
    ]
    image = Xim(shared / "formats/samples/varian_xim/FilterBowtie.xim")
    assert hashlib.sha256(image.pixels().astype("<i4").tobytes()).hexdigest() == expected["pixels"]["sha256"]
    assert image.source_angle % 360 == pytest.approx(
        expected["derived_by_FORMATS_rules"]["source_angle_iec_deg"]
    )
    assert (image.text("KVCollimatorShape"), image.number("KVNormChamber")) == ("Half Fan V1", 90870)
    assert np.isnan(image.number("KVDetectorRtn"))


@pytest.mark.parametrize("compress", [True, False])
@pytest.mark.parametrize("dtype", ["<u2", "<i4"])
def test_any_xim_pixels_come_back(tmp_path, dtype, compress):
    random = np.random.default_rng(0)
    image = (random.random((13, 17)) ** 6 * (65535 if dtype == "<u2" else 2**20)).astype(dtype)
    exports.write_xim(tmp_path / "a.xim", image, {}, compress)
    np.testing.assert_array_equal(Xim(tmp_path / "a.xim").pixels(), image)


@pytest.mark.parametrize(("kind", "axes"), [("xim", "varian"), ("hnd", "varian"), ("his", "elekta")])
def test_rtks_readers_make_the_same_scan_of_our_files(export, tmp_path, kind, axes):
    rtk = pytest.importorskip("support.rtk_peer")
    folder, options, _ = export(kind, 6)
    files = sorted(map(str, folder.rglob(f"*0*.{kind}")))
    if kind == "his":
        reader = rtk.RTK.ElektaXVI5GeometryXMLFileReader.New(Filename=str(next(folder.rglob("_Frames.xml"))))
        reader.GenerateOutputInformation()
        geometry = reader.GetOutputObject()
    else:
        kind_of_reader = (
            rtk.RTK.VarianProBeamGeometryReader if kind == "xim" else rtk.RTK.VarianObiGeometryReader
        )
        reader = kind_of_reader.New(XMLFileName=str(next(folder.glob("*.xml"))), ProjectionsFileNames=files)
        reader.UpdateOutputData()
        geometry = reader.GetGeometry()
    (tmp_path / "rtk").mkdir()
    rtk.write_geometry(geometry, tmp_path / "rtk/geometry.xml")
    stack = rtk.RTK.ProjectionsReader[rtk.IMAGE].New(FileNames=files)
    stack.Update()
    rtk.itk.imwrite(stack.GetOutput(), tmp_path / "rtk/projections.mha")

    theirs = eureca.load(tmp_path / "rtk", axes=axes, position="HFS")
    ours = eureca.load(
        folder, **options, corrections=eureca.Corrections(air=1e5, scatter=0, beam_hardening=False)
    )
    trim = 4 * (kind == "his")
    window = ours.geometry.window(range(trim, 96 - trim), range(trim, 96 - trim))
    if kind == "xim":  # the sources disagree on the sign of this shift, and RTK's author calls his unclear
        window = window.replace(shift_v=-window.shift_v)
    np.testing.assert_allclose(theirs.geometry.vectors(), window.vectors(), atol=1e-3)
    difference = (
        np.asarray(theirs.projections) - np.asarray(ours.projections)[:, trim : 96 - trim, trim : 96 - trim]
    )
    assert np.ptp(difference, axis=(1, 2)).max() < 0.005  # RTK assumes another air level


@pytest.mark.parametrize(("sense", "tag"), [(1, "CW"), (-1, "CC")])
def test_the_air_frames_of_the_rotation_direction_are_blended_and_named(export, sense, tag):
    folder, options, truth = export("xim", sense=sense)
    beam, air = truth.geometry, exports.bowtie(truth.geometry)
    current = folder / "Calibrations/AIR-Bowtie-125KV/Current"
    for direction in ("CW", "CC"):
        for number, (angle, level) in enumerate([(-126, 1), (85, 2)]):
            image = exports.counts(0, air * level * (1 if direction == tag else 5))
            properties = exports.xim_properties(beam.replace(angles=[angle] * 12), 0)
            exports.write_xim(
                current / f"FilterBowtie_{direction}_{number}.xim", image, properties, compress=number == 0
            )
    exports.write_xim(
        folder / "Calibrations/AIR/Factory/FilterBowtie.xim",
        exports.counts(0, 9 * air),
        exports.xim_properties(beam, 0),
    )
    exports.write_xim(
        folder / "Calibrations/AIR-100KV/Current/FilterBowtie.xim",
        exports.counts(0, 7 * air),
        exports.xim_properties(beam, 0, KVKiloVolts=100.0),
    )
    scan = eureca.load(folder / "Acquisitions/812", **options, corrections=PLAIN)
    assert f"Current/FilterBowtie_{tag}_0.xim, FilterBowtie_{tag}_1.xim" in scan.history["notes"][0]
    np.testing.assert_allclose(
        np.asarray(scan.projections)[:, 2, 2], np.log(np.linspace(1, 2, 12))[::sense], atol=1e-3
    )


def test_dead_and_crowded_frames_are_left_out_and_named(export):
    folder, options, truth = export("xim", 20)
    frames, still = folder / "Acquisitions/812", exports.xim_properties(truth.geometry, 19)
    exports.write_xim(frames / "Proj_00020.xim", exports.counts(truth.projections[19]), still)
    exports.write_xim(frames / "Proj_00021.xim", np.zeros((96, 96), "<i4"), still | {"KVNormChamber": 3})
    exports.write_xim(frames / "Proj_00022.xim", np.zeros((0, 0), "<i4"), {})
    scan = eureca.load(folder, **options)
    assert len(scan) == 20
    assert all(
        words in " ".join(scan.history["notes"])
        for words in ("Proj_00021.xim", "Proj_00022.xim", "1 crowded")
    )


def test_blades_are_unmeasured_rays(export):
    openings = {"KVCollimatorX1": 20.0, "KVCollimatorX2": 20.0, "KVCollimatorY1": 3.0, "KVCollimatorY2": 6.0}
    folder, options, _ = export("xim", **openings)
    field = eureca.load(folder, **options).field_of_view()
    assert (field.bottom, field.top) == pytest.approx((-28, 58), abs=1.5)


def test_a_missing_air_scan_is_refused_unless_it_is_given(export, tmp_path):
    folder, options, truth = export("xim")
    air = next(folder.rglob("FilterBowtie.xim")).rename(tmp_path / "mine.xim")
    with pytest.raises(eureca.Refusal, match=r"FilterBowtie\.xim is missing"):
        eureca.load(folder, **options)
    scan = eureca.load(
        folder, **options, corrections=eureca.Corrections(air=air, scatter=0, beam_hardening=False)
    )
    np.testing.assert_allclose(scan.projections, truth.projections, atol=0.002)


def test_a_bowtie_without_an_air_scan_is_refused(export, tmp_path):
    air = exports.bowtie(export("hnd", name="other")[2].geometry)
    folder, _, truth = export("hnd", air=air)
    with pytest.raises(eureca.Refusal, match="no air scan"):
        eureca.load(folder)
    assert (
        "bowtie is uncorrected"
        in eureca.load(folder, corrections=eureca.Corrections(air="brightest")).history["warnings"][0]
    )
    exports.write_hnd(tmp_path / "air.hnd", exports.counts(0, 3 * air), truth.geometry, 0, 3000)
    scan = eureca.load(
        folder, corrections=eureca.Corrections(air=tmp_path / "air.hnd", scatter=0, beam_hardening=False)
    )
    np.testing.assert_allclose(scan.projections, truth.projections, atol=0.002)


@pytest.mark.parametrize(
    ("kind", "more"), [("xim", {"ImageSourceId": "MVModule"}), ("rt_image", {"kv": 6000})]
)
def test_mv_images_are_refused(export, kind, more):
    folder, options, _ = export(kind, 3, **more)
    with pytest.raises(eureca.Refusal, match="MV portal image"):
        eureca.load(folder, **options)


def test_inverted_frames_are_noticed(export):
    folder, options, truth = export("his")
    for file in folder.rglob("*.his"):
        content = file.read_bytes()
        file.write_bytes(
            content[:100] + (65536 - np.frombuffer(content[100:], "<u2").astype(int)).astype("<u2").tobytes()
        )
    with pytest.raises(eureca.Refusal, match="look inverted"):
        eureca.load(folder, **options)
    scan = eureca.load(
        folder, **options, corrections=eureca.Corrections(invert=True, scatter=0, beam_hardening=False)
    )
    np.testing.assert_allclose(scan.projections, truth.projections, atol=0.002)


def test_rt_images_in_which_the_phantom_is_bright_must_be_inverted(export):
    folder, options, truth = export("rt_image", inverted=True)
    with pytest.raises(eureca.Refusal, match="invert"):
        eureca.load(folder, **options)
    np.testing.assert_allclose(
        eureca.load(folder, **options, corrections=eureca.Corrections(invert=True)).projections,
        truth.projections,
        atol=0.002,
    )


def test_the_real_rt_image_is_not_taken_for_line_integrals(shared, tmp_path):
    import pydicom

    path = shared / "formats/samples/rt_image/truebeam_kv_leeds.dcm"
    with pytest.raises(eureca.Refusal, match="single RT Image"):
        eureca.load(path, axes="iec")
    image = pydicom.dcmread(path)
    for angle in (0, 90):
        image.GantryAngle = angle
        image.save_as(tmp_path / f"{angle}.dcm")
    with pytest.raises(eureca.Refusal, match="invert"):
        eureca.load(tmp_path, axes="iec")
    scan = eureca.load(tmp_path, axes="iec", corrections=eureca.Corrections(invert=True, air="brightest"))
    assert (scan.geometry.pixel, scan.patient.position) == ((0.388, 0.388), "HFS")
    assert np.abs([scan.geometry.shift_u, scan.geometry.shift_v]).max() < 0.01
    assert scan.projections[0][384, 512] > scan.projections[0][50, 50] + 0.3


def test_damaged_tag_names_in_frames_xml_are_understood(export):
    folder, options, truth = export("his")
    listing = next(folder.rglob("_Frames.xml"))
    listing.write_text(
        listing.read_text().replace("GantryAngle", "antryAngle").replace("UCentre", "Uentre"),
        encoding="utf-16",
    )
    np.testing.assert_allclose(
        eureca.load(folder, **options).geometry.vectors(), truth.geometry.vectors(), atol=1e-6
    )


@pytest.fixture(scope="module")
def paper():
    beam = MACHINES["halcyon"].geometry([0, 50, 100, 150]).replace(pixel=(0.7273 * 1.54,) * 2)
    return beam, line_integrals(BEADS, beam)


@pytest.mark.parametrize("layout", ["from HDF5", "from XIM", "simulated", "one file per view"])
def test_the_authors_layouts_each_mean_their_own_angles(paper, tmp_path, layout):
    (beam, integrals), options = paper, {"position": "HFS"}
    theta = beam.angles - 90
    if layout == "one file per view":
        for view, image in enumerate(integrals):
            np.save(tmp_path / f"{9 - view}.npy", image)
        views = [
            {"file_path": f"C:\\scan\\{9 - n}.npy", "angle_rad": np.radians(angle), "time": 0}
            for n, angle in enumerate(theta)
        ]
        (tmp_path / "meta_data.json").write_text(json.dumps(views))
    elif layout == "simulated":
        values = integrals / 2e-5 * 1540 / np.sqrt(1540**2 + beam.u()[0] ** 2 + beam.v()[0, :, None] ** 2)
        np.save(tmp_path / "projections.npy", (values / values.max()).astype(np.float16))
        np.save(tmp_path / "angles.npy", theta)
        (tmp_path / "meta.json").write_text(json.dumps({"scale": values.max()}))
        options = {}
    else:
        np.save(tmp_path / ("projs.npy" if layout == "from HDF5" else "projections.npy"), integrals)
        np.save(tmp_path / "angles.npy", theta if layout == "from HDF5" else (180 - beam.angles) % 360)
    if layout == "from XIM":
        with pytest.raises(OrientationNeeded):
            eureca.load(tmp_path, **options)
        np.save(tmp_path / "projections_modelnorm.npy", integrals[:1])
    scan = eureca.load(tmp_path, **options)
    np.testing.assert_allclose(scan.geometry.vectors(), beam.vectors(), atol=1e-3)
    np.testing.assert_allclose(scan.projections, integrals, atol=1e-3)
    assert scan.mask is None


def test_a_pickled_array_is_never_unpickled(tmp_path):
    class Alarm:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    np.save(tmp_path / "projs.npy", np.array([Alarm()]))
    np.save(tmp_path / "angles.npy", [0])
    with pytest.raises(eureca.Refusal, match="damaged"):
        eureca.load(tmp_path, position="HFS")
    assert not (tmp_path / "ran").exists()


def test_itools_mat_frames_take_the_authors_angles(tmp_path):
    beam = MACHINES["halcyon-unbinned"].geometry(np.linspace(85, -126, 16)).replace(columns=3060, rows=130)
    for view, image in enumerate(line_integrals(BEADS, beam)):
        scipy.io.savemat(tmp_path / f"Proj_{view:05}.mat", {"Proj": image})
    with pytest.raises(eureca.Refusal, match=r"geometry\.toml"):
        eureca.load(tmp_path, position="HFS")
    np.save(tmp_path / "angles.npy", 180 - beam.angles)
    assert (
        bead_errors(
            eureca.reconstruct(eureca.load(tmp_path, axes="varian", position="HFS"), "fdk", size=(64, 64, 48))
        ).max()
        < 1
    )
