"""Hounsfield units and linear attenuation."""

import numpy as np

AIR_HU = -1000.0
MAX_LINE_INTEGRAL = 100.0
"""Five metres of water. Larger values are detector counts."""
MU_WATER = 0.02
"""Attenuation of water in 1/mm, at about 60 keV."""


def to_attenuation(hu: np.ndarray, mu_water: float) -> np.ndarray:
    """Attenuation in 1/mm. Values below air, such as a scanner's padding, count as air."""
    return (np.maximum(hu, AIR_HU, dtype=np.float32) - np.float32(AIR_HU)) * np.float32(mu_water / 1000)


def to_hu(attenuation: np.ndarray, mu_water: float) -> np.ndarray:
    """Converts in place."""
    attenuation *= np.float32(1000 / mu_water)
    attenuation += np.float32(AIR_HU)
    return attenuation
