"""`eureca reconstruct`"""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

import eureca
from eureca.cli import options
from eureca.cli.console import progress_bar
from eureca.errors import Refusal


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
    parser.add_argument(
        "--report", metavar="FILE.html", type=options.path, help="one page with the verdict and pictures"
    )
    parser.add_argument(
        "--error-map",
        metavar="VOLUME",
        type=options.path,
        help="the estimated error in HU, calibrated on simulation; other methods run refined as well for it",
    )
    options.add_method(parser)
    options.add_views(parser)
    options.add_grid(parser)
    options.add_scan(parser)


def run(arguments: Namespace) -> None:
    from eureca.analysis.trust import check_estimable, error_volume
    from eureca.geometry.placement import output_grid
    from eureca.network.correction.folder import is_correction_model

    _check_outputs(arguments, list(filter(None, [arguments.scan, arguments.reference])))
    reference = arguments.reference and eureca.load_volume(arguments.reference)
    scan = eureca.load(arguments.scan, reference=reference, **options.reading(arguments))
    chosen = scan.select(**options.views(arguments))
    _check_outputs(arguments, scan.sources)
    if arguments.error_map and not (arguments.model and is_correction_model(arguments.model)):
        beam, field = chosen.as_supine().geometry, chosen.field_of_view()
        check_estimable(
            chosen, output_grid(beam, field, chosen.patient, None, arguments.size, arguments.voxel)
        )
    reference = reference or (scan.reference and eureca.load_volume(scan.reference))
    with progress_bar() as progress:
        result = eureca.reconstruct(
            chosen, reference=reference, progress=progress, **options.method(arguments)
        )
    if arguments.error_map:
        with progress_bar() as progress:
            result = eureca.with_error_estimate(result, scan, device=arguments.device, progress=progress)
    trust = eureca.assess(result, scan, device=arguments.device)
    if arguments.dicom:
        result.save_dicom(arguments.output, reference)
    else:
        result.save(arguments.output)
    if arguments.error_map:
        error_volume(result).save(arguments.error_map)
    if arguments.report:
        eureca.write_report(arguments.report, result, scan, reference=reference, trust=trust)
    print(f"Wrote {arguments.output}: {result.describe()}. Research use only.\n{trust}")


def _check_outputs(arguments: Namespace, inputs: Sequence[Path]) -> None:
    """The writers of DICOM and of pictures are slow to import, so only those in use are."""
    from eureca.io.volumes import check_volume_output

    if arguments.dicom:
        from eureca.io.dicom_export import check_dicom_output

        check_dicom_output(arguments.output, inputs)
    else:
        check_volume_output(arguments.output, inputs)
    for path in filter(None, (arguments.error_map, arguments.report)):
        if path.resolve().is_relative_to(arguments.output.resolve()):
            raise Refusal(f"{path} would be written over or into the result. Give it another place.")
    if arguments.error_map:
        check_volume_output(arguments.error_map, inputs)
    if arguments.report:
        from eureca.analysis.report import check_report_output

        check_report_output(arguments.report, inputs)
