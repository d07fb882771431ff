"""How numba compiles our kernels: once, to a cache on disk, and free of the GIL."""

import logging
from collections.abc import Callable
from typing import Any

from numba import njit
from numba.core import event

inlined = njit(inline="always")


def kernel(function: Callable[..., Any]) -> Any:
    """Numba keeps it beside the source, or in the user's cache folder if the install is read-only."""
    compiled = njit(nogil=True, error_model="numpy", fastmath={"contract", "nsz", "arcp"})(function)
    try:
        compiled.enable_caching()
    except RuntimeError:  # neither can be written
        _FirstCompile.outlook = "Set NUMBA_CACHE_DIR to a folder that you can write to, to do this only once."
    return compiled


class _FirstCompile(event.Listener):
    """Explains the pause. A kernel that comes from the cache raises no event."""

    said, outlook = False, "This is done once, and takes a few seconds."

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("eureca."):
            self.said = True
            logging.getLogger("eureca").info("Compiling for this processor. %s", self.outlook)

    def on_end(self, ended: event.Event) -> None:
        """Nothing more to say."""


event.register("numba:compile", _FirstCompile())
