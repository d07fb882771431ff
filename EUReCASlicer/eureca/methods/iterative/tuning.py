"""How strongly the iterative method regularises, from the views, the voxel size and the noise.

The constants were tuned at 2 mm on a thorax and an abdomen, from 2 to 100 views and down to 2,000 photons
per pixel.
"""

import numpy as np

from eureca.geometry import Grid, covered_arc
from eureca.methods.iterative.noise import noise_in_air
from eureca.projector.backend import Penalty
from eureca.scan import Scan

_STRENGTH = 0.02
_TOLERATED_NOISE = 7.5e-4
"""Per mm of voxel size. Noise at this level halves a ray's weight: it equals the projector's own error."""
_MISFIT_PER_MM, _MOST_CAUTION = 0.0075, 4.0
_FLAT_HU, _EDGE_HU = 10.0, 150.0
_AXIAL_WEIGHT = 4.0
"""Every view measures changes along the axis, so a penalty on them does little harm, and ties the slices."""


class Tuning:
    def __init__(self, scan: Scan) -> None:
        self.noise, self.caution = noise_in_air(scan), 1.0
        self._per_hu, self._pitch = (
            scan.mu_water / 1000,
            float(np.sqrt(np.prod(scan.geometry.pixel_at_isocentre))),
        )
        # Views crowded into a short arc tell less than the same number over half a turn.
        self.views = len(scan) * min(covered_arc(scan.geometry.angles).span / 180, 1)

    def relative_noise(self, grid: Grid) -> float:
        voxel = _voxel(grid)
        return self.noise / (_TOLERATED_NOISE * voxel * min(voxel / 2, 1))

    def allow_for(self, misfit: float, grid: Grid) -> None:
        """Regularise more if the solution on a coarser grid fitted worse than its voxels explain.

        Real scans disagree with themselves in ways that are not noise: scatter, motion, uneven gain.
        """
        self.caution = float(np.clip((misfit / (_MISFIT_PER_MM * _voxel(grid))) ** 1.3, 1, _MOST_CAUTION))

    def penalty(self, grid: Grid) -> Penalty:
        voxel = _voxel(grid)
        along_x, along_y, along_z = (voxel / np.array(grid.spacing)) ** 2
        # Pixels that are coarse for the grid fit it less exactly.
        strength = _STRENGTH * voxel**3 / max(self.views, 6) * max(self._pitch / voxel / 0.75, 1) ** 2
        # With a handful of views, the penalty and its leniency toward edges would only sharpen false ones.
        strength *= self.caution * min(self.views / 3, 1) ** 2
        edge = _EDGE_HU * self.caution * max(8 / self.views, 1) ** 2
        return Penalty(
            along_x, along_y, _AXIAL_WEIGHT * along_z, _FLAT_HU * self._per_hu, edge * self._per_hu, strength
        )


def _voxel(grid: Grid) -> float:
    return float(np.cbrt(np.prod(grid.spacing)))
