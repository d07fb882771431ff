"""Lifting: where the nodes of a grid land in each view's feature map, and what they read there."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from eureca.network.config import Frame, Scale


class Lifting:
    """The geometry of one scale for one set of views. Nodes are numbered with z running fastest."""

    def __init__(self, angles: Tensor, frame: Frame, scale: Scale) -> None:
        self.shape = frame.nodes(scale)
        self.count = math.prod(self.shape)
        self.rows, self.columns = frame.rows // scale.pixel_stride, frame.columns // scale.pixel_stride
        self.source_distance = frame.source_distance
        self._pitch = frame.pixel * scale.pixel_stride
        # The weights expect the nodes at the low corners of their cells, not at the centres.
        index = (torch.arange(n, dtype=torch.float64, device=angles.device) - n / 2 for n in self.shape)
        self.positions = torch.cartesian_prod(*index) * (frame.voxel * scale.voxel_stride)
        theta = angles.double().deg2rad()
        self._cos, self._sin = theta.cos(), theta.sin()

    def coordinates(self, nodes: slice) -> tuple[Tensor, Tensor]:
        """The fractional row and column of some nodes in every view, each [node, view]."""
        x, y, z = self.positions[nodes].T[..., None]
        depth = self.source_distance - x * self._cos - y * self._sin
        pixels_per_mm = self.source_distance / self._pitch / depth
        row = (self.rows - 1) / 2 - z * pixels_per_mm
        column = (self.columns - 1) / 2 + (y * self._cos - x * self._sin) * pixels_per_mm
        return row, column

    def sees(self, row: Tensor, column: Tensor) -> Tensor:
        """Whether a position lies within the outermost pixel centres."""
        return (row >= 0) & (row <= self.rows - 1) & (column >= 0) & (column <= self.columns - 1)

    def sample(self, maps: Tensor, row: Tensor, column: Tensor) -> Tensor:
        """Bilinear samples [node, view, channel] of contiguous maps, which fade to 0 outside."""
        first_row = torch.arange(len(maps), device=maps.device) * self.rows
        rows = [((r + first_row) * self.columns, w) for r, w in _neighbours(row, self.rows, maps.dtype)]
        columns = _neighbours(column, self.columns, maps.dtype)
        pixels = torch.stack([r + c for r, _ in rows for c, _ in columns], -1).view(-1, 4)
        weights = torch.stack([a * b for _, a in rows for _, b in columns], -1).view(-1, 4)
        samples = functional.embedding_bag(pixels, maps.flatten(0, 2), per_sample_weights=weights, mode="sum")
        return samples.view(*row.shape, -1)


def _neighbours(position: Tensor, count: int, dtype: torch.dtype) -> list[tuple[Tensor, Tensor]]:
    """The index and weight of the two pixels around each position. A pixel outside the map weighs 0."""
    below = position.floor()
    indices = (index.clamp(0, count - 1) for index in (below, below + 1))
    # Clamping moves a pixel that is outside onto its partner or further off, so it is told apart by index.
    return [
        (index.long(), ((1 - (position - index).abs()) * (index == below + step)).to(dtype))
        for step, index in enumerate(indices)
    ]
