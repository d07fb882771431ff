"""Projections that stay in their files until they are used."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Frames:
    """Stands for a [view, row, column] array of float32, which `np.asarray` decodes in parallel.

    A whole number as the index decodes that view. Choosing views or slicing the images decodes nothing.

    Attributes:
        decode: gives the finite image of one stored frame. It is called from several threads.
        stored: which frame each view is.
    """

    decode: Callable[[int], np.ndarray]
    stored: np.ndarray
    image_shape: tuple[int, ...]
    windows: tuple[tuple[slice, slice], ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.stored), *self.image_shape)

    def __len__(self) -> int:
        return len(self.stored)

    def __getitem__(self, index: Any) -> Any:
        views, *window = index if isinstance(index, tuple) else (index,)
        if isinstance(views, int | np.integer):
            image = self.decode(int(self.stored[views]))
            for earlier in self.windows:
                image = image[earlier]
            return image[tuple(window)]
        chosen = replace(self, stored=self.stored[views])
        if not window:
            return chosen
        if len(window) != 2 or not all(isinstance(part, slice) for part in window):
            return np.asarray(chosen)[(slice(None), *window)]
        shape = tuple(len(range(count)[part]) for count, part in zip(self.image_shape, window, strict=True))
        return replace(chosen, image_shape=shape, windows=(*self.windows, (window[0], window[1])))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        from eureca.threads import for_each

        stack = np.empty(self.shape, dtype or np.float32)
        for_each(len(self), lambda view: np.copyto(stack[view], self[view]))
        return stack
