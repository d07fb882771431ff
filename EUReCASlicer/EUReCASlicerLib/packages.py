"""Which Python packages are missing, and how to add them without changing any that Slicer has."""

import importlib
import platform
import sys
from importlib import metadata
from pathlib import Path

from eureca.errors import Refusal

RESOURCES = Path(__file__).parents[1] / "Resources"
FEATURES = {"core": "requirements.txt", "network": "requirements-network.txt", "gpu": "requirements-gpu.txt"}
TORCH = "torch>=2.2"

_BUNDLED = ("numpy", "scipy", "simpleitk", "pydicom", "pillow")
_UPGRADED_TOGETHER = {"numba": "llvmlite", "torch": "torchvision"}


class MissingPackages(Refusal):
    def __init__(self, feature: str, requirements: list[str]) -> None:
        without = " The iterative method works without them." if feature == "network" else ""
        super().__init__(
            f"These Python packages are missing: {', '.join(requirements)}. Press Install in the panel, "
            f"or call installPackages({feature!r}).{without}"
        )
        self.feature, self.requirements = feature, requirements


def requirements(feature: str) -> list[str]:
    """Those that apply on this computer."""
    from packaging.requirements import Requirement

    lines = (RESOURCES / FEATURES[feature]).read_text(encoding="utf-8").splitlines()
    listed = [Requirement(line) for line in lines if line and not line.startswith("#")]
    return [str(each).partition(";")[0] for each in listed if not each.marker or each.marker.evaluate()]


def missing(feature: str) -> list[str]:
    """Found from the packages' records, so nothing is imported."""
    wanted = requirements(feature) + [TORCH] * (feature == "network")
    return [requirement for requirement in wanted if not _isMet(requirement)]


def require(feature: str) -> None:
    if absent := missing(feature):
        raise MissingPackages(feature, absent)


def constraints(wanted: list[str]) -> str:
    """For pip: every installed package stays at its version, except one of ours that is too old."""
    from packaging.requirements import Requirement
    from packaging.utils import canonicalize_name

    free: set[str] = {canonicalize_name(Requirement(requirement).name) for requirement in wanted}
    free |= {_UPGRADED_TOGETHER[name] for name in free & _UPGRADED_TOGETHER.keys()}
    free -= set(_BUNDLED)
    versions = {
        canonicalize_name(found.name): found.version
        for found in reversed(list(metadata.distributions()))
        if found.name
    }
    return "".join(f"{name}==={version}\n" for name, version in sorted(versions.items()) if name not in free)


def checkTorchFits() -> None:
    """Slicer for macOS is an Intel program, also on Apple silicon, and torch's Intel builds end at 2.2."""
    if sys.platform == "darwin" and platform.machine() == "x86_64" and not _isMet("numpy<2"):
        raise Refusal(
            "On this Mac, PyTorch needs an older NumPy than Slicer's, and EUReCA does not replace Slicer's "
            "packages. If you accept that change, install PyTorch in the PyTorch Utils module. "
            "FDK and the iterative method work without it."
        )


def _isMet(text: str) -> bool:
    from packaging.requirements import Requirement

    importlib.invalidate_caches()
    requirement = Requirement(text)
    try:
        return requirement.specifier.contains(metadata.version(requirement.name), prereleases=True)
    except metadata.PackageNotFoundError:
        return False
