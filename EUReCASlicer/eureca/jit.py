"""How numba compiles our kernels: once, to a cache on disk, and free of the GIL."""

from numba import njit

kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "nsz", "arcp"})
inlined = njit(inline="always")
