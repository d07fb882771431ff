"""Starting the real Slicer application on a script."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
EXECUTABLE = os.environ.get("SLICER_EXECUTABLE") or shutil.which("Slicer")
TIMEOUT = 1800
"""Seconds. On Linux, Slicer gives way to all other work."""


def command(script, *arguments, module=ROOT / "EUReCASlicer", options=()):
    """With EURECA_IS_INSTALLED set, Slicer finds the module itself. Without a display, Xvfb gives one."""
    needs_display = sys.platform == "linux" and not os.environ.get("DISPLAY")
    words = ["xvfb-run", "-a", "-s", "-screen 0 1600x1000x24"] if needs_display else []
    words += [EXECUTABLE, "--no-splash", "--ignore-slicerrc", *options]
    if module and not os.environ.get("EURECA_IS_INSTALLED"):
        words += ["--additional-module-paths", module]
    return [str(word) for word in (*words, "--python-script", script, *arguments)]


def run(script, *arguments, env=None, **keywords):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | (env or {})
    with subprocess.Popen(
        command(script, *arguments, **keywords),
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            output, _ = process.communicate(timeout=TIMEOUT)
        except BaseException:  # Slicer and Xvfb would outlive their launcher
            os.killpg(process.pid, signal.SIGTERM) if os.name == "posix" else process.kill()
            raise
    return subprocess.CompletedProcess(process.args, process.returncode, output)
