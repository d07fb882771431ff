"""The command line.

Each command is a module with `configure(parser)` and `run(arguments)`. Only the one that was named is
imported, so that `eureca --help` is instant.
"""

import argparse
import atexit
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from eureca import __version__
from eureca.cli.console import console_log
from eureca.errors import Refusal

COMMANDS = {
    "demo": "reconstruct a built-in phantom from 20 views, and score it",
    "info": "describe a scan",
    "simulate": "make a scan from a CT",
    "reconstruct": "make a volume in HU from a scan",
    "compare": "score a volume against a reference",
    "coverage": "map how well the chosen views cover each voxel",
    "convert": "write any scan, corrected, as an RTK set",
    "calibrate": "fit and save an HU calibration from a phantom scan",
    "batch": "reconstruct and score a cohort",
    "train": "train or fine-tune a model on a folder of CTs",
    "evaluate": "compare methods and models on a cohort, in tables and figures",
    "models": "list, download, remove or check the published models",
    "doctor": "say what is installed, and which device is used and why",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Refusal(f"{message}. See `{self.prog} --help`.")


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status 0, or 2 after a refusal."""
    gc.set_threshold(50_000)  # imports make a million objects, and no garbage
    atexit.register(gc.freeze)  # nor is any worth collecting at the end
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a redirected output may have no ° or ×
    words = list(sys.argv[1:] if argv is None else argv)
    parser = _Parser(prog="eureca", description="Cone-beam CT from few projections. Research use only.")
    parser.add_argument("--version", action="version", version=f"eureca {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if words[:1] == [name]:
            module = importlib.import_module(f"eureca.cli.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    try:
        arguments = parser.parse_args(words or ["--help"])
        with console_log():
            arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        return 141
    except Refusal as refusal:
        print(f"eureca: {refusal}", file=sys.stderr)
        return 2
    except MemoryError:
        print("eureca: Out of memory. Use a smaller grid, larger voxels or fewer views.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("eureca: Cancelled.", file=sys.stderr)
        return 130
    return 0
