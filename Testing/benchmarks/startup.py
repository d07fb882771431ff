"""Whole commands from a read-only install, judged by the wall clock."""

import shutil
from pathlib import Path

from harness import SOURCE, record, run_eureca, scratch
from inputs import PAPER

SCAN = ["--views", 20, "-o", "volume.nii.gz"]


def startup():
    with scratch() as folder:
        variables = _read_only_install(Path(folder))

        def quickest(*words):
            return min((run_eureca(*words, **variables)[0] for _ in range(3)), key=lambda cost: cost.wall)

        cost = quickest("--help")
        record("start-up, --help", f"{cost}; target 0.2 s", cost.wall <= 0.2)
        fdk = ["reconstruct", PAPER.folder, "--method", "fdk", *SCAN]
        cost, output = run_eureca(*fdk, **variables)
        met = cost.wall < 20 and "Compiling" in output
        record("start-up, the first FDK command", f"{cost}; target 20 s, with a message", met)
        cost = quickest(*fdk)
        record("start-up, an FDK command of 20 views", f"{cost}; target 2 s", cost.wall <= 2)
        shutil.rmtree(variables["XDG_CACHE_HOME"])
        tiny = ["--method", "iterative", "--size", 16, 16, 16, "--voxel", 32]
        cost, output = run_eureca("reconstruct", PAPER.folder, *tiny, *SCAN, **variables)
        met = cost.wall < 20 and "Compiling" in output
        record(
            "start-up, the first iterative command, tiny grid", f"{cost}; target 20 s, with a message", met
        )


def _read_only_install(folder):
    """Permissions do not stop root, so a plain file stands where each `__pycache__` folder would go."""
    package = shutil.copytree(
        SOURCE / "eureca", folder / "eureca", ignore=shutil.ignore_patterns("__pycache__")
    )
    for marker in list(package.rglob("__init__.py")):
        marker.with_name("__pycache__").touch()
    return {"PYTHONPATH": str(folder), "XDG_CACHE_HOME": str(folder / "cache"), "NUMBA_CACHE_DIR": ""}
