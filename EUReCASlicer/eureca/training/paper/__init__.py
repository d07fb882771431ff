"""The paper's recipe for the paper's network."""

from eureca.training.paper.run import train

__all__ = ["train"]
