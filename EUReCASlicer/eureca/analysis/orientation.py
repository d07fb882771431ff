"""Whether a volume is mirrored or turned against its reference, judged from the images."""

import itertools

import numpy as np
import SimpleITK as sitk

from eureca.errors import Misoriented
from eureca.geometry import Grid
from eureca.volume import Volume, resample, to_image

_SIZE = 48
_MARGIN, _LEAST_GAIN = 0.2, 2e-4
"""Another orientation must gain this share of its own misfit, so that a symmetric phantom raises no alarm."""
_MOST_MISFIT = 0.3
_SHIFT_BLUR = 1e-3
"""The misfit that interpolation alone adds to a shifted volume."""

# By quarter turns, and whether left and right were swapped first.
_IN_PLANE = {
    (0, False): "",
    (0, True): "mirrored left to right",
    (2, True): "mirrored front to back",
    (2, False): "turned by 180° about the long axis",
    **dict.fromkeys([(1, False), (3, False)], "turned by 90° about the long axis"),
    **dict.fromkeys([(1, True), (3, True)], "mirrored and turned by 90°"),
}


def require_same_orientation(volume: Volume, reference: Volume) -> None:
    """Try the 15 ways in which wrong axes or a wrong position can turn a scan about its isocentre.

    Both volumes must be in the same coordinates. A set-up shift between them is allowed for.
    """
    centre = np.array(volume.isocentre or volume.grid.centre)
    x, y, z = np.abs(np.array(volume.grid.bounds) - centre).max(axis=0)
    cube = Grid.centred(
        (_SIZE,) * 3, np.clip(np.array([max(x, y), max(x, y), z]) * 2 / _SIZE, 0.01, 200), centre
    )
    ours, theirs = _coarse(volume, cube), _coarse(reference, cube)
    options = list(itertools.product(_IN_PLANE, (False, True)))
    misfits = [_misfit(_turned(ours, *option), theirs) for option in options]
    best = min(misfits)
    in_plane, flip = options[misfits.index(best)]
    # If the volume really is turned so, turning it back gains as much as the reference is asymmetric.
    asymmetry, margin = _misfit(_turned(theirs, in_plane, flip), theirs), _MARGIN * best + _LEAST_GAIN
    if best >= _MOST_MISFIT or misfits[0] - best <= max(margin, asymmetry / 2):
        return
    if _misfit(_recentred(ours, theirs), theirs) - best > margin + _SHIFT_BLUR:
        words = " and ".join(filter(None, [_IN_PLANE[in_plane], "reversed head to foot" * flip]))
        raise Misoriented(
            f"The volume is {words} against the reference. Correct the patient position or the axes, "
            "and reconstruct it again."
        )


def _turned(cube: np.ndarray, in_plane: tuple[int, bool], flip: bool) -> np.ndarray:
    return np.rot90(cube[:: -1 if flip else 1, :, :: -1 if in_plane[1] else 1], in_plane[0], (1, 2))


def _coarse(volume: Volume, cube: Grid) -> np.ndarray:
    """Density on the cube, from 0 in air, and NaN where it was not measured."""
    values = np.clip(volume.hu, -1000, 1500)
    values += 1000
    np.copyto(values, np.nan, where=~volume.measured())
    factors = np.clip(
        np.abs(volume.grid.axes.T) @ cube.spacing / volume.grid.spacing + 0.5, 1, volume.grid.size
    )
    small = sitk.BinShrink(to_image(values, volume.grid), factors.astype(int).tolist())
    grid = Grid(small.GetSize(), small.GetSpacing(), small.GetOrigin(), small.GetDirection())
    return resample(sitk.GetArrayFromImage(small), grid, cube, np.nan)


def _misfit(first: np.ndarray, second: np.ndarray) -> float:
    """One minus the correlation, where both were measured."""
    both = np.isfinite(first + second)
    if both.sum() < max(0.3 * min(np.isfinite(first).sum(), np.isfinite(second).sum()), 50):
        return 1.0
    a, b = (values[both].astype(np.float64) - values[both].mean() for values in (first, second))
    return 1 - float((a * b).sum() / max(np.sqrt((a * a).sum() * (b * b).sum()), 1e-9))


def _recentred(moving: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """Moved so that the centres of mass agree."""
    from scipy import ndimage

    both = np.isfinite(moving + fixed)
    here, there = (ndimage.center_of_mass(np.where(both, values, 0) + 1e-9) for values in (moving, fixed))
    return np.asarray(ndimage.shift(moving, np.subtract(there, here), order=1, cval=np.nan))
