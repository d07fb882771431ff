"""`eureca reconstruct`"""

from argparse import ArgumentParser, Namespace

import eureca
from eureca.cli import options
from eureca.cli.console import progress_bar


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        metavar="VOLUME",
        type=options.path,
        required=True,
        help=".nii.gz, .nii, .nrrd or .mha; or a folder, with --dicom",
    )
    parser.add_argument(
        "--dicom", action="store_true", help="write a derived CT series, in the reference's study"
    )
    options.add_method(parser)
    options.add_views(parser)
    options.add_grid(parser)
    options.add_scan(parser)


def run(arguments: Namespace) -> None:
    if arguments.dicom:
        from eureca.io.dicom_export import check_dicom_output as check_output
    else:
        from eureca.io.volumes import check_volume_output as check_output

    check_output(arguments.output, filter(None, [arguments.scan, arguments.reference]))
    reference = arguments.reference and eureca.load_volume(arguments.reference)
    scan = eureca.load(arguments.scan, reference=reference, **options.reading(arguments)).select(
        **options.views(arguments)
    )
    check_output(arguments.output, scan.sources)
    reference = reference or (scan.reference and eureca.load_volume(scan.reference))
    with progress_bar() as progress:
        result = eureca.reconstruct(scan, reference=reference, progress=progress, **options.method(arguments))
    if arguments.dicom:
        result.save_dicom(arguments.output, reference)
    else:
        result.save(arguments.output)
    print(f"Wrote {arguments.output}: {result.describe()}. Research use only.")
