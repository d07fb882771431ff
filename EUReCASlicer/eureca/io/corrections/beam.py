"""Beam hardening in water, and water's attenuation, for a tube voltage and filtration.

The beam is Kramers' spectrum behind aluminium, measured by an energy-integrating CsI panel. Attenuation
coefficients are those of Hubbell and Seltzer (NIST Standard Reference Database 126).
"""

import numpy as np

_KEV = np.array([20, 30, 40, 50, 60, 80, 100, 150])
# In 1/mm: cm²/g times g/cm³, over 10.
_WATER = np.array([0.8096, 0.3756, 0.2683, 0.2269, 0.2059, 0.1837, 0.1707, 0.1505]) / 10
_ALUMINIUM = np.array([3.441, 1.128, 0.5685, 0.3681, 0.2778, 0.2018, 0.1704, 0.1378]) * 0.2699
_CAESIUM_IODIDE = np.array([26.86, 9.045, 22.97, 12.87, 7.921, 3.677, 2.035, 0.729]) * 0.451
_SCINTILLATOR_MM = 0.5
REFERENCE_DEPTH = 200.0
"""Water's attenuation is its mean over this many mm."""


class Beam:
    def __init__(self, kv: float, aluminium_mm: float) -> None:
        energy = np.arange(20.5, kv)
        self._water, self._aluminium, scintillator = (
            np.exp(np.interp(np.log(energy), np.log(_KEV), np.log(table)))
            for table in (_WATER, _ALUMINIUM, _CAESIUM_IODIDE)
        )
        signal = (
            (kv - energy)
            * np.exp(-self._aluminium * aluminium_mm)
            * -np.expm1(-scintillator * _SCINTILLATOR_MM)
        )
        self._signal = signal / signal.sum()

    def line_integrals(self, water_mm: np.ndarray, bowtie_mm: float = 0.0) -> np.ndarray:
        """What the panel measures behind water, against air through the same thickness of bowtie."""
        signal = self._signal * np.exp(-self._aluminium * bowtie_mm)
        return np.asarray(-np.log(np.exp(-water_mm[:, None] * self._water) @ signal / signal.sum()))

    @property
    def mu_water(self) -> float:
        return float(self.line_integrals(np.array([REFERENCE_DEPTH]))[0] / REFERENCE_DEPTH)

    def linearisation(self, bowtie_transmission: np.ndarray) -> np.ndarray:
        """[3, column]: the gain a + b·q + c·q², with q = p/(p + 4), that makes p proportional to depth.

        The bowtie is taken as the aluminium that would transmit as much. See `linearised`.
        """
        thicknesses, depths = np.linspace(0, 60, 16), np.linspace(5, 600, 40)
        fits = []
        for thickness in thicknesses:
            measured = self.line_integrals(depths, thickness)
            bend = measured / (measured + 4)
            fits.append(
                np.linalg.lstsq(
                    measured[:, None] * np.vander(bend, 3, True), self.mu_water * depths, rcond=None
                )[0]
            )
        opacity = -np.log(np.exp(-thicknesses[:, None] * self._aluminium) @ self._signal)
        return np.array(
            [np.interp(-np.log(bowtie_transmission), opacity, fit) for fit in np.transpose(fits)], np.float32
        )


def linearised(measured: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """In place. The gain levels off with depth, so the result stays sound behind metal."""
    bend = np.maximum(measured, 0)
    bend /= bend + 4
    measured *= coefficients[0] + bend * (coefficients[1] + bend * coefficients[2])
    return measured
