"""One simulated scan with its target, as the network takes them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from eureca.geometry import ConeBeam
from eureca.geometry.machines import machine_named
from eureca.geometry.placement import enclosing_grid
from eureca.io.corrections.scatter import Scatter
from eureca.network.angular import arc_order
from eureca.network.config import SOURCE_ANGLE_AT_THETA_0, Frame
from eureca.network.frame_fdk import in_frame_fdk
from eureca.network.framing import frame_angles
from eureca.network.runner import HU_RANGE, PEAK_FLOOR
from eureca.projector import Projector, choose_backend, to_images
from eureca.simulation.anatomy import random_body
from eureca.simulation.inserts import with_random_inserts
from eureca.simulation.scanner import on_device, with_noise
from eureca.simulation.warping import warped
from eureca.training.paper.recipe import Augmentation, Recipe
from eureca.training.paper.views import draw_views
from eureca.units import AIR_HU, MU_WATER, to_attenuation
from eureca.volume import Volume

_MAGNIFICATION = 1.5
"""Of a linac's panel, in whose plane scatter spreads."""


class Sample(NamedTuple):
    views: np.ndarray  # [view, row, column] in arc order, with a largest value of 1
    angles: np.ndarray  # θ in degrees
    fdk: np.ndarray  # [x, y, z]
    target: np.ndarray  # [x, y, z] in 0…1
    lit: np.ndarray  # [row, column]: on the panel and between the blades
    frame: Frame


@dataclass(frozen=True)
class Sampler:
    recipe: Recipe
    frame: Frame

    def training(self, ct: Volume, rng: np.random.Generator) -> Sample:
        chosen = self.recipe.augmentation
        if rng.random() < chosen.procedural:
            ct = random_body(rng, self.recipe.source_voxel or self.frame.voxel)
        if rng.random() < chosen.inserts:
            ct = with_random_inserts(ct, rng)
        ct = posed(ct, random_pose(ct, self.frame, chosen, rng))
        if chosen.deformation_mm:
            ct = warped(ct, enclosing_grid(ct.grid), rng, rng.uniform(0, chosen.deformation_mm))
        return self._scan(ct, rng, chosen)

    def review(self, ct: Volume, rng: np.random.Generator) -> Sample:
        """In its original pose, with the run's machines, noise and scatter."""
        return self._scan(posed(ct, np.eye(4)), rng, replace(self.recipe.augmentation, blades=0))

    def _scan(self, ct: Volume, rng: np.random.Generator, chosen: Augmentation) -> Sample:
        frame = self.frame
        angles = frame_angles(frame.cone_beam(draw_views(self.recipe.views, rng) - SOURCE_ANGLE_AT_THETA_0))
        angles = angles[arc_order(angles)]
        beam = frame.cone_beam(angles)
        noise, backend = np.random.default_rng(rng.integers(2**62)), choose_backend()
        attenuation, grid = on_device(ct.hu, ct.grid, lambda hu: to_attenuation(hu, MU_WATER), backend)
        views = to_images(Projector(beam, grid, backend).forward(attenuation), backend).copy()
        lit = _lit(beam, chosen, rng)
        if chosen.scatter:
            views = _with_scatter(views, beam, lit, noise.uniform(0, chosen.scatter))
        if chosen.photons:
            views = with_noise(views, np.exp(noise.uniform(*np.log(chosen.photons))), noise)
        views *= lit
        views /= np.float32(max(float(views.max()), PEAK_FLOOR))
        if self.recipe.zero_fdk:
            fdk = np.zeros(frame.size, np.float32)
        else:
            fdk = backend.to_host(in_frame_fdk(backend.xp.asarray(views), angles, frame, backend))
        target = np.clip((ct.on(frame.grid).T - AIR_HU) / HU_RANGE, 0, 1, order="C")
        return Sample(views, angles, fdk, target, lit, frame)


def random_pose(ct: Volume, frame: Frame, chosen: Augmentation, rng: np.random.Generator) -> np.ndarray:
    """A small turn and shift, and a slide along each axis on which the CT is longer than the frame's grid."""
    pose = np.eye(4)
    if rng.random() >= chosen.unmoved:
        turn, shift, slide = rng.uniform(-1, 1, (3, 3))
        low, high = ct.grid.bounds
        excess = np.maximum(high - low - np.multiply(frame.size, frame.voxel), 0)
        pose[:3, :3] = Rotation.from_euler("xyz", turn * chosen.rotation_degrees, degrees=True).as_matrix()
        pose[:3, 3] = shift * chosen.shift_mm + slide * excess / 2
    return pose


def posed(ct: Volume, pose: np.ndarray) -> Volume:
    """In the scanner's frame. The 4×4 `pose` takes a point of that frame to the CT, about the CT's centre."""
    to_ct = pose.copy()
    to_ct[:3, 3] += ct.grid.centre
    return Volume(ct.hu, ct.grid.moved(np.linalg.inv(to_ct)))


def _lit(beam: ConeBeam, chosen: Augmentation, rng: np.random.Generator) -> np.ndarray:
    rows, columns = np.ones(beam.rows, bool), np.ones(beam.columns, bool)
    if chosen.machines:
        panel = machine_named(chosen.machines[rng.integers(len(chosen.machines))]).geometry([0])
        u, v = (line[0] / panel.sdd[0] * beam.sad[0] for line in (panel.u(), panel.v()))
        inside = beam[:1].between(u.min(), u.max(), v.min(), v.max())
        rows, columns = inside[0][0], inside[1][0]
    if rng.random() < chosen.blades:
        top, bottom = rng.integers(int(chosen.blade_depth * beam.rows) + 1, size=2)
        open_rows = np.flatnonzero(rows)
        rows[open_rows[:top]] = rows[open_rows[::-1][:bottom]] = False
    return np.outer(rows, columns)


def _with_scatter(views: np.ndarray, beam: ConeBeam, lit: np.ndarray, strength: float) -> np.ndarray:
    """Adds to each view what the scatter correction of that strength would take from it."""
    panel = beam.replace(pixel=tuple(_MAGNIFICATION * pitch for pitch in beam.pixel))
    scatter, air = Scatter(panel, lit, strength, has_grid=True), np.ones(lit.shape, np.float32)
    primary = np.exp(-views)
    corrected = primary.copy()
    for image in corrected:
        scatter.remove(image, air)
    return -np.log(2 * primary - corrected)
