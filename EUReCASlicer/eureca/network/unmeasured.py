"""The rays of a model's detector that a scan did not measure.

The network has no mask: it takes 0 for air. That is right where the patient's shadow ends on the panel, and
training showed it a few rows of 0 behind blades. Elsewhere it misleads, which is warned of or refused.
"""

import numpy as np

from eureca.errors import Refusal

FREE_COLUMNS = 0.02  # of the detector, on each side
TRAINED_BLADE = 0.07  # of the rows, at each end
MIN_ROWS = 0.4
MAX_HOLES = 0.05  # of the measured rays
# The mean along an edge of the measured field, as a share of the scan's largest line integral.
FAINT_SHADOW, DEEP_SHADOW = 0.01, 0.1

_ALTERNATIVE = "Use the method iterative."


def complete_views(views: np.ndarray, mask: np.ndarray) -> None:
    """Fill the rays of [view, row, column] that are not in `mask`, in place."""
    if mask.all():
        return
    if not mask.any(axis=(1, 2)).all():
        raise Refusal(f"The measured rays of a view all miss the model's detector. {_ALTERNATIVE}")
    views[~mask] = 0
    _fill_holes(views, mask)


def field_warnings(views: np.ndarray, mask: np.ndarray, half_fan: bool) -> list[str]:
    """For completed views, and a model that was trained on its whole detector. A grave lack is refused."""
    if mask.all():
        return []
    peak = max(float(views.max()), 1e-9)
    warnings = []

    width, shadow = _measured_band(views, mask, FREE_COLUMNS)
    if shadow > DEEP_SHADOW * peak:
        cause = (
            "This is a half-fan scan: each view holds only one side of the patient"
            if half_fan
            else f"The patient is wider than the measured field, which has {width:.0%} of the model's width"
        )
        raise Refusal(f"{cause}. The network needs the whole width in every view. {_ALTERNATIVE}")
    if shadow > FAINT_SHADOW * peak:
        warnings.append(
            f"The measured field has {width:.0%} of the model's width, and something, perhaps the couch, "
            "reaches past it. The network takes the rest for air."
        )

    height, shadow = _measured_band(views.swapaxes(1, 2), mask.swapaxes(1, 2), TRAINED_BLADE)
    if shadow > FAINT_SHADOW * peak:
        if height < MIN_ROWS:
            raise Refusal(
                f"Only {height:.0%} of the model's detector rows were measured, and it needs {MIN_ROWS:.0%}. "
                + _ALTERNATIVE
            )
        warnings.append(
            f"{height:.0%} of the model's detector rows were measured, and it was trained with at most "
            f"{TRAINED_BLADE:.0%} missing at each end. Trust the result only within the field of view."
        )
    return warnings


def _measured_band(views: np.ndarray, mask: np.ndarray, allowance: float) -> tuple[float, float]:
    """Along the last axis: the least share that a view measured, and the deepest shadow on a missing side."""
    share, shadow, length = 1.0, 0.0, mask.shape[2]
    for view, lit in zip(views, mask, strict=True):
        lines = np.flatnonzero(lit.any(axis=1))
        first, last = lit.argmax(axis=1)[lines], length - 1 - lit[:, ::-1].argmax(axis=1)[lines]
        share = min(share, float(last.max() - first.min() + 1) / length)
        for edge, missing in ((first, first.min()), (last, length - 1 - last.max())):
            if missing > allowance * length:
                shadow = max(shadow, float(view[lines, edge].mean()))
    return share, shadow


def _fill_holes(views: np.ndarray, mask: np.ndarray) -> None:
    """A masked ray between measured ones, such as a dead pixel or line, takes the nearest measured value."""
    from scipy import ndimage

    for view, lit in zip(views, mask, strict=True):
        holes = ~lit & (_between(lit) | _between(lit.T).T)
        if holes.sum() > MAX_HOLES * lit.sum():
            raise Refusal(
                f"{holes.sum() / (holes | lit).sum():.0%} of a view is masked within the measured field, "
                f"and the network cannot leave rays out. {_ALTERNATIVE}"
            )
        if holes.any():
            rows, columns = ndimage.distance_transform_edt(~lit, return_distances=False, return_indices=True)
            view[holes] = view[rows[holes], columns[holes]]


def _between(lit: np.ndarray) -> np.ndarray:
    """Which pixels have a measured one at or above them, and one at or below."""
    return np.logical_or.accumulate(lit) & np.logical_or.accumulate(lit[::-1])[::-1]
