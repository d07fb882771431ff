"""Filtering of panel rows, as FDK needs it."""

import numpy as np

from eureca.projector.backend import Array, Backend


def filter_rows(images: Array, response: np.ndarray, backend: Backend) -> Array:
    """Multiply the spectrum of every row by `response`, given at the frequencies of a real FFT.

    Rows are extended with zeros to the transform's length, 2·(len(response) − 1), and cut back after.
    """
    length = 2 * (len(response) - 1)
    spectrum = backend.fft.rfft(images, n=length)
    spectrum *= backend.xp.asarray(response, dtype=np.float32)
    return backend.fft.irfft(spectrum, n=length, overwrite_x=True)[..., : images.shape[-1]]


def ramp_response(length: int) -> np.ndarray:
    """The band-limited ramp for unit pitch. Sampling it in space, not frequency, keeps the mean right."""
    distance = np.abs(np.fft.fftfreq(length, 1 / length))
    taps = np.where(np.round(distance) % 2 == 1, -1 / (np.pi * np.maximum(distance, 1)) ** 2, 0.0)
    taps[0] = 0.25
    return np.fft.rfft(taps).real


def hann_window(length: int, cutoff: float = 1.0) -> np.ndarray:
    """Falls from 1 to 0 at `cutoff` times the Nyquist frequency."""
    return 0.5 + 0.5 * np.cos(np.pi * np.minimum(2 * np.fft.rfftfreq(length) / cutoff, 1))
