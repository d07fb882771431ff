"""Trilinear enlargement, and a 3×3×3 convolution of a volume enlarged twofold.

Enlarging and mixing channels commute. So on a CPU the channels of the nine (y, z) taps are mixed on the small
grid, a quarter of the products, and each tap is then enlarged, shifted and added in one gather per axis. The
enlarged volume never exists. A GPU enlarges and convolves a slab at a time.
"""

from collections import deque
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from eureca.network.ops.convolution import VolumeConv
from eureca.network.ops.linear import keeping_weights_packed, linear
from eureca.network.ops.pieces import allocate, cpu_inference, pieces
from eureca.network.ops.precision import working_dtype
from eureca.network.ops.tracking import report

FAR_SHARE = 0.25  # of the farther of the two cells that an enlarged cell lies between


def enlarge(volume: Tensor, factor: int) -> Tensor:
    """Interpolate [x, y, z, channel] between cell centres."""
    enlarged = functional.interpolate(volume[None].movedim(-1, 1), scale_factor=factor, mode="trilinear")
    return enlarged[0].movedim(0, -1)


def _neighbours(index: Tensor, length: int) -> Tensor:
    """The nearer and the farther of `length` cells for each index of the enlarged axis."""
    near = index // 2
    return torch.stack([near, near + 2 * (index % 2) - 1], -1).clamp(0, length - 1)


def _enlarged_planes(volume: Tensor) -> Iterator[Tensor]:
    """The planes of a volume enlarged along x only, between two planes of padding."""
    padding = torch.zeros_like(volume[0])
    yield padding
    for near, far in _neighbours(torch.arange(2 * len(volume)), len(volume)).tolist():
        yield torch.lerp(volume[near], volume[far], FAR_SHARE)
    yield padding


def _doubled(volume: Tensor, axis: int) -> Tensor:
    """Enlarged twofold along one axis. CUDA's autocast would turn `enlarge` into float32."""
    result = volume.new_empty([n * (1 + (at == axis)) for at, n in enumerate(volume.shape)])
    cells, target = volume.movedim(axis, 0), result.movedim(axis, 0)
    target[0], target[-1] = cells[0], cells[-1]
    torch.lerp(cells[:-1], cells[1:], FAR_SHARE, out=target[1:-1:2])
    torch.lerp(cells[1:], cells[:-1], FAR_SHARE, out=target[2::2])
    return result


class _TapSum:
    """Enlarges, shifts and adds three taps: [outer, length, inner, tap, c] → [outer, 2·length, inner, c]."""

    def __init__(self, outer: int, length: int, inner: int, dtype: torch.dtype) -> None:
        tap = torch.arange(3)
        shifted = torch.arange(2 * length)[:, None, None] + tap - 1
        cell = torch.arange(outer).view(-1, 1, 1, 1, 1) * length + _neighbours(shifted, length)
        rows = (cell * inner + torch.arange(inner).view(-1, 1, 1)) * 3 + tap[:, None]
        inside = (shifted >= 0) & (shifted < 2 * length)
        shares = inside[..., None] * torch.tensor([1 - FAR_SHARE, FAR_SHARE])
        self.table_rows = outer * length * inner * 3
        self.rows = rows.reshape(-1, 6).int()
        self.shares = shares.expand(rows.shape).reshape(-1, 6).to(dtype)

    def __call__(self, taps: Tensor) -> Tensor:
        table = taps.view(self.table_rows, -1)
        return functional.embedding_bag(self.rows, table, per_sample_weights=self.shares, mode="sum")


class EnlargingConv(VolumeConv):
    """Doubles the size of a volume, then convolves it."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1)

    def forward(self, input: Tensor) -> Tensor:
        if torch.is_grad_enabled():
            return super().forward(enlarge(input, 2))
        volume = input.to(working_dtype(input))
        result = allocate((*(2 * n for n in volume.shape[:3]), self.out_channels), volume)
        (self._by_taps if cpu_inference(volume) else self._by_slabs)(volume, result)
        return result

    def _by_slabs(self, volume: Tensor, result: Tensor) -> None:
        convolve = self.for_slabs(volume.dtype)
        for piece in pieces(len(volume), 8 * volume[0].numel(), volume.device):
            first, last = piece.start == 0, piece.stop == len(volume)
            slab = _doubled(volume[max(piece.start - 1, 0) : piece.stop + 1], 0)
            # One plane of margin on each side: half of the neighbouring cell's, or else zeros.
            slab = functional.pad(slab, (0,) * 6 + (1 if first else -1, 1 if last else -1))
            result[2 * piece.start : 2 * piece.stop] = convolve(_doubled(_doubled(slab, 1), 2))

    def _by_taps(self, volume: Tensor, result: Tensor) -> None:
        _, ny, nz, _ = volume.shape
        # Rows are (z tap, y tap, output) and columns (x tap, input).
        mixing = self.weight.permute(4, 3, 0, 2, 1).reshape(9 * self.out_channels, -1)
        along_z, along_y = _TapSum(ny, nz, 1, volume.dtype), _TapSum(1, ny, 2 * nz, volume.dtype)
        assert self.bias is not None
        bias = self.bias.to(volume.dtype)
        planes = _enlarged_planes(volume)
        window = deque([next(planes), next(planes)], maxlen=3)
        with keeping_weights_packed():
            for target, plane in zip(result, planes, strict=True):
                report()
                window.append(plane)
                taps = linear(torch.cat(list(window), -1), mixing)
                torch.add(along_y(along_z(taps)).view_as(target), bias, out=target)
