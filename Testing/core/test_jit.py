"""Kernels of a read-only install. Root ignores permissions, so a plain file blocks each folder."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import eureca

PROGRAM = """
import logging
from eureca.jit import kernel
import sys; sys.modules["eureca.example"] = sys.modules[__name__]; __name__ = "eureca.example"
logging.basicConfig(level=logging.INFO)
@kernel
def double(number):
    return 2 * number
print(double(21))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME is Linux's")
@pytest.mark.parametrize("has_cache", [True, False])
def test_a_kernel_is_kept_in_the_users_cache_or_else_compiled_each_time(tmp_path, has_cache):
    (tmp_path / "program.py").write_text(PROGRAM)
    for blocked in ["__pycache__", *["cache"] * (not has_cache)]:
        (tmp_path / blocked).touch()
    folders = {"PYTHONPATH": Path(eureca.__file__).parents[1], "XDG_CACHE_HOME": tmp_path / "cache"}
    environment = os.environ | folders | {"NUMBA_CACHE_DIR": ""}
    first, second = (
        subprocess.run(
            [sys.executable, tmp_path / "program.py"], env=environment, capture_output=True, text=True
        )
        for _ in range(2)
    )
    assert first.stdout == second.stdout == "42\n"
    assert ("done once" if has_cache else "NUMBA_CACHE_DIR") in first.stderr
    assert ("Compiling" in second.stderr) != has_cache
