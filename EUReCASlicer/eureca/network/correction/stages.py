"""What the U-Nets read, and what their outputs mean."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from eureca.network.correction.texture import Texture
from eureca.network.correction.unet import UNet

MAPS, FACTS = 2, 8


class Evidence(NamedTuple):
    """A batch of volumes or patches. Attenuation is in units of water's.

    Attributes:
        estimate: [batch, x, y, z], the best volume so far.
        plain: the solver's own volume, made without a prior.
        change: what the rays last added.
        maps: [batch, x/2, y/2, z/2, MAPS], the coverage.
        facts: [batch, FACTS], of the scan. The first is the order of magnitude of the errors.
    """

    estimate: Tensor
    plain: Tensor
    change: Tensor
    maps: Tensor
    facts: Tensor


class Stage(nn.Module):
    def __init__(self, widths: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.net = UNet(4, MAPS + FACTS, outputs, widths)

    def _outputs(self, evidence: Evidence) -> tuple[Tensor, ...]:
        """Volumes of any size are padded with unmeasured air, which every input gives as 0."""
        estimate, plain, change = evidence[:3]
        scale = _scale(evidence)
        images = [
            _squashed(estimate / 4) * 5,
            _squashed(6 * (estimate - 1)) + 6 / 7,  # soft tissue, finer than bf16 holds the whole range
            _squashed((plain - estimate) / (2 * scale)) * 3,
            _squashed(change / scale) * 3,
        ]
        x, y, z = estimate.shape[1:]
        padded = [size + -size % self.net.multiple for size in (x, y, z)]
        outputs = self.net(
            _pad(torch.stack(images, dim=-1), padded),
            _pad(_context(evidence), [size // 2 for size in padded]),
        )
        return tuple(outputs[:, :x, :y, :z].unbind(-1))


class Corrector(Stage):
    """A better estimate: it mixes in the solver's volume and the last change, and adds a correction."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__(widths, 3)

    def forward(self, evidence: Evidence) -> Tensor:
        to_plain, of_change, correction = self._outputs(evidence)
        estimate, plain, change = evidence[:3]
        correction = of_change * change + _scale(evidence) * correction
        return (
            estimate + to_plain * (plain - estimate) + correction * seen_voxels(evidence.maps, estimate.shape)
        )


class ErrorEstimator(Stage):
    """The logarithm of the estimate's typical error."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__(widths, 1)
        self.texture = Texture(MAPS + FACTS)

    def forward(self, evidence: Evidence) -> Tensor:
        x, y, z = evidence.estimate.shape[1:]
        even = [2 * size for size in evidence.maps.shape[1:4]]
        estimate, plain = (_pad(volume[..., None], even)[..., 0] for volume in evidence[:2])
        local = self.texture(estimate, plain, _context(evidence))[:, :x, :y, :z]
        return local + 2 * self._outputs(evidence)[0] + (_scale(evidence) / 2).log()


def seen_voxels(maps: Tensor, shape: Sequence[int]) -> Tensor:
    """1 in the cells that some view sees. Nothing is added to the others."""
    seen = functional.interpolate((maps[:, None, ..., 0] > 0).float(), scale_factor=2)
    return seen[:, 0, : shape[1], : shape[2], : shape[3]]


def _context(evidence: Evidence) -> Tensor:
    maps = evidence.maps
    return torch.cat([maps, evidence.facts[:, None, None, None].expand(*maps.shape[:4], -1)], dim=-1)


def _scale(evidence: Evidence) -> Tensor:
    return evidence.facts[:, 0, None, None, None]


def _squashed(values: Tensor) -> Tensor:
    """Within ±1, so that metal cannot swamp the network."""
    return functional.softsign(values)


def _pad(values: Tensor, size: Sequence[int]) -> Tensor:
    x, y, z = (wanted - found for wanted, found in zip(size, values.shape[1:4], strict=True))
    return functional.pad(values, (0, 0, 0, z, 0, y, 0, x)) if x or y or z else values
