"""Whether a volume is mirrored or turned against its reference, judged from the images."""

import itertools

import numpy as np
import SimpleITK as sitk

from eureca.errors import Misoriented
from eureca.geometry import Grid
from eureca.volume import Volume, resample, to_image

_SIZE = 48
_MARGIN = 2.5
"""Another orientation must fit this many times better, so that a symmetric phantom raises no alarm."""
_LEAST_GAIN, _MOST_MISFIT = 1e-3, 0.3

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
    misfits = []
    for ((turns, mirror), words), flip in itertools.product(_IN_PLANE.items(), (False, True)):
        candidate = np.rot90(ours[:: -1 if flip else 1, :, :: -1 if mirror else 1], turns, (1, 2))
        misfits.append(
            (_misfit(candidate, theirs), " and ".join(filter(None, [words, "reversed head to foot" * flip])))
        )
    (as_it_is, _), (best, words) = misfits[0], min(misfits)

    def is_beaten(misfit: float) -> bool:
        return best < _MOST_MISFIT and misfit > _MARGIN * best + _LEAST_GAIN

    if is_beaten(as_it_is) and is_beaten(_misfit(_recentred(ours, theirs), theirs)):
        raise Misoriented(
            f"The volume is {words} against the reference. Correct the patient position or the axes, "
            "and reconstruct it again."
        )


def _coarse(volume: Volume, cube: Grid) -> np.ndarray:
    """Density on the cube, from 0 in air, and NaN where it was not measured."""
    values = np.where(volume.measured(), np.clip(volume.hu, -1000, 1500) + 1000, np.nan)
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
