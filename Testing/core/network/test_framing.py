"""Any scan reaches the model in its frame, order and detector, or is refused with the reason."""

from dataclasses import replace

import numpy as np
import pytest

import eureca
from eureca import Refusal
from eureca.geometry import MACHINES, POSITIONS
from eureca.network.angular import arc_order
from eureca.network.catalogue import PUBLISHED
from eureca.network.frame_fdk import in_frame_fdk
from eureca.network.framing import into_frame
from eureca.projector import choose_backend

ANGLES = np.linspace(-113, 87, 10)
BEAD = np.array([60.0, -35.0, 42.0])  # left, anterior, superior


@pytest.fixture(scope="module")
def bead():
    grid = eureca.Grid.centred((64, 64, 48), 3.0)
    distance = np.sqrt(sum((axis - at) ** 2 for axis, at in zip(grid.coordinates(), BEAD, strict=True)))
    return eureca.Volume(2000 * np.exp(-((distance / 10) ** 2)) - 1000, grid)


@pytest.fixture(scope="module")
def native(scan_of, tiny_model):
    return into_frame(scan_of(), tiny_model)


def centroid(values):
    weights = np.where(values > values.max() / 10, values - values.max() / 10, 0)
    return np.array([(index * weights).sum() for index in np.indices(values.shape)]) / weights.sum()


def assert_bead_lands_where_the_model_expects(framed, frame):
    """The published projection formula, in the model's own millimetres."""
    x, y, z = BEAD * frame.voxel / framed.grid.spacing[0]
    for view, theta in zip(framed.views, np.radians(framed.angles), strict=True):
        zoom = 1000 / (1000 - x * np.cos(theta) - y * np.sin(theta)) / frame.pixel
        row = (frame.rows - 1) / 2 - zoom * z
        column = (frame.columns - 1) / 2 + zoom * (y * np.cos(theta) - x * np.sin(theta))
        np.testing.assert_allclose(centroid(view), (row, column), atol=0.1)


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("position", POSITIONS)
def test_every_position_and_direction_reaches_the_frame(scan_of, bead, tiny_model, position, direction):
    scan = scan_of(ANGLES[::direction] % 360, position, ct=bead, shift_u=20, shift_v=-31)
    framed, frame = into_frame(scan.as_supine(), tiny_model), tiny_model.frame
    assert_bead_lands_where_the_model_expects(framed, frame)
    np.testing.assert_allclose(np.diff(framed.angles) % 360, 200 / 9, atol=1e-3)
    fdk = in_frame_fdk(framed.views, framed.angles, frame, choose_backend("cpu"))
    assert fdk[tuple(np.round(BEAD / frame.voxel + np.array(frame.size) / 2).astype(int))] == 1


@pytest.mark.parametrize(
    "panel",
    [
        {"columns": 500, "rows": 90, "pixel": (1.5, 4.3)},
        {"turn": 7.0},
        {"turn": 90.0, "columns": 64, "rows": 128},
        {"shift_u": np.linspace(-9, 9, 10), "shift_v": np.linspace(40, 20, 10)},
        {"sdd": 1250},
        {"sad": 900},
        {"sad": 1100},
        {"columns": 70, "rows": 36},  # small, but the bead's shadow ends on it
    ],
    ids=lambda panel: "+".join(panel),
)
def test_other_panels_are_resampled(scan_of, bead, tiny_model, panel):
    framed = into_frame(scan_of(ct=bead, **panel), tiny_model)
    assert_bead_lands_where_the_model_expects(framed, tiny_model.frame)
    assert len(framed.warnings) == ("sad" in panel)


def test_the_models_own_panel_passes_unchanged(scan_of, tiny_model):
    scan = scan_of(pixel=(5.9998, 5.9998))
    framed = into_frame(scan, tiny_model)
    np.testing.assert_array_equal(framed.views, scan.projections)
    assert framed.grid == tiny_model.frame.grid and not framed.warnings


def test_a_shifted_band_keeps_its_place(scan_of, tiny_model, native):
    framed = into_frame(scan_of(rows=36, shift_v=29 * 1.5), tiny_model)
    # The band reaches from −43 to 101 mm at the isocentre: rows 7 to 42.
    assert np.abs(framed.views - native.views)[:, 8:42].mean() < 0.01 * native.views.mean()
    assert not framed.views[:, :6].any() and not framed.views[:, 44:].any()
    assert "56% of the model's detector rows" in framed.warnings[0]


def test_rays_behind_blades_are_zero_whatever_the_file_holds(scan_of, tiny_model, native):
    scan = scan_of(blades=(-240, 240, -112, 120))
    framed = into_frame(replace(scan, projections=np.where(scan.mask, scan.projections, np.nan)), tiny_model)
    np.testing.assert_array_equal(framed.views, np.where(scan.mask, native.views, 0))
    assert not framed.warnings


def test_dead_pixels_and_lines_are_filled(scan_of, tiny_model, native):
    mask = np.ones((64, 128), bool)
    mask[30, 60] = mask[:, 70] = mask[20] = False
    framed = into_frame(replace(scan_of(), mask=mask), tiny_model)
    assert np.abs(framed.views - native.views)[:, ~mask].mean() < 0.05 * native.views[:, ~mask].mean()
    mask[15:45, 40:80] = False
    with pytest.raises(Refusal, match="masked within the measured field"):
        into_frame(replace(scan_of(), mask=mask), tiny_model)


def test_a_shadow_just_past_the_panel_is_warned_of(scan_of, tiny_model):
    assert "takes the rest for air" in into_frame(scan_of(columns=85), tiny_model).warnings[0]


@pytest.mark.parametrize(
    ("scan", "reason"),
    [
        ({"columns": 66, "shift_u": -160, "angles": np.arange(0, 360, 20)}, "half-fan"),
        ({"columns": 66, "shift_u": 148}, "half-fan"),
        ({"columns": 66}, "wider than the measured field"),
        ({"blades": (-100, 100, -200, 200)}, "wider than the measured field"),
        ({"blades": (-300, 300, -30, 30)}, "Only 25% of the model's detector rows"),
        ({"rows": 4, "shift_v": 300}, "miss the model's detector"),
        ({"angles": np.arange(257), "rows": 2}, "at most 256"),
        ({"sad": 600}, "trained for 1000 mm"),
        ({"sad": np.linspace(950, 1050, 10)}, "only a circle"),
    ],
)
def test_what_the_model_cannot_represent_is_refused(scan_of, tiny_model, scan, reason):
    with pytest.raises(Refusal, match=f"{reason}.*iterative"):
        into_frame(scan_of(**scan), tiny_model)


@pytest.mark.parametrize(
    ("angles", "ordered"),
    [
        ([20, 60, 300, 340], [300, 340, 20, 60]),
        ([60, 20, -20, -60], [-60, -20, 20, 60]),
        ([90, 0], [0, 90]),
        ([135, 225, 315, 45], [135, 225, 315, 45]),
    ],
)
def test_views_rise_from_the_start_of_their_arc(angles, ordered):
    assert np.array(angles)[arc_order(np.array(angles))].tolist() == ordered


def test_fixed_views_stay_in_the_sectors_of_training(scan_of, tiny_model):
    scan = scan_of([89.8, 134.3, 179.9, 225])
    four = replace(tiny_model, trained=PUBLISHED["eureca_4view"].trained)
    np.testing.assert_allclose(into_frame(scan, four).angles, [0, 44.3, 90, 135], atol=1e-4)
    np.testing.assert_allclose(into_frame(scan, tiny_model).angles, [359.8, 44.3, 89.9, 135], atol=1e-4)


def test_a_model_that_was_trained_on_a_half_fan_takes_it_with_zeros_beyond_the_panel(torso, tiny_model):
    machine = replace(MACHINES["truebeam-half-fan"], columns=64, rows=48, pixel=(6.208, 6.208))
    scan = eureca.simulate(torso, machine.geometry([0, 120, 240]))
    with pytest.raises(Refusal, match="half-fan"):
        into_frame(scan, tiny_model)
    framed = into_frame(scan, replace(tiny_model, machines=(MACHINES["truebeam-half-fan"],)))
    assert not framed.warnings and framed.views[:, 32, 60].min() > 1 and not framed.views[..., 72:].any()
