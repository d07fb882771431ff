"""Curves and sample slices for TensorBoard."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean

import numpy as np
from torch.utils.tensorboard import SummaryWriter


class Curves:
    """Means of the scalars since the last `write`. What a killed run wrote after `step` is dropped."""

    def __init__(self, folder: Path, step: int) -> None:
        self._writer = SummaryWriter(str(folder), purge_step=step + 1, flush_secs=30)
        self._pending: dict[str, list[float]] = defaultdict(list)

    def add(self, scalars: Mapping[str, float], group: str = "train") -> None:
        for name, value in scalars.items():
            self._pending[f"{group}/{name}"].append(value)

    def write(self, step: int) -> None:
        for name, values in self._pending.items():
            self._writer.add_scalar(name, fmean(values), step)
        self._pending.clear()

    def review(self, findings: Mapping[str, float | np.ndarray], step: int) -> None:
        """Numbers, and grey pictures from 0 to 1."""
        for name, value in findings.items():
            if isinstance(value, np.ndarray):
                self._writer.add_image(f"review/{name}", np.clip(value, 0, 1), step, dataformats="HW")
            else:
                self._writer.add_scalar(f"review/{name}", value, step)
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
