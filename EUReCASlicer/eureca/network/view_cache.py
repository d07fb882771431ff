"""Feature maps of the views that were encoded last, so that a new selection encodes only its new views."""

import hashlib
from collections import OrderedDict

import numpy as np
import torch

from eureca.network.ops.linear import keeping_weights_packed
from eureca.network.ops.pieces import allocate, pieces
from eureca.network.ops.tracking import report
from eureca.network.stages.view_encoder import DEVIATION_FLOOR, FeatureMaps, ViewEncoder
from eureca.threads import for_each

CAPACITY = 128  # views; 0.57 GB at the published size
_TEMPORARIES_PER_PIXEL = 20


def fingerprints(views: np.ndarray) -> list[bytes]:
    digests = [b""] * len(views)

    def identify(view: int) -> None:
        digests[view] = hashlib.sha256(views[view].data).digest()

    for_each(len(views), identify)
    return digests


class ViewCache:
    """A view's maps depend on neither its angle nor the other views, so its pixels are its key."""

    def __init__(self, encoder: ViewEncoder) -> None:
        self._encoder = encoder
        self._maps: OrderedDict[tuple[bytes, float | None, str], list[torch.Tensor]] = OrderedDict()

    def encode(self, views: torch.Tensor, digests: list[bytes], peak: float, precision: str) -> FeatureMaps:
        """`encoder(views / peak)`, for views with these `fingerprints`. Each precision has its own maps."""
        # The encoder removes the scale of any view that is not nearly blank, so there `peak` is left out.
        deviations = views.std((1, 2), keepdim=True)
        blank = deviations <= DEVIATION_FLOOR * peak
        divisors = deviations.masked_fill(blank, peak)
        keys = [
            (digest, peak if is_blank else None, precision)
            for digest, is_blank in zip(digests, blank.flatten().tolist(), strict=True)
        ]
        new = list({key: n for n, key in enumerate(keys) if key not in self._maps}.values())
        try:
            with keeping_weights_packed():
                for piece in pieces(len(new), _TEMPORARIES_PER_PIXEL * views[0].numel(), views.device):
                    report(piece.start / len(new))
                    maps = self._encoder(views[new[piece]] / divisors[new[piece]])
                    for n, *per_scale in zip(new[piece], *maps, strict=True):
                        self._maps[keys[n]] = [x.clone() for x in per_scale]
            for key in keys:
                self._maps.move_to_end(key)
            by_scale = zip(*(self._maps[key] for key in keys), strict=True)
            stacks = (torch.stack(x, out=allocate((len(x), *x[0].shape), x[0])) for x in by_scale)
            return FeatureMaps(*stacks)
        finally:
            while len(self._maps) > CAPACITY:
                self._maps.popitem(last=False)
