"""Imaging geometries of common linacs, and checks of a geometry against what machines can be."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from eureca.errors import Refusal
from eureca.geometry.arcs import Arc
from eureca.geometry.cone import ConeBeam
from eureca.geometry.grid import Grid

PAPER_GRID = Grid.centred((256, 256, 128), 2.0)


@dataclass(frozen=True)
class Machine:
    """A preset for simulation. `arc` and `views` describe its full scan."""

    label: str
    sdd: float
    columns: int
    rows: int
    pixel: tuple[float, float]
    arc: Arc
    views: int
    shift_u: float = 0.0
    sad: float = 1000.0

    def geometry(self, angles: ArrayLike) -> ConeBeam:
        return ConeBeam(
            angles,
            sad=self.sad,
            sdd=self.sdd,
            columns=self.columns,
            rows=self.rows,
            pixel=self.pixel,
            shift_u=self.shift_u,
        )

    def has_panel_of(self, geometry: ConeBeam, scale: float = 1.0) -> bool:
        """Whether the distances agree and the panel, however binned, is `scale` times as large as ours."""
        ours = (self.sad, self.sdd, scale * self.columns * self.pixel[0], scale * self.rows * self.pixel[1])
        width, height = geometry.columns * geometry.pixel[0], geometry.rows * geometry.pixel[1]
        return bool(np.allclose((geometry.sad.mean(), geometry.sdd.mean(), width, height), ours, rtol=0.003))


_HALF_SCAN, _SHORT, _TURN = Arc(-126, 211), Arc(-110, 200), Arc(0, 360)
_VARIAN_PANEL, _ELEKTA_PANEL = (1500, 1024, 768, (0.388, 0.388)), (1536, 512, 512, (0.8, 0.8))

MACHINES = {
    "halcyon": Machine(
        "Halcyon HyperSight, binned as in the paper", 1540, 768, 384, (1.12, 1.12), _HALF_SCAN, 212
    ),
    "halcyon-unbinned": Machine("Halcyon HyperSight", 1540, 3072, 384, (0.28, 1.12), _HALF_SCAN, 407),
    "truebeam-full-fan": Machine("TrueBeam or OBI, full fan", *_VARIAN_PANEL, _SHORT, 500),
    "truebeam-half-fan": Machine("TrueBeam, half fan", *_VARIAN_PANEL, _TURN, 895, -160),
    "obi-half-fan": Machine("OBI, half fan", *_VARIAN_PANEL, _TURN, 686, 148),
    "xvi-small": Machine("Elekta XVI, small field", *_ELEKTA_PANEL, _SHORT, 380),
    "xvi-medium": Machine("Elekta XVI, medium field", *_ELEKTA_PANEL, _TURN, 691, -115),
    "xvi-large": Machine("Elekta XVI, large field", *_ELEKTA_PANEL, _TURN, 691, -190),
}


def machine_named(name: str) -> Machine:
    if name.lower() not in MACHINES:
        raise Refusal(f"{name!r} is not a known machine. Use one of {', '.join(MACHINES)}.")
    return MACHINES[name.lower()]


def check_units(geometry: ConeBeam) -> None:
    """Refuse the slips of a geometry that was typed in: centimetres, or a pitch at the isocentre."""
    sad, sdd = float(geometry.sad.min()), float(geometry.sdd.max())
    if not 150 <= sad <= 10_000 or sdd > 5 * sad:
        raise Refusal(
            f"The source is {sad:g} mm from the axis and {sdd:g} mm from the panel, which no linac is. "
            "Give both distances in millimetres."
        )
    reach_u = np.abs(geometry.shift_u).max() + geometry.columns * geometry.pixel[0] / 2
    reach_v = np.abs(geometry.shift_v).max() + geometry.rows * geometry.pixel[1] / 2
    if max(reach_u, reach_v) > 0.7 * geometry.sdd.min():
        raise Refusal(
            "The panel reaches more than 35° from the central ray. "
            "Give its pixel pitch, its shift and the distances in millimetres."
        )
    if (
        sad >= 500
        and max(geometry.pixel) < 0.12
        and max(geometry.columns * geometry.pixel[0], geometry.rows * geometry.pixel[1]) < 90
    ):
        raise Refusal(
            f"A pixel pitch of {geometry.pixel[0]:g} mm makes the panel a tenth of a linac's. "
            "Give it in millimetres."
        )
    for machine in MACHINES.values():
        if machine.has_panel_of(geometry, scale=machine.sad / machine.sdd):
            raise Refusal(
                f"A pixel pitch of {geometry.pixel[0]:g} mm is this panel's pitch at the isocentre. "
                f"Give the pitch at the panel: {geometry.pixel[0] * machine.sdd / machine.sad:.3g} mm."
            )


def check_degrees(angles: ArrayLike) -> None:
    """Refuse angles that can only be radians."""
    values = np.asarray(angles, dtype=np.float64)
    if not np.isfinite(values).all():
        raise Refusal("The angles include NaN or infinity. Give them in degrees.")
    signed = (values + 180) % 360 - 180
    if np.ptp(signed) > 0 and np.abs(signed).max() <= 3 * np.pi:
        raise Refusal(
            f"All angles lie between {signed.min():.2f} and {signed.max():.2f}, so they look like radians. "
            "Give them in degrees."
        )
