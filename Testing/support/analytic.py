"""Exact line integrals of ellipsoids, from IEC 61217's definitions, not the package's geometry code."""

from typing import NamedTuple

import numpy as np

import eureca

WATER = 0.02

# Rows: L, P and S in terms of IEC X, Y and Z, from the meaning of the DICOM position codes.
X, Y, Z = np.eye(3)
ROOM_TO_PATIENT = {
    "HFS": [X, -Z, Y], "HFP": [-X, Z, Y], "HFDL": [-Z, -X, Y], "HFDR": [Z, X, Y],
    "FFS": [-X, -Z, -Y], "FFP": [X, Z, -Y], "FFDL": [-Z, X, -Y], "FFDR": [Z, -X, -Y],
}  # fmt: skip


class Ellipsoid(NamedTuple):
    centre: tuple
    radii: tuple
    mu: float


def cylinder(diameter, centre=(0, 0, 0)):
    return [Ellipsoid(centre, (diameter / 2, diameter / 2, 1e5), WATER)]


# Left, anterior and superior, each of its own size.
BEADS = [
    Ellipsoid((41, 3, -5), (9, 9, 9), 0.04),
    Ellipsoid((-6, -36, 4), (7, 7, 7), 0.04),
    Ellipsoid((5, 8, 33), (5.5, 5.5, 5.5), 0.04),
]
BODY = [Ellipsoid((4, -3, 2), (70, 55, 50), WATER), Ellipsoid((-30, 15, -12), (18, 22, 20), -0.015), *BEADS]


def small_beam(angles, **changes):
    settings = {"sad": 1000, "sdd": 1500, "columns": 112, "rows": 80, "pixel": (2.6, 2.4)}
    return eureca.ConeBeam(angles, **settings | changes)


def line_integrals(shapes, beam, position="HFS"):
    """[view, row, column] for shapes given in LPS about the isocentre."""
    images, to_patient = np.zeros(beam.shape, np.float32), np.array(ROOM_TO_PATIENT[position])
    across = (np.arange(beam.columns) - (beam.columns - 1) / 2) * beam.pixel[0]
    up = ((beam.rows - 1) / 2 - np.arange(beam.rows))[:, None] * beam.pixel[1]
    for n, (phi, turn) in enumerate(np.radians([beam.angles, beam.turn]).T):
        u = beam.shift_u[n] + np.cos(turn) * across - np.sin(turn) * up
        v = beam.shift_v[n] + np.sin(turn) * across + np.cos(turn) * up
        to_source, along_u = np.sin(phi) * X + np.cos(phi) * Z, np.cos(phi) * X - np.sin(phi) * Z
        rays = (u[..., None] * along_u + v[..., None] * Y - beam.sdd[n] * to_source) @ to_patient.T
        rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
        source = to_patient @ (beam.sad[n] * to_source)
        for centre, radii, mu in shapes:
            start, step = (source - centre) / radii, rays / radii
            a, b = (step**2).sum(-1), step @ start
            images[n] += mu * 2 * np.sqrt(np.maximum(b * b - a * (start @ start - 1), 0)) / a
    return images


def scan_of(shapes, beam, position="HFS"):
    return eureca.Scan(line_integrals(shapes, beam, position), beam, eureca.PatientFrame(position))


def points(grid):
    """[k, j, i, 3]: the voxel centres."""
    index = np.indices(grid.shape)[::-1].transpose(1, 2, 3, 0)
    return (index * grid.spacing) @ np.reshape(grid.direction, (3, 3)).T + grid.origin


def attenuation(shapes, grid, samples=3):
    """The shapes averaged over each voxel."""
    total, centres = np.zeros(grid.shape), points(grid).astype(np.float32)
    for offset in (np.indices((samples,) * 3).reshape(3, -1).T + 0.5) / samples - 0.5:
        shift = np.reshape(grid.direction, (3, 3)) @ (offset * grid.spacing)
        for centre, radii, mu in shapes:
            total += mu * ((((centres + np.float32(shift - centre)) / np.float32(radii)) ** 2).sum(-1) <= 1)
    return (total / samples**3).astype(np.float32)


def ct_of(shapes, grid, samples=3):
    return eureca.Volume(1000 * (attenuation(shapes, grid, samples) / WATER - 1), grid)


def region_mean(volume, centre, diameter=20):
    return volume.hu[np.linalg.norm(points(volume.grid) - centre, axis=-1) <= diameter / 2].mean()


def ring_means(volume, radii, width=20, half_length=10):
    where = points(volume.grid)
    radius, central = np.hypot(where[..., 0], where[..., 1]), np.abs(where[..., 2]) <= half_length
    return np.array([volume.hu[central & (np.abs(radius - r) <= width / 2)].mean() for r in radii])


def centroid(volume, near, reach):
    """Of what is brighter than halfway from the surroundings to the peak, within `reach` mm of a point."""
    where = points(volume.grid)
    close = np.linalg.norm(where - near, axis=-1) <= reach
    values = volume.hu[close]
    assert values.max() - np.median(values) > 300, f"no bead near {near}"
    weights = np.maximum(values - (values.max() + np.median(values)) / 2, 0)
    return weights @ where[close] / weights.sum()


def bead_errors(volume, isocentre=(0, 0, 0)):
    """mm from each of BEADS to where the volume shows it."""
    places = [np.add(bead.centre, isocentre) for bead in BEADS]
    return np.array(
        [
            np.linalg.norm(centroid(volume, at, bead.radii[0] + 6) - at)
            for at, bead in zip(places, BEADS, strict=True)
        ]
    )
