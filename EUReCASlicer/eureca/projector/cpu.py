"""The CPU backend: numba kernels on a pool of threads."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import ModuleType

import numpy as np
import scipy.fft

from eureca.projector import cpu_backprojection, cpu_descent, cpu_joseph, cpu_oblique
from eureca.projector.backend import Penalty
from eureca.projector.simd import WIDTH
from eureca.threads import for_each, split


class CpuBackend:
    name = "cpu"
    xp: ModuleType = np
    fft: ModuleType = scipy.fft
    views_at_once = 1

    def zeros(self, shape: tuple[int, ...]) -> np.ndarray:
        """Starting on a cache line, so that no register straddles two."""
        buffer = np.zeros(math.prod(shape) + 16, np.float32)
        skip = -(buffer.ctypes.data // 4) % 16
        return buffer[skip : skip + math.prod(shape)].reshape(shape)

    def to_host(self, array: np.ndarray) -> np.ndarray:
        return array

    def to_grid_order(self, volume: np.ndarray) -> np.ndarray:
        result = np.empty(volume.shape[::-1], np.float32)
        # A plane at a time stays in the cache.
        self.for_each(volume.shape[1], lambda y: np.copyto(result[:, y], volume[:, y].copy().T))
        return result

    def for_each(self, count: int, work: Callable[[int], None]) -> None:
        for_each(count, work)

    def forward(self, volume: np.ndarray, rays: np.ndarray, spacing: np.ndarray, panels: np.ndarray) -> None:
        if has_vertical_columns(rays):
            kernel, volume = cpu_joseph.forward, self._whole_registers(volume)
        else:
            kernel, volume = cpu_oblique.forward, cpu_oblique.bordered(volume)
        with self._writing(panels) as out:
            split(out.shape[0] * out.shape[1], partial(kernel, volume, rays, spacing, out), per_thread=2)

    def adjoint(self, panels: np.ndarray, rays: np.ndarray, spacing: np.ndarray, volume: np.ndarray) -> None:
        panels = self._whole_registers(panels)
        with self._writing(volume) as out:
            for axis in (0, 1):
                split(
                    out.shape[axis],
                    partial(cpu_joseph.adjoint, panels, rays, spacing, out, axis),
                    per_thread=1,
                )

    def backproject(
        self, panels: np.ndarray, views: np.ndarray, inside: np.ndarray, volume: np.ndarray
    ) -> None:
        panels = self._whole_registers(panels, repeat_last=True)
        with self._writing(volume) as out:
            split(len(out), partial(cpu_backprojection.backproject, panels, views, inside, out), per_thread=8)

    def descend(
        self,
        point: np.ndarray,
        gradient: np.ndarray,
        curvature: np.ndarray,
        estimate: np.ndarray,
        penalty: Penalty,
        momentum: float,
        floor: np.ndarray | None = None,
    ) -> None:
        if point.shape[2] % WIDTH:
            raise ValueError(f"Lines must be a multiple of {WIDTH} long.")
        terms = tuple(np.multiply(penalty, [0.5, 0.5, 0.5, 1, 1, 1], dtype=np.float32))
        lowest = self.zeros((WIDTH,)) if floor is None else floor.ravel()
        update = (curvature.ravel(), lowest, float(momentum), gradient.ravel(), estimate.ravel())
        split(len(point), partial(cpu_descent.descend, point.ravel(), point.shape, terms, *update), 1)

    def _whole_registers(self, array: np.ndarray, repeat_last: bool = False) -> np.ndarray:
        """The array itself if the kernels can take it, else a copy with longer lines."""
        length = array.shape[-1]
        if length % WIDTH == 0 and array.flags.carray and array.dtype == np.float32:
            return array
        padded = self.zeros((*array.shape[:-1], length + -length % WIDTH))
        padded[..., :length] = array
        if repeat_last:
            padded[..., length:] = array[..., -1:]
        return padded

    @contextmanager
    def _writing(self, array: np.ndarray) -> Iterator[np.ndarray]:
        padded = self._whole_registers(array)
        yield padded
        if padded is not array:
            array[...] = padded[..., : array.shape[-1]]


def has_vertical_columns(rays: np.ndarray) -> bool:
    """Whether panel columns run along the volume's +z and panel rows across it."""
    return bool(np.abs(rays[:, 8:11]).max() < 1e-7 and rays[:, 11].min() > 0)
