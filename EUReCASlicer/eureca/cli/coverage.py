"""`eureca coverage`"""

import json
from argparse import ArgumentParser, Namespace

import eureca
from eureca.cli import options


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        metavar="VOLUME",
        type=options.path,
        help="write a map: .nii.gz, .nii, .nrrd or .mha",
    )
    parser.add_argument(
        "--map",
        choices=("kappa", "views", "spread", "measured"),
        default="kappa",
        help="which to write (default kappa)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    options.add_views(parser)
    options.add_grid(parser)
    options.add_scan(parser)


def run(arguments: Namespace) -> None:
    from eureca.io.volumes import check_volume_output

    scan = options.open_scan(arguments).select(**options.views(arguments))
    if arguments.output:
        check_volume_output(arguments.output, scan.sources)
    coverage = eureca.coverage(scan, size=arguments.size, voxel=arguments.voxel)
    if arguments.output:
        eureca.Volume(getattr(coverage, arguments.map), coverage.grid).save(arguments.output)
    summary = coverage.summary()
    if arguments.json:
        print(json.dumps(summary, indent=2))
        return
    print(
        f"Field of view    {summary['field_diameter_mm']:.0f} mm across, {summary['field_length_mm']:.0f} "
        "mm long"
    )
    print(f"Views per voxel  {summary['mean_views']:.1f} of {len(scan)}, on average in the field")
    print(f"Angular spread   {summary['mean_spread']:.3f}")
    print(f"Coverage kappa   {summary['mean_kappa']:.3f}")
