"""`eureca demo`"""

from argparse import ArgumentParser, Namespace

import eureca
from eureca.cli import options
from eureca.cli.console import progress_bar
from eureca.errors import Refusal
from eureca.progress import portion


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        metavar="DIR",
        type=options.path,
        default="eureca-demo",
        help="(default eureca-demo)",
    )
    parser.add_argument(
        "--method",
        choices=("refined", "iterative"),
        help="shown beside fdk (default refined, which needs PyTorch)",
    )
    options.add_device(parser)


def run(arguments: Namespace) -> None:
    from eureca.analysis.picture import save_slices
    from eureca.io.native import check_scan_output

    folder = arguments.output
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Refusal(f"Cannot make the folder {folder}: {error.strerror}. Choose another with -o.") from None
    check_scan_output(folder / "scan")
    print("Scanning the built-in torso phantom: 20 views over 211°, 100,000 photons per pixel.", flush=True)
    with progress_bar() as progress:
        phantom = eureca.torso_phantom()
        scan = eureca.simulate(
            phantom, views=20, photons=1e5, device=arguments.device, progress=portion(progress, 0, 0.1)
        )
        result = eureca.reconstruct(
            scan, arguments.method, device=arguments.device, progress=portion(progress, 0.1, 0.9)
        )
        fdk = eureca.reconstruct(scan, "fdk", device=arguments.device, progress=portion(progress, 0.9, 1))
    scan.save(folder / "scan")
    phantom.save(folder / "phantom.nii.gz")
    result.save(folder / "reconstruction.nii.gz")
    columns = {"Phantom": phantom.on(result.grid)}
    for volume in (fdk, result):
        scores = eureca.compare(volume, phantom)
        print(f"\n{volume.describe()}\n{scores}")
        columns[f"{volume.provenance['method']}, 20 views: {scores.psnr_db:.1f} dB"] = volume.hu
    trust = eureca.assess(result, scan, device=arguments.device)
    print(trust)
    eureca.write_report(folder / "report.html", result, scan, reference=phantom, trust=trust)
    save_slices(columns, result.grid, (-84, 18, 26), folder / "comparison.png")
    print(
        f"\nWrote reconstruction.nii.gz, comparison.png, report.html, phantom.nii.gz and scan in {folder}. "
        "Research use only."
    )
