"""The paper's recipe for the paper's network."""

from eureca.network import require_torch

require_torch()

from eureca.training.paper.run import train  # noqa: E402

__all__ = ["train"]
