"""Penalised weighted least squares, solved from coarse voxels to fine ones. See docs/methods.md."""

from eureca.methods.iterative.pyramid import run

__all__ = ["run"]
