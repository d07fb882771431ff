"""How numba compiles our kernels: once, to a cache on disk, and free of the GIL."""

import logging

from numba import njit
from numba.core import event

kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "nsz", "arcp"})
inlined = njit(inline="always")


class _FirstCompile(event.Listener):
    """Explains the pause. A kernel that comes from the cache raises no event."""

    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("eureca."):
            self.said = True
            logging.getLogger("eureca").info(
                "Compiling for this processor. This is done once, and takes a few seconds."
            )

    def on_end(self, ended: event.Event) -> None:
        """Nothing more to say."""


event.register("numba:compile", _FirstCompile())
