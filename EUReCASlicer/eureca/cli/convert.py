"""`eureca convert`"""

from argparse import ArgumentParser, Namespace

from eureca.cli import options
from eureca.cli.console import progress_bar
from eureca.errors import require_range


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", metavar="DIR", type=options.path, required=True, help="a new folder"
    )
    parser.add_argument(
        "--bin",
        metavar="N",
        type=int,
        default=1,
        help="average N × N pixels, or fewer rows if they are taller",
    )
    options.add_views(parser)
    options.add_scan(parser)


def run(arguments: Namespace) -> None:
    from eureca.io.native import check_scan_output
    from eureca.projector.panel import binned

    require_range("The binning", arguments.bin, 1, 32)
    check_scan_output(arguments.output, [arguments.scan])
    scan = options.open_scan(arguments).select(**options.views(arguments))
    with progress_bar() as progress:
        if arguments.bin > 1:
            scan = binned(scan, (arguments.bin * min(scan.geometry.pixel_at_isocentre),) * 2, progress)
        scan.save(arguments.output, progress)
    print(
        f"Wrote {arguments.output}: {len(scan)} views of {scan.geometry.columns}×{scan.geometry.rows} pixels."
    )
