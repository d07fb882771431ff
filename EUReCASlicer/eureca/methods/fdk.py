"""Feldkamp, Davis and Kress's filtered back-projection, in true HU."""

import math

import numpy as np
from scipy.fft import next_fast_len

from eureca.geometry import ConeBeam, FieldOfView, Grid
from eureca.methods.base import Outcome, Settings
from eureca.methods.completion import completed
from eureca.methods.redundancy import Redundancy
from eureca.progress import Progress
from eureca.projector import Array, Backend, Projector, choose_backend, with_whole_lines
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
    native = scan.geometry.stood_upright()
    field, redundancy = FieldOfView.of(native), Redundancy(native)
    pitch = (_BINNING * min(grid.spacing[:2]), _BINNING * grid.spacing[2])
    padded = with_whole_lines(grid)
    volume = backend.zeros(padded.size)
    for first in range(0, len(scan), _CHUNK):
        progress(first / len(scan), "Back-projecting")
        part = upright(binned(scan[first : first + _CHUNK], pitch))
        panels, geometry = _filtered(part, first, redundancy, native.pixel[0], backend)
        Projector(geometry, padded, backend).backproject(panels, field.radius, add_to=volume)
    # The corners of the field get the nearest measured rows; past its length on the axis there is nothing.
    z = grid.coordinates()[2].ravel()
    volume[:, :, : np.searchsorted(z, field.bottom)] = 0
    volume[:, :, np.searchsorted(z, field.top, side="right") :] = 0
    hu = backend.to_grid_order(to_hu(volume, scan.mu_water)[:, :, : len(z)])
    return Outcome(hu, {"device": backend.name, "weighting": redundancy.name, "filter": "Hann"})


def _filtered(
    scan: Scan, first_view: int, redundancy: Redundancy, native_pitch: float, backend: Backend
) -> tuple[Array, ConeBeam]:
    """Weighted and ramp-filtered panels, and the geometry that they are on."""
    xp, geometry, wide = backend.xp, scan.geometry, completed(scan)
    # A half fan is filtered on the panel and its mirror image, as the ramp spreads into both.
    shift = float(geometry.shift_u.mean()) if redundancy.half_fan else 0.0
    mirror = math.ceil(2 * abs(shift) / geometry.pixel[0])
    result = geometry.window(
        range(geometry.rows), range(-mirror * (shift > 0), geometry.columns + mirror * (shift < 0))
    )
    u, v = wide.geometry.u(), wide.geometry.v()
    # The kept columns begin this far into the data, or before it. The convolution must not wrap between them.
    first = round((result.u()[0, 0] - u[0, 0]) / geometry.pixel[0])
    length = 2 * next_fast_len(max(first + result.columns, wide.geometry.columns - first), real=True)
    response = ramp_response(length) * hann_window(length, cutoff=geometry.pixel[0] / native_pitch)
    lead, skip = max(-first, 0), max(first, 0)
    panels = backend.zeros((len(scan), result.columns, result.rows))
    sdd, sad = geometry.sdd[:, None], geometry.sad[:, None]
    across, along, scale = (
        xp.asarray(values, dtype=np.float32) for values in (u / sdd, v / sdd, sdd / sad / geometry.pixel[0])
    )
    shares = redundancy.weights(slice(first_view, first_view + len(scan)), xp.arctan(across), xp) * scale
    across, along = 1 + across[:, None] ** 2, along[..., None] ** 2

    def work(batch: int) -> None:
        views = slice(batch * backend.views_at_once, (batch + 1) * backend.views_at_once)
        images = xp.asarray(wide.projections[views]) * shares[views, None]
        rows = xp.zeros((*images.shape[:2], length), np.float32)
        xp.divide(images, xp.sqrt(across[views] + along[views]), out=rows[..., lead : lead + u.shape[1]])
        filtered = filter_rows(rows, response, backend)
        panels[views] = filtered[:, ::-1, skip : skip + result.columns].transpose(0, 2, 1)

    backend.for_each(math.ceil(len(scan) / backend.views_at_once), work)
    return panels, result
