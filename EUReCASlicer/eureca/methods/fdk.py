"""Feldkamp, Davis and Kress's filtered back-projection, in true HU."""

import math

import numpy as np
from scipy.fft import next_fast_len

from eureca.geometry import ConeBeam, FieldOfView, Grid
from eureca.methods.base import Outcome, Settings
from eureca.methods.completion import continuation, filled, overhang
from eureca.methods.redundancy import Redundancy
from eureca.progress import Progress
from eureca.projector import Array, Backend, Projector, choose_backend
from eureca.projector.panel import binned, upright
from eureca.projector.ramp import filter_rows, hann_window, ramp_response
from eureca.scan import Scan
from eureca.units import to_hu

_BINNING = 0.75
"""Pixels are averaged up to this share of a voxel. Finer detail could only alias into the grid."""
_CHUNK = 32
"""Views in memory at a time."""


def run(scan: Scan, grid: Grid, settings: Settings, progress: Progress) -> Outcome:
    backend = choose_backend(settings.device)
    scan = scan.trimmed()
    field, redundancy = FieldOfView.of(scan.geometry), Redundancy(scan.geometry)
    pitch = (_BINNING * min(grid.spacing[:2]), _BINNING * grid.spacing[2])
    volume = backend.zeros(grid.size)
    for first in range(0, len(scan), _CHUNK):
        progress(first / len(scan), "Back-projecting")
        part = upright(binned(scan[first : first + _CHUNK], pitch))
        panels, geometry = _filtered(part, first, redundancy, scan.geometry.pixel[0], backend)
        Projector(geometry, grid, backend).backproject(panels, field.radius, add_to=volume)
    # The corners of the field get the nearest measured rows; past its length on the axis there is nothing.
    z = grid.coordinates()[2].ravel()
    volume[:, :, : np.searchsorted(z, field.bottom)] = 0
    volume[:, :, np.searchsorted(z, field.top, side="right") :] = 0
    hu = to_hu(backend.to_grid_order(volume), scan.mu_water)
    return Outcome(hu, {"device": backend.name, "weighting": redundancy.name, "filter": "Hann"})


def _filtered(
    scan: Scan, first_view: int, redundancy: Redundancy, native_pitch: float, backend: Backend
) -> tuple[Array, ConeBeam]:
    """Weighted and ramp-filtered panels, and the geometry that they are on."""
    xp, geometry, images = backend.xp, scan.geometry, filled(scan)
    pitch, columns = geometry.pixel_at_isocentre[0], geometry.columns
    before, after = (math.ceil(overhang(images[..., edge], scan.mu_water) / pitch) for edge in (0, -1))
    # A half fan is filtered on the panel and its mirror image, as the ramp spreads into both.
    shift = float(geometry.shift_u.mean()) if redundancy.half_fan else 0.0
    mirror = math.ceil(2 * abs(shift) / geometry.pixel[0])
    kept = range(-mirror * (shift > 0), columns + mirror * (shift < 0))
    before, after = before * (shift <= 0), after * (shift >= 0)
    wide_columns = range(min(-before, kept.start), max(columns + after, kept.stop))
    wide, result = (geometry.window(range(geometry.rows), span) for span in (wide_columns, kept))
    # The circular convolution must not wrap between a column that holds data and one that is kept.
    length = 2 * next_fast_len(max(kept.stop + before, columns + after - kept.start), real=True)
    response = ramp_response(length) * hann_window(length, cutoff=geometry.pixel[0] / native_pitch)
    panels = backend.zeros((len(scan), result.columns, result.rows))
    u, v, start = wide.u(), wide.v(), -wide_columns.start

    def work(view: int) -> None:
        image, rows = xp.asarray(images[view]), xp.zeros((wide.rows, length), np.float32)
        rows[:, start : start + columns] = image
        if before:
            rows[:, start - before : start] = continuation(
                image[:, ::-1], before, pitch, scan.mu_water, backend
            )[:, ::-1]
        if after:
            rows[:, start + columns : start + columns + after] = continuation(
                image, after, pitch, scan.mu_water, backend
            )
        sdd = geometry.sdd[view]
        weights = (
            redundancy.weights(first_view + view, np.arctan(u[view] / sdd))
            * sdd**2
            / (geometry.pixel[0] * geometry.sad[view])
        )
        across, along, weights = (
            xp.asarray(values, dtype=np.float32) for values in (u[view] ** 2 + sdd**2, v[view] ** 2, weights)
        )
        rows[:, : wide.columns] *= weights / xp.sqrt(across + along[:, None])
        panels[view] = filter_rows(rows, response, backend)[::-1, start + kept.start : start + kept.stop].T

    backend.for_each(len(scan), work)
    return panels, result
