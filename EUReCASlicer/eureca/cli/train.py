"""`eureca train`"""

from argparse import ArgumentParser, Namespace

from eureca.cli import options
from eureca.cli.console import progress_bar
from eureca.training.tables import built_in_names, read_config


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", help=f"a TOML file, or {', '.join(built_in_names())}")
    parser.add_argument("--data", metavar="DIR", type=options.path, required=True, help="a folder of CTs")
    parser.add_argument(
        "-o",
        "--output",
        metavar="MODEL",
        type=options.path,
        required=True,
        help="a new folder, or one to resume",
    )
    parser.add_argument("--steps", metavar="N", type=int, help="(default: the config's)")


def run(arguments: Namespace) -> None:
    import importlib

    table = read_config(arguments.config)
    train = importlib.import_module(f"eureca.training.{table.pop('kind')}").train
    with progress_bar() as progress:
        train(table, arguments.data, arguments.output, arguments.steps, progress)
