"""Whole commands from a read-only install.

Their targets are on the wall clock. On a busy machine the CPU time is the shorter, and stands in for it.
"""

import shutil
from pathlib import Path

from harness import SOURCE, WORK, record, run_eureca, scratch
from inputs import PAPER

_COMPILE_SECONDS = 20


def startup():
    command = ["reconstruct", PAPER.folder, "--views", 20, "-o", "volume.nii.gz", "--method"]
    with scratch() as folder:
        variables = _read_only_install(Path(folder))
        run_eureca(*command, "fdk", **variables)
        for name, words, target in (("--help", ["--help"], 0.2), ("FDK of 20 views", [*command, "fdk"], 2)):
            cost = min((run_eureca(*words, **variables)[0] for _ in range(3)), key=_seconds)
            record(f"start-up, {name}", f"{cost}; target {target} s", _seconds(cost) <= target)
        shutil.rmtree(variables["XDG_CACHE_HOME"])
        cost, output = run_eureca(*command, "iterative", "--voxel", 32, **variables)
        record(
            "start-up, the first command, iterative on a tiny grid",
            f"{cost}; target {_COMPILE_SECONDS} s, with a message",
            _seconds(cost) < _COMPILE_SECONDS and "Compiling" in output,
        )


def _seconds(cost):
    return min(cost.wall, cost.cpu)


def _read_only_install(folder):
    """Permissions do not stop root, so a plain file stands where each `__pycache__` folder would go.

    The bytecode that pip would have left there is kept elsewhere.
    """
    package = shutil.copytree(
        SOURCE / "eureca", folder / "eureca", ignore=shutil.ignore_patterns("__pycache__")
    )
    for marker in list(package.rglob("__init__.py")):
        marker.with_name("__pycache__").touch()
    return {
        "PYTHONPATH": str(folder),
        "PYTHONPYCACHEPREFIX": str(WORK / "bytecode"),
        "PYTHONDONTWRITEBYTECODE": "",
        "XDG_CACHE_HOME": str(folder / "cache"),
        "NUMBA_CACHE_DIR": "",
    }
