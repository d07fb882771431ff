"""Scatter, estimated by kernel superposition: each ray scatters in proportion to what it lost and carries."""

import numpy as np

from eureca.geometry import ConeBeam

_SPREAD_MM = 110.0
"""The Gaussian kernel's standard deviation at the panel."""
_AMPLITUDE = {True: 0.035, False: 0.08}
"""With and without an anti-scatter grid. Nominal, and on the low side: a calibration refines it."""
_KNEE, _MOST = 0.6, 0.85
"""Past the first share of a pixel's signal the estimate is held back, so that it never passes the second."""
_STRIDE_MM = 6.0


class Scatter:
    def __init__(self, geometry: ConeBeam, lit: np.ndarray, strength: float, has_grid: bool) -> None:
        self._amplitude = np.float32(strength * _AMPLITUDE[has_grid])
        strides = [max(int(_STRIDE_MM / pitch), 1) for pitch in geometry.pixel[::-1]]
        self._samples = tuple(
            slice(min(stride, count) // 2, None, stride)
            for stride, count in zip(strides, lit.shape, strict=True)
        )
        self._lit = lit[self._samples]
        # The kernel is separable, so two small matrices both blur the samples and return to the pixels.
        down, self._across = (
            _gaussian(np.arange(count) * pitch, part, stride * pitch)
            for count, pitch, part, stride in zip(
                lit.shape, geometry.pixel[::-1], self._samples, strides, strict=True
            )
        )
        # So smooth a kernel has only a few modes above float32's rounding.
        modes, sizes, mixing = np.linalg.svd(down, full_matrices=False)
        kept = sizes > 1e-6 * sizes[0]
        self._modes, self._mixing = modes[:, kept] * sizes[kept], mixing[kept]

    def remove(self, counts: np.ndarray, air: np.ndarray) -> None:
        """In place."""
        signal, level = np.maximum(counts[self._samples], 1e-6), np.maximum(air[self._samples], 1e-6)
        source = self._amplitude * self._lit * level * _yield(signal / level)
        mixed = np.einsum("kr,rj->kj", self._mixing, source)  # einsum starts no threads within ours
        estimate = np.einsum("rk,kc->rc", self._modes, np.einsum("kj,cj->kc", mixed, self._across), order="C")
        estimate /= counts
        if (high := estimate > _KNEE).any():
            estimate[high] = _KNEE + (_MOST - _KNEE) * np.tanh((estimate[high] - _KNEE) / (_MOST - _KNEE))
        counts *= 1 - estimate


def _yield(transmission: np.ndarray) -> np.ndarray:
    """Single scatter goes as T·ln(1/T). The lower power of T allows for multiple scatter."""
    transmission = np.minimum(transmission, 1)
    return np.asarray(-np.log(transmission) * transmission**0.85)


def _gaussian(positions: np.ndarray, samples: slice, width: float) -> np.ndarray:
    distance = (positions[:, None] - positions[samples]) / _SPREAD_MM
    return np.asarray(
        np.exp(-0.5 * distance**2) * width / (np.sqrt(2 * np.pi) * _SPREAD_MM), dtype=np.float32
    )
