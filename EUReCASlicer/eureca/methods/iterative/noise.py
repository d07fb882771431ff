"""The noise in a scan, estimated from its projections alone."""

import numpy as np

from eureca.scan import Scan

MAX_DEPTH = 9.0
"""Behind more attenuation than this, the count is taken to fall no further."""

_SAMPLE_VIEWS = 8
_MEDIAN_TO_SIGMA = 1.4826


def noise_in_air(scan: Scan) -> float:
    """The variance of a ray in air, times its cross-section at the isocentre in mm².

    That product does not depend on binning. A ray with the line integral p has exp(p) times the variance.
    The estimate is the median of a fourth difference, to which anatomy adds little.
    """
    sample = scan[:: max(len(scan) // _SAMPLE_VIEWS, 1)]
    images = np.where(sample.distinct_masks(), sample.projections, np.nan)
    detail = np.diff(np.diff(images, 2, axis=1), 2, axis=2) / 6
    depth, measured = images[:, 1:-1, 1:-1], np.isfinite(detail)
    if not measured.any():
        return 0.0
    # Air is left out, as vendors often clip it to 0.
    shadow = measured & (depth >= 0.1 * np.percentile(depth[measured], 99))
    if not shadow.any():
        return 0.0
    scaled = np.abs(detail[shadow]) * np.exp(-np.minimum(depth[shadow], MAX_DEPTH) / 2)
    return float((_MEDIAN_TO_SIGMA * np.median(scaled)) ** 2 * np.prod(scan.geometry.pixel_at_isocentre))
