"""`eureca simulate`"""

from argparse import ArgumentParser, Namespace

import eureca
from eureca.cli import options
from eureca.cli.console import progress_bar
from eureca.geometry import MACHINES
from eureca.units import MU_WATER


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "ct", metavar="CT", type=options.path, help="NIfTI, NRRD, MHA, or a DICOM folder or zip, in HU"
    )
    parser.add_argument(
        "-o", "--output", metavar="SCAN", type=options.path, required=True, help="a new folder"
    )
    parser.add_argument(
        "--machine",
        metavar="M",
        choices=MACHINES,
        default="halcyon",
        help=f"{', '.join(MACHINES)} (default halcyon)",
    )
    options.add_views(parser)
    group = parser.add_argument_group("patient and beam")
    options.add_position(group)
    group.add_argument(
        "--isocentre", metavar=("L", "P", "S"), type=float, nargs=3, help="mm (default: the CT's centre)"
    )
    group.add_argument(
        "--rotation",
        metavar=("L", "P", "S"),
        type=float,
        nargs=3,
        default=(0, 0, 0),
        help="degrees to turn the patient",
    )
    group.add_argument(
        "--blades", metavar=("U1", "U2", "V1", "V2"), type=float, nargs=4, help="signed mm at the isocentre"
    )
    group.add_argument("--photons", metavar="N", type=float, help="per pixel in air (default: no noise)")
    group.add_argument("--mu-water", metavar="PER_MM", type=float, default=MU_WATER, help="(default 0.02)")
    options.add_device(parser)


def run(arguments: Namespace) -> None:
    from eureca.io.native import check_scan_output

    check_scan_output(arguments.output, [arguments.ct])
    names = ("position", "isocentre", "rotation", "blades", "photons", "mu_water", "device")
    with progress_bar() as progress:
        scan = eureca.simulate(
            arguments.ct,
            arguments.machine,
            progress=progress,
            **options.views(arguments),
            **{name: getattr(arguments, name) for name in names},
        )
    scan.save(arguments.output)
    print(
        f"Wrote {arguments.output}: {len(scan)} views of {scan.geometry.columns}×{scan.geometry.rows} pixels."
    )
