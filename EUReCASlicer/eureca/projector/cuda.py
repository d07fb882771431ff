"""The CUDA backend: the kernels of kernels.cu, compiled and launched by CuPy."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy
import cupyx.scipy.fft
import numpy as np

from eureca.projector.backend import Array, Penalty

SOURCE = Path(__file__).with_name("kernels.cu")
_BLOCK = 256


class CudaBackend:
    name = "cuda"
    xp = cupy
    fft = cupyx.scipy.fft
    views_at_once = 32

    def __init__(self) -> None:
        self._module = cupy.RawModule(code=SOURCE.read_text(encoding="ascii"))

    def zeros(self, shape: tuple[int, ...]) -> Array:
        return cupy.zeros(shape, np.float32)

    def to_host(self, array: Array) -> np.ndarray:
        return cupy.asnumpy(array)

    def to_grid_order(self, volume: Array) -> np.ndarray:
        return cupy.asnumpy(cupy.ascontiguousarray(volume.T))

    def for_each(self, count: int, work: Callable[[int], None]) -> None:
        for index in range(count):
            work(index)

    def forward(self, volume: Array, rays: np.ndarray, spacing: np.ndarray, panels: Array) -> None:
        tables = cupy.asarray(rays), cupy.asarray(spacing)
        self._launch(
            "forward", panels.size, _dense(volume), *volume.shape, *tables, panels, *panels.shape[1:]
        )

    def adjoint(self, panels: Array, rays: np.ndarray, spacing: np.ndarray, volume: Array) -> None:
        tables = cupy.asarray(rays), cupy.asarray(spacing)
        self._launch(
            "adjoint", panels.size, volume, *volume.shape, *tables, _dense(panels), *panels.shape[1:]
        )

    def backproject(self, panels: Array, views: np.ndarray, inside: Array, volume: Array) -> None:
        table = cupy.asarray(views, dtype=np.float32)
        self._launch(
            "backproject",
            volume.size,
            volume,
            *volume.shape[1:],
            inside,
            table,
            _dense(panels),
            *panels.shape,
        )

    def descend(
        self,
        point: Array,
        gradient: Array,
        curvature: Array,
        estimate: Array,
        penalty: Penalty,
        momentum: float,
        floor: Array | None = None,
    ) -> None:
        stiffness = cupy.empty_like(point)
        common = (point.size, point, *point.shape, cupy.asarray(penalty, dtype=np.float32), stiffness)
        self._launch("stiffness", *common)
        lowest = (self.zeros((1,)), 0) if floor is None else (floor, 1)
        self._launch("descend", *common, curvature, *lowest, np.float32(momentum), gradient, estimate)

    def _launch(self, name: str, threads: int, *arguments: Any) -> None:
        """CuPy passes bare pointers and does not check types, so both are settled here."""
        if not all(value.flags.c_contiguous for value in arguments if isinstance(value, cupy.ndarray)):
            raise ValueError("The CUDA kernels write to contiguous arrays only.")
        values = (
            np.int64(threads),
            *(np.int32(value) if isinstance(value, int) else value for value in arguments),
        )
        self._module.get_function(name)((-(-threads // _BLOCK),), (_BLOCK,), values)


def _dense(array: Array) -> Array:
    return cupy.ascontiguousarray(array, dtype=np.float32)
