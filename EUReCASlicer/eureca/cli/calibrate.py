"""`eureca calibrate`"""

from argparse import ArgumentParser, Namespace

import eureca
from eureca.cli import options
from eureca.cli.console import progress_bar


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--machine", metavar="NAME", required=True, help="use it later with --calibration NAME"
    )
    parser.add_argument(
        "--hu", type=float, default=0.0, help="of a uniform phantom (default 0); or give --reference"
    )
    options.add_scan(parser)


def run(arguments: Namespace) -> None:
    with progress_bar() as progress:
        calibration = eureca.calibrate(
            arguments.scan,
            arguments.machine,
            hu=arguments.hu,
            reference=arguments.reference,
            progress=progress,
            **options.reading(arguments),
        )
    print(f"Saved for {calibration.describe()}")
