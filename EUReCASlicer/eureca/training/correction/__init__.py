"""Training of correction models, such as the bundled one."""

from eureca.training.correction.run import train

__all__ = ["train"]
