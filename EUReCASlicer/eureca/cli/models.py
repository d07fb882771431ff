"""`eureca models`: list, download, remove or check the published models."""

import argparse
import sys
from pathlib import Path

from eureca.cli.console import progress_bar
from eureca.errors import Refusal
from eureca.methods.base import PRECISIONS
from eureca.network import require_torch
from eureca.network.catalogue import PUBLISHED
from eureca.network.hub import Consent
from eureca.network.store import (
    LICENCE,
    cache_folder,
    download_model,
    find_model,
    is_downloaded,
    remove_model,
)
from eureca.projector.devices import DEVICES


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(action=_list)
    actions = parser.add_subparsers(title="actions", metavar="ACTION")
    actions.add_parser("list", help="show the models and which are on this computer (the default)")

    download = actions.add_parser("download", help="fetch a model from huggingface.co")
    download.set_defaults(action=_download)
    remove = actions.add_parser("remove", help="delete a downloaded model")
    remove.set_defaults(action=_remove)
    for action in (download, remove):
        action.add_argument("name", metavar="NAME", help=", ".join(PUBLISHED))

    check = actions.add_parser("check", help="compare a model's scores on the authors' demo case with theirs")
    check.set_defaults(action=_check)
    check.add_argument("model", metavar="NAME|DIR", help="a downloaded model, or a copy of its folder")
    check.add_argument(
        "--demo", type=Path, metavar="DIR", help="a copy of the demo case; else it is downloaded"
    )
    check.add_argument("--device", choices=DEVICES, default="auto")
    check.add_argument("--precision", choices=PRECISIONS, default="auto")
    for action in (download, check):
        action.add_argument("-y", "--yes", action="store_true", help="accept the licence and the download")


def run(arguments: argparse.Namespace) -> None:
    arguments.action(arguments)


def _list(arguments: argparse.Namespace) -> None:
    print(f"{'Model':15}{'Downloaded':12}Trained for")
    for model in PUBLISHED.values():
        print(f"{model.name:15}{'yes' if is_downloaded(model.name) else 'no':12}{model.trained}")
    print(f"\nFolder: {cache_folder()}\n{LICENCE}")


def _download(arguments: argparse.Namespace) -> None:
    with progress_bar() as progress:
        model = download_model(arguments.name, ask_consent(arguments.yes), progress)
    print(f"{model.name} is in {model.path}")


def _remove(arguments: argparse.Namespace) -> None:
    print(f"{arguments.name} {'was removed' if remove_model(arguments.name) else 'is not on this computer'}.")


def _check(arguments: argparse.Namespace) -> None:
    from eureca.network.demo_check import check_model, download_demo, read_demo, reported_for

    model = find_model(arguments.model)
    reported_for(model)
    require_torch()
    with progress_bar() as progress:
        demo = read_demo(arguments.demo or download_demo(ask_consent(arguments.yes), progress))
    with progress_bar() as progress:
        comparisons = check_model(model, demo, arguments.device, arguments.precision, progress)
    print("Views  PSNR (dB)  authors'  3-D SSIM  authors'")
    for reported, ours in comparisons:
        print(
            f"{len(reported.views):5}{ours.psnr_db:11.2f}{reported.psnr_db:10.2f}"
            f"{ours.ssim_3d:10.3f}{reported.ssim_3d:10.3f}"
        )
    if not all(comparison.agrees for comparison in comparisons):
        raise Refusal(
            f"{model.name} does not reach the scores that its authors report. "
            "Download it again, and do not rely on it until this check passes."
        )
    print(f"{model.name} agrees with its authors' scores.")


def ask_consent(given: bool) -> Consent:
    def ask(notice: str) -> bool:
        print(notice, file=sys.stderr)
        if given:
            return True
        if not (sys.stdin and sys.stdin.isatty()):
            raise Refusal("Nothing is downloaded without consent. Add --yes to accept these terms.")
        print("Accept and download? [y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    return ask
