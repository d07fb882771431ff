"""What is installed, and which device is used and why."""

import platform
from importlib.metadata import distributions

from eureca import __version__
from eureca.projector.devices import probe_cuda
from eureca.projector.simd import WIDTH
from eureca.threads import thread_count

_PACKAGES = ("numpy", "scipy", "numba", "SimpleITK", "pydicom", "safetensors", "huggingface_hub", "torch")


def diagnose() -> list[tuple[str, str]]:
    """Labelled lines, with no paths or names of people or machines."""
    versions = {
        str(found.name).lower().replace("-", "_"): found.version for found in reversed(list(distributions()))
    }
    gpu, reason = probe_cuda()
    return [
        ("EUReCA", f"{__version__}, for research use only"),
        ("Python", f"{platform.python_version()} on {platform.system()} {platform.machine()}"),
        *((name, versions.get(name.lower(), "not installed")) for name in _PACKAGES),
        ("CPU", f"{thread_count()} threads, {WIDTH} values per register"),
        ("Device", f"{'cuda' if gpu else 'cpu'}, because {reason}"),
    ]
