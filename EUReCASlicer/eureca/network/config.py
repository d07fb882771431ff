"""The sizes of a network and the geometry it runs on. The defaults are those of the published models."""

import math
from dataclasses import dataclass

import numpy as np

from eureca.errors import Refusal, require_range
from eureca.geometry import ConeBeam, Grid

SOURCE_ANGLE_AT_THETA_0 = 90.0
"""The network counts its angle θ from the patient's left, and IEC 61217 from above the couch."""


@dataclass(frozen=True)
class Scale:
    """One of the three resolutions at which views are lifted into the volume."""

    name: str
    pixel_stride: int
    voxel_stride: int


FINE, MID, COARSE = SCALES = (Scale("fine", 8, 4), Scale("mid", 16, 8), Scale("coarse", 32, 16))


@dataclass(frozen=True)
class Frame:
    """A virtual detector through the isocentre, and the output grid (LPS, centred on the isocentre), in mm.

    A view at angle θ has its source at `source_distance` · (cos θ, sin θ, 0). Row 0 is superior, and the
    columns run the way the source moves as θ grows.
    """

    rows: int = 384
    columns: int = 768
    pixel: float = 0.7273
    size: tuple[int, int, int] = (256, 256, 128)
    voxel: float = 2.0
    source_distance: float = 1000.0

    def __post_init__(self) -> None:
        if any(n < 1 or n % COARSE.pixel_stride for n in (self.rows, self.columns)):
            raise Refusal(
                f"A network cannot run on {self.columns}×{self.rows} pixels. "
                f"Make both positive multiples of {COARSE.pixel_stride}."
            )
        if any(n < 1 or n % COARSE.voxel_stride for n in self.size):
            raise Refusal(
                f"A network cannot run on {'×'.join(map(str, self.size))} voxels. "
                f"Make all three positive multiples of {COARSE.voxel_stride}."
            )
        self.cone_beam(np.zeros(1))  # which refuses sizes and lengths out of range, as the grid does
        if math.hypot(*self.size[:2]) * self.voxel / 2 >= self.source_distance:
            raise Refusal(
                "The network's grid reaches the source. Give the voxel size and the distance in mm."
            )

    @property
    def grid(self) -> Grid:
        return Grid.centred(self.size, self.voxel)

    def cone_beam(self, theta: np.ndarray) -> ConeBeam:
        """The virtual detector at some angles θ, in the core's terms."""
        return ConeBeam(
            np.asarray(theta, np.float64) + SOURCE_ANGLE_AT_THETA_0,
            sad=self.source_distance,
            sdd=self.source_distance,
            columns=self.columns,
            rows=self.rows,
            pixel=(self.pixel, self.pixel),
        )

    def nodes(self, scale: Scale) -> tuple[int, int, int]:
        """The size of the grid at one scale."""
        x, y, z = (n // scale.voxel_stride for n in self.size)
        return x, y, z


@dataclass(frozen=True)
class Architecture:
    """Widths and depths. No weight depends on the `Frame`."""

    backbone_widths: tuple[int, int, int, int] = (80, 160, 320, 640)
    backbone_depths: tuple[int, int, int, int] = (2, 2, 8, 2)
    scale_widths: tuple[int, int, int] = (128, 256, 768)  # fine, mid, coarse
    sectors: int = 36
    sector_layers: int = 8
    sector_heads: int = 8
    sector_hidden: int = 2048
    fdk_stem_width: int = 64
    fdk_blocks: int = 2
    volume_layers: int = 12
    volume_heads: int = 4
    volume_hidden: int = 3072
    decoder_widths: tuple[int, int] = (64, 32)  # at half and at full resolution
    norm_groups: int = 32

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            for number in np.ravel(value):
                largest = 16384 if name.endswith(("width", "widths", "hidden")) else 360
                require_range(f"The network's {name}", number, 1, largest)
        coarse = self.scale_widths[-1]
        normalised = (*self.scale_widths, self.fdk_stem_width, *self.decoder_widths)
        for what, number, divisor, why in (
            ("number of sectors", self.sectors, 2, "each has an opposite"),
            ("coarse width", coarse, 6, "its channels turn in pairs about three axes"),
            ("coarse width", coarse, self.sector_heads, "the sector heads share it"),
            ("coarse width", coarse, self.volume_heads, "the volume heads share it"),
            *(("width", width, self.norm_groups, "it is normalised in groups") for width in normalised),
        ):
            if number % divisor:
                raise Refusal(f"The network's {what} is {number}. Make it a multiple of {divisor}: {why}.")
