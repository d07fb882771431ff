"""Scores of a volume against a reference."""

import logging
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from eureca.analysis.orientation import require_same_orientation
from eureca.analysis.ssim import ssim
from eureca.errors import Refusal
from eureca.io.volumes import load_volume
from eureca.threads import for_each
from eureca.volume import Reconstruction, Volume, placement_warnings, resample

_log = logging.getLogger("eureca")

REGIONS = ("valid", "grid")
SOFT_TISSUE_HU = (-160, 240)
_SKIN_HU, _LIMIT_HU = -500, 1000


@dataclass(frozen=True)
class Scores:
    """With both volumes clipped to ±1000 HU. A score that has no voxels to go on is NaN.

    Attributes:
        ssim: tri-planar, as in the paper. `ssim_3d` is what its authors' programs report.
        soft_tissue_mae_hu, soft_tissue_bias_hu: mean absolute and mean signed error where the reference
            is from −160 to 240 HU.
        hu_fit: the gain and offset that were applied to the volume first, if any.
    """

    psnr_db: float
    ssim: float
    ssim_3d: float
    soft_tissue_mae_hu: float
    soft_tissue_bias_hu: float
    region: str
    voxels: int
    hu_fit: tuple[float, float] | None = None

    def __getitem__(self, name: str) -> Any:
        return self.as_dict()[name]

    def as_dict(self) -> dict[str, Any]:
        """For JSON, with None in place of NaN."""
        return {
            name: None if isinstance(value, float) and math.isnan(value) else value
            for name, value in asdict(self).items()
        }

    def lines(self) -> list[tuple[str, str]]:
        """Labelled for people."""
        where = {"valid": "measured in both volumes", "grid": "the whole grid"}[self.region]
        fit = "{:.4f} × HU {:+.1f}, fitted to the reference".format(*self.hu_fit) if self.hu_fit else "none"
        return [
            ("PSNR", f"{self.psnr_db:.2f} dB"),
            ("SSIM", f"{self.ssim:.4f} tri-planar, {self.ssim_3d:.4f} 3-D"),
            ("Soft-tissue MAE", f"{self.soft_tissue_mae_hu:.1f} HU"),
            ("Soft-tissue bias", f"{self.soft_tissue_bias_hu:+.1f} HU"),
            ("Region", f"{self.region}: {where}, {self.voxels:,} voxels"),
            ("HU fit", fit),
        ]

    def __str__(self) -> str:
        return in_columns(self.lines())


def in_columns(lines: Iterable[tuple[str, str]]) -> str:
    return "\n".join(f"{label:<18}{text}" for label, text in lines)


def compare(
    volume: str | Path | Volume,
    reference: str | Path | Volume,
    region: str = "valid",
    *,
    fit_hu: bool = False,
) -> Scores:
    """Score a volume on its own grid, against the reference interpolated there.

    A volume that is mirrored or turned against the reference is refused.

    Args:
        region: valid, for the voxels measured in both; or grid, for all, with air outside the reference.
        fit_hu: first map the volume's HU to the reference's by a straight line. The scores say so.
    """
    if region not in REGIONS:
        raise Refusal(f"{region!r} is not a region. Use one of {', '.join(REGIONS)}.")
    volume, reference = aligned(load_volume(volume), load_volume(reference))
    shared = overlap(volume, reference)
    require_same_orientation(volume, reference)
    hu, truth, fit = volume.hu, reference.on(volume.grid), None
    if fit_hu:
        gain, offset = fit = _line(hu[shared], truth[shared])
        hu = gain * hu + offset
    return replace(score(hu, truth, shared if region == "valid" else None), hu_fit=fit)


def _line(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """The least-squares gain and offset from x to y."""
    if np.ptp(x) == 0:
        raise Refusal("The volume is uniform, so no line can be fitted to it. Compare without the fit.")
    mean_x, mean_y = float(x.mean(dtype=np.float64)), float(y.mean(dtype=np.float64))
    x, y = x - mean_x, y - mean_y
    gain = float(np.einsum("n,n", x, y, dtype=np.float64) / np.einsum("n,n", x, x, dtype=np.float64))
    return gain, mean_y - gain * mean_x


def aligned(volume: Volume, reference: Volume) -> tuple[Volume, Volume]:
    """Both in one set of coordinates: a result that knows only its isocentre is put on the other's."""
    for one, other in ((volume, reference), (reference, volume)):
        if isinstance(one, Reconstruction) and one.patient.coordinates == "isocentre":
            for warning in placement_warnings(other, one.patient):
                _log.warning(warning)
            return (one.placed_on(other), other) if one is volume else (other, one.placed_on(other))
    return volume, reference


def shared_region(volume: Volume, reference: Volume) -> np.ndarray:
    """The voxels of `volume` that were measured in both."""
    theirs = resample(reference.measured().astype(np.uint8), reference.grid, volume.grid, 0)
    return volume.measured() & (theirs > 0)


def overlap(volume: Volume, reference: Volume) -> np.ndarray:
    """The `shared_region`, which must not be empty."""
    shared = shared_region(volume, reference)
    if not shared.any():
        raise Refusal("The volume and the reference do not overlap. Check that they are of the same scan.")
    return shared


def body_mask(hu: np.ndarray) -> np.ndarray:
    """Above −500 HU, and what that encloses in each slice, such as the lungs."""
    from scipy import ndimage

    in_plane = ndimage.generate_binary_structure(3, 1) & (np.arange(3) == 1)[:, None, None]
    air, _ = ndimage.label(np.pad(hu <= _SKIN_HU, ((0, 0), (1, 1), (1, 1)), constant_values=True), in_plane)
    return np.asarray(air[:, 1:-1, 1:-1] != air[:, :1, :1])


def score(hu: np.ndarray, truth: np.ndarray, valid: np.ndarray | None = None) -> Scores:
    """Scores of two arrays of HU on one grid, over the `valid` voxels or over all."""
    inside, sums = np.ones(hu.shape, bool) if valid is None else valid, np.zeros((len(hu), 4))

    def add_up(k: int) -> None:
        ours, theirs = (
            np.clip(x[k][inside[k]], -_LIMIT_HU, _LIMIT_HU, dtype=np.float32) for x in (hu, truth)
        )
        error = ours - theirs
        soft = error[(theirs >= SOFT_TISSUE_HU[0]) & (theirs <= SOFT_TISSUE_HU[1])]
        sums[k] = *(terms.sum() for terms in (np.square(error), np.abs(soft), soft)), soft.size

    for_each(len(hu), add_up)
    (square, absolute, signed, soft), voxels = sums.sum(axis=0).tolist(), int(np.count_nonzero(inside))
    triplanar, volumetric = ssim(hu, truth, inside, _LIMIT_HU)
    return Scores(
        psnr_db=-10 * math.log10(square / voxels / (2 * _LIMIT_HU) ** 2 + 1e-8) if voxels else math.nan,
        ssim=triplanar,
        ssim_3d=volumetric,
        soft_tissue_mae_hu=absolute / soft if soft else math.nan,
        soft_tissue_bias_hu=signed / soft if soft else math.nan,
        region="grid" if valid is None else "valid",
        voxels=voxels,
    )
