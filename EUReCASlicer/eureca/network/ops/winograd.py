"""Winograd's minimal filtering along x: four planes of a 3×3×3 convolution from six 2-D ones, not twelve.

It is the transpose of multiplying two polynomials by evaluating them at six points and interpolating (Lavin
and Gray, 2016). It magnifies rounding a few times, which float32 can afford and bf16 cannot.
"""

import torch
from torch import Tensor
from torch.nn import functional

TILE = 4  # output planes
_POINTS = (0.0, 1.0, -1.0, 0.5, -2.0)  # and infinity; these keep the transforms well conditioned


def _evaluation(terms: int) -> Tensor:
    """From the coefficients of a polynomial to its values at the six points."""
    rows = [[point**power for power in range(terms)] for point in _POINTS]
    return torch.tensor([*rows, [0.0] * (terms - 1) + [1.0]], dtype=torch.float64)


class WinogradConv:
    """[TILE + 2, y, z, input] → [TILE, y, z, output], with zero padding along y and z."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self._into = _evaluation(TILE + 2).inverse().T.to(weight.dtype)
        self._out_of = _evaluation(TILE).T.to(weight.dtype)
        kernels = torch.einsum("px,oixyz->poyzi", _evaluation(3).to(weight.dtype), weight)
        self._kernels = kernels.contiguous().movedim(-1, 2)
        # Every power of 1 is 1, so what is added at that point reaches each output plane once.
        self._biases = [bias if point == 1 else None for point in (*_POINTS, None)]

    def __call__(self, slab: Tensor) -> Tensor:
        planes = (self._into @ slab.flatten(1)).view(slab.shape)[:, None].movedim(-1, 2)
        filtered = torch.cat(
            [
                functional.conv2d(plane, kernel, bias, padding=1).movedim(1, -1)
                for plane, kernel, bias in zip(planes, self._kernels, self._biases, strict=True)
            ]
        )
        return (self._out_of @ filtered.flatten(1)).view(TILE, *filtered.shape[1:])
