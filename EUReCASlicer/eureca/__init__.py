"""Cone-beam CT from few projections. Research use only.

scan = eureca.load("export.zip")
result = eureca.reconstruct(scan.select(views=20))
result.save("cbct.nii.gz")
print(eureca.compare(result, "vendor_dicom/"))
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eureca.analysis.coverage import Coverage, coverage
    from eureca.analysis.metrics import Scores, compare
    from eureca.analysis.panel_offset import panel_offset
    from eureca.analysis.report import write_report
    from eureca.analysis.trust import Trust, assess, with_error_estimate
    from eureca.calibration import calibrate
    from eureca.errors import Refusal
    from eureca.geometry import ConeBeam, Grid, PatientFrame
    from eureca.io.corrections.options import Corrections
    from eureca.io.scans import load
    from eureca.io.volumes import load_volume
    from eureca.reconstruction import reconstruct
    from eureca.scan import Scan
    from eureca.simulation.phantom import torso_phantom
    from eureca.simulation.scanner import simulate
    from eureca.volume import Reconstruction, Volume

__version__ = "0.1.0"

__all__ = [
    "ConeBeam", "Corrections", "Coverage", "Grid", "PatientFrame", "Reconstruction", "Refusal", "Scan",
    "Scores", "Trust", "Volume", "assess", "calibrate", "compare", "coverage", "load", "load_volume",
    "panel_offset", "reconstruct", "simulate", "torso_phantom", "with_error_estimate", "write_report",
]  # fmt: skip

# Names are imported on first use, so that `import eureca` and `eureca --help` are instant.
_MODULES = {
    "analysis.coverage": ("Coverage", "coverage"),
    "analysis.metrics": ("Scores", "compare"),
    "analysis.panel_offset": ("panel_offset",),
    "analysis.report": ("write_report",),
    "analysis.trust": ("Trust", "assess", "with_error_estimate"),
    "calibration": ("calibrate",),
    "io.corrections.options": ("Corrections",),
    "errors": ("Refusal",),
    "geometry": ("ConeBeam", "Grid", "PatientFrame"),
    "io.scans": ("load",),
    "io.volumes": ("load_volume",),
    "reconstruction": ("reconstruct",),
    "scan": ("Scan",),
    "simulation.phantom": ("torso_phantom",),
    "simulation.scanner": ("simulate",),
    "volume": ("Reconstruction", "Volume"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"eureca.{module}"), name)
    raise AttributeError(f"module 'eureca' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
