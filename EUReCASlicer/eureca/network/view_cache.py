"""Feature maps of the views that were encoded last, so that a new selection encodes only its new views."""

import hashlib
from collections import OrderedDict

import numpy as np
import torch

from eureca.network.ops.linear import keeping_weights_packed
from eureca.network.ops.pieces import allocate, pieces
from eureca.network.ops.tracking import report
from eureca.network.stages.view_encoder import DEVIATION_FLOOR, FeatureMaps, ViewEncoder
from eureca.threads import split

CAPACITY = 128  # views; 0.57 GB at the published size
_TEMPORARIES_PER_PIXEL = 20


class ViewCache:
    """A view's maps depend on neither its angle nor the other views, so its pixels are its key."""

    def __init__(self, encoder: ViewEncoder, device: torch.device) -> None:
        self._encoder, self._device = encoder, device
        self._maps: OrderedDict[tuple[bytes, str], list[torch.Tensor]] = OrderedDict()

    def encode(self, views: np.ndarray, peak: float, precision: str) -> FeatureMaps:
        """`encoder(views / peak)`. Maps are reused only within one `precision`."""
        scaled, keys = np.empty(views.shape, np.float32), [(b"", precision)] * len(views)

        def identify(start: int, stop: int) -> None:
            for n in range(start, stop):
                # The encoder removes the scale of any view that is not nearly blank, so `peak` is left out.
                deviation = float(views[n].std(ddof=1))
                np.divide(views[n], deviation if deviation > DEVIATION_FLOOR * peak else peak, out=scaled[n])
                keys[n] = hashlib.sha256(scaled[n].data).digest(), precision

        split(len(views), identify)
        new = list({key: n for n, key in enumerate(keys) if key not in self._maps}.values())
        try:
            with keeping_weights_packed():
                for piece in pieces(len(new), _TEMPORARIES_PER_PIXEL * views[0].size, self._device):
                    report(piece.start / len(new))
                    maps = self._encoder(torch.from_numpy(scaled[new[piece]]).to(self._device))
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
