"""The FDK volume that the network reads. It is an input to the weights, not a reconstruction.

It shares the row filter and the back-projector with `methods.fdk`. It differs in its weights, in a ramp
that is sampled in frequency, in a grid half a voxel off, and in having no unit.
"""

import numpy as np

from eureca.geometry import Grid
from eureca.network.angular import fdk_weights
from eureca.network.config import Frame
from eureca.progress import Progress, silent
from eureca.projector import LINE_MULTIPLE, Array, Backend, Projector, to_panels
from eureca.projector.ramp import filter_rows, hann_window

VIEWS_AT_ONCE = 8
PERCENTILE = 99
PERCENTILE_SAMPLES = 500_000


def in_frame_fdk(
    views: Array, angles: np.ndarray, frame: Frame, backend: Backend, progress: Progress = silent
) -> Array:
    """[x, y, z] in 0…1 on the backend's device, from views [view, row, column] at angles θ in arc order."""
    xp, volume = backend.xp, raw_fdk(views, angles, frame, backend, progress)
    xp.maximum(volume, 0, out=volume)
    sample = volume.ravel()[:: max(1, volume.size // PERCENTILE_SAMPLES)]
    volume /= np.float32(float(xp.percentile(sample, PERCENTILE)) + 1e-8)
    return xp.minimum(volume, 1, out=volume)


def raw_fdk(
    views: Array, angles: np.ndarray, frame: Frame, backend: Backend, progress: Progress = silent
) -> Array:
    """The back-projection before it is cut and scaled."""
    xp, beam = backend.xp, frame.cone_beam(angles)
    weights = fdk_weights(angles, frame)
    by_column = (weights.redundancy * weights.view[:, None]).astype(np.float32)[:, None]
    distance = np.sqrt(frame.source_distance**2 + beam.u()[0] ** 2 + beam.v()[0, :, None] ** 2)
    cosine = xp.asarray(frame.source_distance / distance, np.float32)

    length = 1 << (2 * frame.columns - 1).bit_length()
    left = (length - frame.columns) // 2
    response = 2 * np.fft.rfftfreq(length) * hann_window(length)

    # The back-projector repeats the outer rows. Rows of zeros make its samples fade out instead.
    margin = LINE_MULTIPLE // 2
    beam = beam.replace(rows=frame.rows + 2 * margin)
    grid = Grid.centred(frame.size, frame.voxel, centre=np.full(3, -frame.voxel / 2))
    volume = backend.zeros(frame.size)
    for start in range(0, len(views), VIEWS_AT_ONCE):
        progress(start / len(views), "Back-projecting for the network")
        batch = slice(start, start + VIEWS_AT_ONCE)
        weighted = xp.asarray(views[batch]) * cosine * xp.asarray(by_column[batch])
        extended = xp.pad(weighted, ((0, 0), (0, 0), (left, length - frame.columns - left)), mode="edge")
        filtered = filter_rows(extended, response, backend)[..., left : left + frame.columns]
        panels = to_panels(xp.pad(filtered, ((0, 0), (margin, margin), (0, 0))), backend)
        Projector(beam[batch], grid, backend).backproject(panels, add_to=volume)
    return volume
