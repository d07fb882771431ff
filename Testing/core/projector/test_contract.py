"""One contract for every backend."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from eureca import Grid
from eureca.projector import Projector, choose_backend, to_images, to_panels
from eureca.projector.backend import Penalty
from support import analytic
from support.analytic import BODY, small_beam

ANGLES = [0, 33, 45, 90, 171, 262]
GRID = Grid.centred((80, 66, 45), (2, 2, 2.5), (3, -2, 1))


@pytest.fixture
def backend(device):
    return choose_backend(device)


def project(values, grid, beam, backend):
    return to_images(Projector(beam, grid, backend).forward(backend.xp.asarray(values.T)), backend)


def random_case(seed):
    random = np.random.default_rng(seed)
    views = 4
    beam = small_beam(
        random.uniform(-400, 400, views),
        sad=random.uniform(400, 1000, views),
        sdd=random.uniform(1100, 1500, views),
        columns=random.integers(5, 60),
        rows=random.integers(3, 70),
        pixel=tuple(np.exp(random.uniform(-1.2, 2.2, 2))),
        shift_u=random.uniform(-9, 9, views),
        shift_v=random.uniform(-9, 9, views),
    )
    return (
        beam,
        Grid.centred(random.integers(9, 40, 3), random.uniform(1, 4, 3), random.uniform(-5, 5, 3)),
        random,
    )


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"shift_u": [-60, 40, 0, 9, 3, 1], "shift_v": 17, "sad": [900, 1000, 1100, 950, 990, 1000]},
        {"turn": 12, "shift_u": 9},
    ],
)
def test_projections_match_the_exact_line_integrals(backend, changes):
    beam = small_beam(ANGLES, **changes)
    error = project(analytic.attenuation(BODY, GRID), GRID, beam, backend) - analytic.line_integrals(
        BODY, beam
    )
    assert np.abs(error).mean() < 0.012  # of values up to 3.5; a shift of one pixel gives 0.045
    assert abs(error.mean()) < 0.001


@pytest.mark.parametrize("degrees", [(4, -3, 20), (90, 0, 0), (40, 50, 60)])
def test_an_oblique_volume_gives_the_same_projections(backend, degrees):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    grid, beam = Grid.centred((76, 70, 64), (2, 2.2, 2.4)).moved(pose), small_beam(ANGLES)
    error = project(analytic.attenuation(BODY, grid, 2), grid, beam, backend) - analytic.line_integrals(
        BODY, beam
    )
    assert np.abs(error).mean() < 0.015
    assert abs(error.mean()) < 0.001


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("seed", range(14))
def test_a_volume_of_noise_is_sampled_bilinearly_in_each_slab(backend, seed, turned):
    """Rows from a fifth of a voxel to five apart, and small to large turns, take every route of a kernel."""
    random, pose = np.random.default_rng(seed), np.eye(4)
    degrees = random.uniform(-1, 1, 3) * (3, 10, 20)[seed % 3] * turned
    pose[:3, :3] = Rotation.from_rotvec(degrees, True).as_matrix()
    grid = Grid.centred(random.integers(3, 30, 3), random.uniform(1, 2, 3)).moved(pose)
    beam = small_beam([3, 88, 185, 266], columns=12, rows=37, pixel=(5, 0.45 * 1.26**seed))
    values, to_index = random.random(grid.shape, np.float32), np.linalg.inv(grid.affine)
    expected, (rows, columns) = np.empty(beam.shape), np.indices(beam.shape[1:])[..., None]
    for view, (source, first, column_step, row_step) in enumerate(zip(*beam.vectors(), strict=True)):
        rays = first + columns * column_step + rows * row_step - source
        start, aim, a = to_index[:3] @ [*source, 1], rays @ to_index[:3, :3].T, 1 - view % 2
        points = start + aim * (np.arange(grid.size[a])[:, None, None, None] - start[a]) / aim[..., a, None]
        samples = ndimage.map_coordinates(values.T, np.moveaxis(points, -1, 0), order=1, mode="grid-constant")
        expected[view] = samples.sum(axis=0) * np.linalg.norm(rays, axis=-1) / np.abs(aim[..., a])
    assert expected.max() > 2
    np.testing.assert_allclose(project(values, grid, beam, backend), expected, atol=5e-3)


@pytest.mark.parametrize("turn", [0, 7])
def test_projections_match_rtk(backend, turn):
    rtk = pytest.importorskip("support.rtk_peer")
    beam, values = (
        small_beam([0, 30, 100, 200], shift_u=-20, shift_v=6, turn=turn),
        analytic.attenuation(BODY, GRID, 1),
    )
    np.testing.assert_allclose(
        project(values, GRID, beam, backend), rtk.project(values, GRID, beam), atol=1e-3
    )


@pytest.mark.parametrize("seed", range(24))
def test_the_adjoint_is_the_transpose(backend, seed):
    beam, grid, random = random_case(seed)
    projector, xp = Projector(beam, grid, backend), backend.xp
    volume, panels = (
        random.standard_normal(grid.size, np.float32),
        random.standard_normal((len(beam), beam.columns, beam.rows), np.float32),
    )
    there = backend.to_host(projector.forward(xp.asarray(volume))) * panels.astype(float)
    back = backend.to_host(projector.adjoint(xp.asarray(panels))) * volume.astype(float)
    assert np.abs(there).sum() > 0
    assert abs(there.sum() - back.sum()) < 1e-4 * np.linalg.norm(there)


@pytest.mark.parametrize("seed", range(8))
def test_backprojection_is_the_weighted_bilinear_sample(backend, seed):
    beam, grid, random = random_case(seed)
    images, (x, y, z) = random.random(beam.shape, np.float32), analytic.points(grid).transpose(3, 0, 1, 2)
    expected = np.zeros(grid.shape)
    for n, phi in enumerate(np.radians(beam.angles)):
        depth = beam.sad[n] - x * np.sin(phi) + y * np.cos(phi)
        column = (beam.sdd[n] * (x * np.cos(phi) + y * np.sin(phi)) / depth - beam.shift_u[n]) / beam.pixel[0]
        row = (beam.shift_v[n] - beam.sdd[n] * z / depth) / beam.pixel[1]
        at = [np.clip(row + (beam.rows - 1) / 2, 0, beam.rows - 1), column + (beam.columns - 1) / 2]
        expected += (beam.sad[n] / depth) ** 2 * ndimage.map_coordinates(
            images[n], at, order=1, mode="grid-constant"
        )
    volume = Projector(beam, grid, backend).backproject(to_panels(images, backend), radius=25)
    np.testing.assert_allclose(backend.to_grid_order(volume), expected * (np.hypot(x, y) <= 25), atol=3e-4)


def test_descent_follows_the_gradient_of_the_stated_penalty(backend):
    random, shape = np.random.default_rng(0), (4, 3, 32)
    penalty, start = (
        Penalty(1.0, 0.5, 3.0, flat=0.1, edge=0.7, strength=0.3),
        1 + random.random(shape, np.float32),
    )

    def cost(values):
        padded = np.pad(values, 1, "edge")
        square = sum(
            penalty[axis] * (np.roll(padded, side, axis)[1:-1, 1:-1, 1:-1] - values) ** 2
            for axis in range(3)
            for side in (-1, 1)
        )
        return (
            penalty.strength
            * (penalty.edge * np.log1p(np.sqrt(penalty.flat**2 + square / 2) / penalty.edge)).sum()
        )

    nudges = 1e-5 * np.eye(start.size).reshape(-1, *shape)
    expected = (
        np.reshape([(cost(start + nudge) - cost(start - nudge)) / 2e-5 for nudge in nudges], shape) + 0.25
    )
    point, gradient, curvature, estimate = (backend.zeros(shape) for _ in range(4))
    point[...], gradient[...], curvature[...], estimate[...] = backend.xp.asarray(start), 0.25, 1000, 1
    backend.descend(point, gradient, curvature, estimate, penalty, 0.5)
    moved = backend.to_host(estimate)
    np.testing.assert_allclose(1000 * (start - moved), expected, rtol=0.01, atol=1e-3)
    np.testing.assert_allclose(backend.to_host(gradient), moved + 0.5 * (moved - 1), rtol=1e-6)


def test_descent_stops_at_the_floor(backend):
    shape, random = (3, 2, 32), np.random.default_rng(1)
    point, gradient, curvature, estimate, floor = (backend.zeros(shape) for _ in range(5))
    slope, lowest = random.normal(size=shape), -random.random(shape)
    gradient[...], floor[...], curvature[...] = backend.xp.asarray(slope), backend.xp.asarray(lowest), 1
    backend.descend(point, gradient, curvature, estimate, Penalty(1, 1, 1, 0.1, 1, 0), 0, floor)
    np.testing.assert_allclose(backend.to_host(estimate), np.maximum(-slope, lowest), rtol=1e-5)
