"""Training of correction models, such as the bundled one."""

from eureca.network import require_torch

require_torch()

from eureca.training.correction.run import train  # noqa: E402

__all__ = ["train"]
