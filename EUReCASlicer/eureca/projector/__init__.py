"""Forward and back projection, on the CPU or on CUDA."""

from eureca.projector.backend import Array, Backend
from eureca.projector.devices import choose_backend
from eureca.projector.operator import LINE_MULTIPLE, Projector, to_images, to_panels, with_whole_lines

__all__ = [
    "LINE_MULTIPLE", "Array", "Backend", "Projector", "choose_backend", "to_images", "to_panels",
    "with_whole_lines",
]  # fmt: skip
