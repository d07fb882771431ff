"""Where things are: the cone beam, the volume grid and the patient. See docs/conventions.md."""

from eureca.geometry.arcs import Arc, covered_arc
from eureca.geometry.cone import ConeBeam
from eureca.geometry.field import FieldOfView
from eureca.geometry.grid import Grid
from eureca.geometry.machines import MACHINES, Machine
from eureca.geometry.patient import POSITIONS, PatientFrame
from eureca.geometry.trajectories import TRAJECTORIES

__all__ = [
    "MACHINES",
    "POSITIONS",
    "TRAJECTORIES",
    "Arc",
    "ConeBeam",
    "FieldOfView",
    "Grid",
    "Machine",
    "PatientFrame",
    "covered_arc",
]
