"""`eureca compare`"""

import json
from argparse import ArgumentParser, Namespace

import eureca
from eureca.cli import options


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("volume", metavar="VOLUME", type=options.path, help="scored on its own grid")
    parser.add_argument(
        "reference", metavar="REFERENCE", type=options.path, help="a volume file, or a DICOM folder or zip"
    )
    parser.add_argument(
        "--region",
        choices=("valid", "grid"),
        default="valid",
        help="measured in both (default), or the whole grid",
    )
    parser.add_argument(
        "--fit-hu", action="store_true", help="first fit a gain and an offset to the reference"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: Namespace) -> None:
    scores = eureca.compare(arguments.volume, arguments.reference, arguments.region, fit_hu=arguments.fit_hu)
    print(json.dumps(scores.as_dict(), indent=2) if arguments.json else scores)
