"""Random patients on random machines, for the correction model to learn from."""

import numpy as np
from scipy import ndimage

from eureca.geometry import Arc, ConeBeam, Grid
from eureca.geometry.machines import MACHINES
from eureca.geometry.trajectories import FIXED_VIEWS, trajectory_angles, trajectory_arc
from eureca.scan import Scan
from eureca.simulation.couches import ROOM_MM, on_random_couch
from eureca.simulation.inserts import with_random_inserts
from eureca.simulation.scanner import rotation_matrix, simulate
from eureca.simulation.warping import warped
from eureca.training.correction.config import Config, Tier
from eureca.units import AIR_HU
from eureca.volume import Volume

_MACHINE_SHARES = {
    "halcyon": 0.76,
    "truebeam-full-fan": 0.06,
    "xvi-small": 0.02,
    "truebeam-half-fan": 0.07,
    "obi-half-fan": 0.03,
    "xvi-medium": 0.04,
    "xvi-large": 0.02,
}
_PAPER_PIXEL_AREA = 0.53
"""mm² at the isocentre. Photon counts are given per such pixel."""


def draw_scene(
    ct: Volume, config: Config, tier: Tier, depth: int, rng: np.random.Generator, add_couch: bool = False
) -> tuple[Scan, Volume]:
    """A scan, and the patient in it about the isocentre, with as much detail as level `depth` needs."""
    geometry = _geometry(config, tier, depth, rng)
    voxel = config.voxel * (rng.uniform(0.62, 0.8) if depth == 0 else 2 ** (depth - 1))
    patient = _patient(ct, geometry, voxel, tier, rng, add_couch)
    photons = None
    if rng.random() < 0.4:
        photons = 3000 * 70 ** rng.random() * np.prod(geometry.pixel_at_isocentre) / _PAPER_PIXEL_AREA
    seed = int(rng.integers(2**31))
    return simulate(patient, geometry, isocentre=(0, 0, 0), photons=photons, seed=seed), patient


def _geometry(config: Config, tier: Tier, depth: int, rng: np.random.Generator) -> ConeBeam:
    machine = MACHINES[pick(_MACHINE_SHARES, rng)]
    trajectory = pick(tier.trajectories, rng)
    if machine.arc.is_full and trajectory != "random":
        trajectory = "uniform"  # a half fan needs the whole turn
    fewest, most = max(config.views[0], 3), max(config.views[1], 3)
    views = round(fewest * (most / fewest) ** rng.random() ** tier.lean)
    if trajectory.startswith("arc") and rng.random() < 0.6:
        views = int(np.clip(rng.integers(15, 46), fewest, most))
    span = {"arc": rng.uniform(30, 200), "uniform": machine.arc.span, "random": machine.arc.span}
    arc = trajectory_arc(trajectory, Arc(machine.arc.start, 360), None, span.get(trajectory))
    if rng.random() < 0.4:
        arc = Arc(rng.uniform(10, 350), arc.span)
    count = None if trajectory in FIXED_VIEWS else views
    angles = trajectory_angles(trajectory, arc, count, int(rng.integers(2**31)))

    # Only the finest level can tell binned pixels from rays.
    zoom = machine.sdd / machine.sad
    pixel = zoom * config.voxel * rng.uniform(0.6, 0.75) / (2 if depth == 0 else 1)
    length = rng.uniform(*tier.length_mm)
    shift = rng.choice([-1, 0, 1]) * rng.uniform(0, max(140 - length / 2, 0))
    columns = round(machine.columns * machine.pixel[0] / pixel)
    return machine.geometry(angles).replace(
        columns=columns, rows=round(zoom * length / pixel), pixel=(pixel, pixel), shift_v=zoom * shift
    )


def _patient(
    ct: Volume, geometry: ConeBeam, voxel: float, tier: Tier, rng: np.random.Generator, add_couch: bool
) -> Volume:
    """The part of a stretched, turned and deformed CT that the beams cross."""
    scale, straight = rng.uniform(*tier.scale), not add_couch and rng.random() < tier.straight
    stretch = scale * rng.uniform(0.9, 1.1, 3)
    extent = np.multiply(ct.grid.size, ct.grid.spacing) * stretch
    heights = geometry.v()[0, [-1, 0]] * geometry.sad[0] / geometry.sdd[0]
    play = max(extent[2] - np.ptp(heights), 0) / 2 + 10
    centre = np.array([*rng.normal(0, 12, 2), heights.mean() + rng.uniform(-play, play)])
    angles = (
        *rng.normal(0, 2, 2) * (rng.random() < 0.3 and not straight),
        rng.normal(0, 4) if rng.random() < 0.95 else 180,
    )

    room = np.array([rng.uniform(0, 40), rng.uniform(0, ROOM_MM / 2), 0]) * add_couch
    centre[1] -= room[1] / 2
    low, high = centre - extent / 2 - 16 - room * [1, 0, 0], centre + extent / 2 + 16 + room
    spread = np.outer(heights, 1 + np.array([-0.6, 0.6]) * extent[:2].max() / geometry.sad[0])
    low[2], high[2] = max(low[2], spread.min() - 16), min(high[2], spread.max() + 16)
    low = np.floor(low / voxel) * voxel
    grid = Grid(tuple(np.ceil((high - low) / voxel)), (voxel,) * 3, tuple(low + voxel / 2))

    # The CT stretched and put in place; then its detail restored, which interpolation is about to blur.
    placed = Grid.centred(ct.grid.size, np.multiply(ct.grid.spacing, stretch))
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation_matrix(angles), centre
    hu = warped(Volume(ct.hu, placed.moved(pose)), grid, rng, rng.uniform(2, 9) * scale, straight).hu
    if add_couch:
        hu = on_random_couch(Volume(hu, grid), rng).hu
    if voxel < 2:
        hu = hu - np.float32(rng.uniform(0.05, 0.3)) * ndimage.laplace(hu)
        hu += _grain(hu, voxel, rng)
    hu = np.maximum(hu - np.float32(AIR_HU), 0) * np.float32(rng.normal(1, 0.02)) + np.float32(AIR_HU)
    patient = Volume(hu, grid)
    return with_random_inserts(patient, rng) if rng.random() < 0.6 else patient


def _grain(hu: np.ndarray, voxel: float, rng: np.random.Generator) -> np.ndarray:
    """The noise of a CT with thin slices. It grows toward the middle of the body."""
    water = np.clip(hu[len(hu) // 2] / 1000 + 1, 0, 1.5)
    strength = rng.uniform(0, 30) * np.exp(ndimage.gaussian_filter(water, 50 / voxel, mode="constant") - 1)
    return np.asarray((hu > -950) * rng.standard_normal(hu.shape, np.float32) * strength, np.float32)


def pick(shares: dict[str, float], rng: np.random.Generator) -> str:
    return str(rng.choice(list(shares), p=np.divide(list(shares.values()), sum(shares.values()))))
