"""`eureca train`"""

import importlib
import logging
import os
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec

from eureca.cli import options
from eureca.cli.console import progress_bar
from eureca.cli.models import ask_consent
from eureca.errors import Refusal, require_range
from eureca.network import require_torch
from eureca.progress import silent
from eureca.training.tables import built_in_names, read_config

KINDS = ("paper", "correction")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", help=f"a TOML file, or {', '.join(built_in_names())}")
    parser.add_argument("--data", metavar="DIR", type=options.path, required=True, help="a folder of CTs")
    parser.add_argument(
        "-o",
        "--output",
        metavar="MODEL",
        type=options.path,
        required=True,
        help="a new folder, or that of a run to resume",
    )
    parser.add_argument("--steps", metavar="N", type=int, help="(default: the config's)")
    parser.add_argument("--from", dest="start_from", metavar="NAME|DIR", help="a model to fine-tune")
    parser.add_argument("--backbone", metavar="imagenet|none|DIR", help="(default: the config's)")
    parser.add_argument("-y", "--yes", action="store_true", help="accept the backbone's licence and download")


def run(arguments: Namespace) -> None:
    table = read_config(arguments.config)
    kind = table.pop("kind", "paper")
    if kind not in KINDS:
        raise Refusal(f'The config\'s kind is {kind!r}. Give "paper" or "correction".')
    if arguments.steps is not None:
        require_range("--steps", arguments.steps, 1, 1e9)
    table |= {key: value for key in ("start_from", "backbone") if (value := getattr(arguments, key))}
    if missing := [name for name in ("torch", "accelerate", "tensorboard") if find_spec(name) is None]:
        raise Refusal(f"Training needs {' and '.join(missing)}. Install eureca with its extra `train`.")
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages for torch: a CPU's step allocates a lot
    require_torch()
    train = importlib.import_module(f"eureca.training.{kind}").train
    extra = {"consent": ask_consent(arguments.yes)} if kind == "paper" else {}
    is_first = os.environ.get("RANK", "0") == "0"  # of the processes that a launcher started
    if not is_first:
        logging.getLogger("eureca").setLevel(logging.ERROR)
    with progress_bar() as progress:
        train(
            table,
            arguments.data,
            arguments.output,
            arguments.steps,
            progress if is_first else silent,
            **extra,
        )
    if is_first:
        print(f"Wrote {arguments.output}.")
