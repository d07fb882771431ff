"""`eureca reconstruct`"""

from argparse import ArgumentParser, Namespace

import eureca
from eureca.cli import options
from eureca.cli.console import progress_bar
from eureca.methods import DEFAULT_METHOD, METHODS
from eureca.methods.base import PRECISIONS


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        metavar="VOLUME",
        type=options.path,
        required=True,
        help=".nii.gz, .nii, .nrrd or .mha",
    )
    parser.add_argument(
        "--method", choices=METHODS, help=f"(default {DEFAULT_METHOD}, or network with --model)"
    )
    parser.add_argument("--model", metavar="NAME|DIR", help="for the network; see `eureca models`")
    parser.add_argument(
        "--precision", choices=PRECISIONS, default="auto", help="for the network (default auto)"
    )
    options.add_device(parser)
    options.add_views(parser)
    options.add_grid(parser)
    options.add_scan(parser)


def run(arguments: Namespace) -> None:
    from eureca.io.volumes import check_volume_output

    check_volume_output(arguments.output, filter(None, [arguments.scan, arguments.reference]))
    scan = options.open_scan(arguments).select(**options.views(arguments))
    check_volume_output(arguments.output, scan.sources)
    names = ("model", "size", "voxel", "device", "precision")
    with progress_bar() as progress:
        result = eureca.reconstruct(
            scan, arguments.method, progress=progress, **{name: getattr(arguments, name) for name in names}
        )
    result.save(arguments.output)
    print(f"Wrote {arguments.output}: {result.describe()}. Research use only.")
