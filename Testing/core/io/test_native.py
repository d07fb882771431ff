import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

import eureca
from eureca.io.scans import OrientationNeeded
from support.analytic import BEADS, BODY, WATER, bead_errors, scan_of, small_beam


@pytest.fixture
def scan():
    scan = scan_of(
        BODY,
        small_beam([350, 20, 111.5], sad=[990, 1000, 1010], shift_u=[5, 6, 7], shift_v=-3, turn=[-2, 0, 1]),
    )
    patient = eureca.PatientFrame("FFDL", (1, 2, 3), (0, -1, 0, 1, 0, 0, 0, 0, 1), "ct")
    return replace(
        scan, patient=patient, mu_water=0.019, mask=np.random.default_rng(0).random(scan.geometry.shape) > 0.1
    )


@pytest.fixture
def folder(scan, tmp_path):
    scan.save(tmp_path / "scan é 1")
    return tmp_path / "scan é 1"


def assert_same(ours, theirs):
    np.testing.assert_array_equal(ours.projections, theirs.projections)
    np.testing.assert_array_equal(ours.mask, theirs.mask)
    np.testing.assert_allclose(ours.geometry.vectors(), theirs.geometry.vectors(), atol=1e-9)
    assert (ours.patient, ours.mu_water) == (theirs.patient, theirs.mu_water)


@pytest.mark.parametrize("name", ["", "geometry.xml", "projections.mha", "scan.json"])
def test_a_scan_reopens_whole_from_its_folder_or_any_file(scan, folder, name):
    assert_same(eureca.load(folder / name), scan)


def test_untidy_copies_open_the_same(scan, folder, tmp_path):
    xml, record = folder / "geometry.xml", folder / "scan.json"
    xml.write_text(xml.read_text().replace("\n", "\r\n"), encoding="utf-16")
    record.write_text(record.read_text(), encoding="utf-8-sig")
    xml.rename(folder / "GEOMETRY.XML")
    (folder / "._geometry.xml").write_text("RTKThreeDCircularGeometry")
    (folder / "notes.xml").write_text("<notes/>")
    shutil.copy(folder / "projections.mha", folder / "cbct.mha")
    assert_same(eureca.load(shutil.make_archive(tmp_path / "export", "zip", tmp_path, folder.name)), scan)


def test_rtk_reads_our_scan_and_reconstructs_it_in_place(tmp_path):
    rtk = pytest.importorskip("support.rtk_peer")
    scan_of(BEADS, small_beam(np.linspace(-100, 111, 60), shift_u=4, shift_v=-7, turn=3)).save(
        tmp_path / "scan"
    )
    grid = eureca.Grid.centred((64, 64, 48), 2)
    mu = rtk.fdk(
        rtk.itk.imread(tmp_path / "scan/projections.mha"),
        rtk.read_geometry(tmp_path / "scan/geometry.xml"),
        grid,
    )
    assert bead_errors(eureca.Volume(1000 * (mu / WATER - 1), grid)).max() < 0.3


@pytest.mark.parametrize(("axes", "lead", "rows"), [("iec", 0, -1), ("varian", 0, 1), ("elekta", 90, 1)])
def test_a_set_that_rtk_wrote_needs_axes_and_position(tmp_path, axes, lead, rows):
    rtk = pytest.importorskip("support.rtk_peer")
    scan = scan_of(BEADS, small_beam(np.linspace(-100, 111, 40), shift_u=9, shift_v=-7), "HFP")
    geometry = rtk.RTK.ThreeDCircularProjectionGeometry.New()
    for angle in scan.geometry.angles:
        geometry.AddProjection(1000, 1500, angle - lead, 9 - 100, 7 * rows)
    rtk.write_geometry(geometry, tmp_path / "g.xml")
    stack = sitk.GetImageFromArray(scan.projections[:, ::rows])
    stack.SetSpacing((2.6, 2.4, 1))
    stack.SetOrigin((100 - 55.5 * 2.6, -39.5 * 2.4, 0))
    sitk.WriteImage(stack, tmp_path / "stack.mha")
    for given, missing in [({}, ("axes", "position")), ({"axes": axes}, ("position",))]:
        with pytest.raises(OrientationNeeded) as refusal:
            eureca.load(tmp_path, **given)
        assert refusal.value.missing == missing
    assert (
        bead_errors(
            eureca.reconstruct(eureca.load(tmp_path, axes=axes, position="hfp"), "fdk", voxel=2)
        ).max()
        < 0.3
    )


def edit(path, change):
    path.write_bytes(change(path.read_bytes()))


DAMAGE = {
    "cut short": ("projections.mha", lambda content: content[:-100]),
    "not well-formed": ("geometry.xml", lambda content: content[:-100]),
    "2 views but": ("geometry.xml", lambda content: content.replace(b"Projection>", b"Skipped>", 2)),
    "decimal point": ("geometry.xml", lambda content: content.replace(b">111.5<", b">111,5<")),
    "source on a circle": (
        "geometry.xml",
        lambda content: content.replace(b"InPlaneAngle", b"OutOfPlaneAngle"),
    ),
    "past the limit": (
        "projections.mha",
        lambda content: content.replace(b"DimSize = 112 80", b"DimSize = 99999 99999"),
    ),
    "scan.json is damaged": ("scan.json", lambda content: content[:50]),
    "does not fit": (
        "scan.json",
        lambda content: json.dumps(json.loads(content) | {"mask_runs": [[10**15]]}).encode(),
    ),
    "newer": ("scan.json", lambda content: content.replace(b'"eureca_scan": 1', b'"eureca_scan": 2')),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_damage_is_refused_with_its_cause(folder, cause):
    edit(folder / DAMAGE[cause][0], DAMAGE[cause][1])
    with pytest.raises(eureca.Refusal, match=cause):
        eureca.load(folder)


def test_a_scan_replaces_only_an_earlier_scan_that_is_not_its_source(scan, folder):
    with pytest.raises(eureca.Refusal, match="overwrite an input"):
        eureca.load(folder)[:2].save(folder)
    scan[:2].save(folder)
    assert len(eureca.load(folder)) == 2
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(eureca.Refusal, match="in use"):
        scan.save(folder)
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        (">f4", b"MSB = False", b"MSB = True"),
        ("<f8", b"MET_FLOAT", b"MET_DOUBLE"),
        ("<f4", b"\n", b"\r\n"),
    ],
)
def test_a_stack_that_is_not_plain_float32_gives_the_same_projections(scan, folder, kind, old, new):
    stack, mark = folder / "projections.mha", b"ElementDataFile = LOCAL\n"
    header, _, values = stack.read_bytes().partition(mark)
    stack.write_bytes((header + mark).replace(old, new) + np.frombuffer(values, "<f4").astype(kind).tobytes())
    np.testing.assert_array_equal(eureca.load(folder).projections, scan.projections)
