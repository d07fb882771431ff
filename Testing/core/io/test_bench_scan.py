"""A measured cone-beam scan. Its reference is in RTK's frame, where L = x, P = −z and S = y."""

import json

import numpy as np
import pytest
import SimpleITK as sitk

import eureca
from support.analytic import centroid, points, ring_means

GEOMETRY = """
sad = 308.7
sdd = 457.7
pixel = 0.370262
angles = "names"
reverse = true
transpose = true
flip_rows = true
shift = [-1.79, 0.02]
turn = -0.6
air = 50000
position = "HFS"
"""
GRID = eureca.Grid.centred((100, 100, 100), 0.85)


@pytest.fixture(params=["png", "rtk"])
def scan(request, shared, tmp_path):
    folder = shared / "formats/samples/bench_cylinder"
    if request.param == "rtk":
        return eureca.load(folder, axes="iec", position="HFS")
    (tmp_path / "bench.toml").write_text(GEOMETRY)
    return eureca.load(folder / "png", geometry=tmp_path / "bench.toml")


@pytest.mark.parametrize("method", ["fdk", "iterative"])
def test_the_beads_are_found(scan, shared, method):
    result = eureca.reconstruct(scan, method, grid=GRID)
    for x, y, z in json.loads((shared / "formats/samples/expected.json").read_text())["bench_cylinder"][
        "reference"
    ]["bead_centroids_xyz"]:
        assert np.linalg.norm(centroid(result, (x, -z, y), 4) - (x, -z, y)) < 0.2


def test_from_30_views_iterative_is_closer_to_the_full_scan_than_fdk(scan, shared):
    mu = sitk.GetArrayFromImage(
        sitk.ReadImage(shared / "formats/samples/bench_cylinder/reference_fdk_360views.mha")
    )
    truth, where = 1000 * (mu[::-1].transpose(1, 0, 2) / 0.02 - 1), points(GRID)
    inside = (np.hypot(where[..., 0], where[..., 1]) < 38) & (np.abs(where[..., 2]) < 32)
    iterative, fdk = (
        np.sqrt(np.mean((eureca.reconstruct(scan.select(30), method, grid=GRID).hu - truth)[inside] ** 2))
        for method in ("iterative", "fdk")
    )
    assert iterative < fdk


def test_the_estimated_panel_offset_sharpens_the_wall(scan):
    """On this rig the outer wall and the beads near the axis call for offsets about 1 mm apart."""

    def shifted(shift):
        return eureca.Scan(scan.projections, scan.geometry.replace(shift_u=shift), scan.patient)

    def wall(shift):
        return ring_means(eureca.reconstruct(shifted(shift), "fdk", grid=GRID), [26], 1, 25)[0]

    found = 4 + eureca.panel_offset(shifted(4))
    assert -2 < found < 0
    assert wall(found) > max(wall(found - 1.5), wall(found + 1.5))


def test_the_pngs_alone_are_not_taken_for_line_integrals(shared):
    with pytest.raises(eureca.Refusal, match="hold no geometry"):
        eureca.load(shared / "formats/samples/bench_cylinder/png", position="HFS")
