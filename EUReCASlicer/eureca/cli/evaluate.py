"""`eureca evaluate`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from eureca.cli import options
from eureca.cli.console import progress_bar, say
from eureca.errors import Refusal
from eureca.geometry import MACHINES
from eureca.training.evaluation.protocols import PRESETS, parse_protocols

if TYPE_CHECKING:
    from eureca.training.evaluation.cases import Case, Conditions


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", type=options.path, nargs="+", help="CTs, or folders of them")
    add("-o", "--output", metavar="DIR", type=options.path, required=True, help="run again to resume or add")
    add(
        "--methods", metavar="[NAME=]METHOD[:MODEL]", nargs="*", default=["fdk", "iterative", "refined"],
        help="(default fdk iterative refined)",
    )  # fmt: skip
    presets = "; ".join(f"{name} is {words}" for name, words in PRESETS.items())
    add(
        "--views", metavar="[TRAJECTORY:]N", nargs="+", default=["protocol"],
        help=f"the sets of views: {presets} (default protocol)",
    )  # fmt: skip
    add("--baseline", metavar="NAME", help="for paired differences (default iterative, or else the first)")
    add("--region", choices=("valid", "grid"), help="(default grid, or valid with --measured)")
    add("--seed", metavar="S", type=int, default=0, help="for views, noise and places (default 0)")
    add("--pictures", metavar="N", type=int, default=2, help="how many cases get them (default 2)")
    options.add_precision(parser)
    options.add_device(parser)

    add = parser.add_argument_group("simulated scans").add_argument
    add("--machine", metavar="M", choices=MACHINES, help=f"{', '.join(MACHINES)} (default halcyon)")
    add("--photons", metavar="N", type=float, help="per pixel in air (default: no noise)")
    add("--split", metavar="FILE", type=options.path, help="a model's split.json: only its test CTs")
    add = parser.add_argument_group("invented or erased anatomy (doubles the work)").add_argument
    add("--lesions", metavar="N", type=int, default=0, help="each of 10 and 20 mm, ±50 and ±200 HU, per CT")
    add("--markers", metavar="N", type=int, default=0, help="metal markers per CT")
    add("--remove-ribs", metavar="N", type=int, default=0, help="pieces of rib per CT")
    add(
        "--remove", metavar=("L", "P", "S", "DIAMETER"), type=float, nargs=4, action="append", default=[],
        help="a sphere that becomes fat, in mm in the CT's LPS",
    )  # fmt: skip
    add = parser.add_argument_group("other programs").add_argument
    add("--export-scans", action="store_true", help="write the scans to DIR/scans/CASE/VIEWS as RTK sets")
    add(
        "--volumes", metavar="NAME=FOLDER", nargs="+", default=[],
        help="score FOLDER/CASE/VIEWS.nii.gz, in HU and in LPS about the isocentre",
    )  # fmt: skip
    add = parser.add_argument_group("measured scans").add_argument
    add("--measured", action="store_true", help="DATA is a folder of scans with references, as for batch")
    options.add_grid(parser)
    options.add_cohort(parser)
    options.add_reading(parser)


def run(arguments: Namespace) -> None:
    from eureca.training.evaluation.contenders import Contender, Method, Volumes
    from eureca.training.evaluation.figures import write_figures
    from eureca.training.evaluation.runner import Evaluation
    from eureca.training.evaluation.tables import Tables

    cases, output = _cases(arguments), arguments.output
    if arguments.labels:
        print("\n".join(f"{case.label}\t{case.name}" for case in cases))
        return
    contenders: list[Contender] = [
        *map(Method.parse, arguments.methods),
        *map(Volumes.parse, arguments.volumes),
    ]
    names = [contender.name for contender in contenders]
    if not (names or arguments.export_scans):
        raise Refusal("There is nothing to do. Give --methods, --volumes or --export-scans.")
    if arguments.remove and len(cases) > 1:
        raise Refusal("A sphere to remove belongs to one CT. Name that CT alone.")
    if arguments.baseline not in (None, *names):
        raise Refusal(f"The baseline {arguments.baseline!r} is not compared. Use one of {', '.join(names)}.")
    evaluation = Evaluation(
        cases, parse_protocols(arguments.views), contenders, output, _conditions(arguments),
        arguments.device, max(arguments.pictures, 0), arguments.export_scans,
    )  # fmt: skip
    new: list[dict[str, Any]] = []

    def report(row: dict[str, Any]) -> None:
        new.append(row)
        outcome = f"{row['psnr_db']:.2f} dB" if "psnr_db" in row else row.get("message", "done")
        say(f"{row['case']}, {row['protocol']}, {row['method']}: {outcome}")

    with progress_bar() as progress:
        evaluation.run(arguments.shard, progress, report)
    rows = evaluation.rows()
    if new and not any(row["status"] == "done" for row in (*rows, *new)):
        raise Refusal(f"Nothing could be evaluated. The first reason: {new[0]['message']}")
    if rows:
        tables = Tables(
            evaluation, arguments.baseline or ("iterative" if "iterative" in names else names[0]), rows
        )
        print(tables.write(), end="\n\n")
        write_figures(tables)
    failed = sum(row["status"] == "failed" for row in new)
    written = output / ("tables.md" if rows else "scans")
    print(f"{len(new) - failed} newly done, {failed} failed. See {written}.")


def _cases(arguments: Namespace) -> list[Case]:
    from eureca.batch import Batch
    from eureca.training.evaluation.cases import ct_cases, measured_cases

    reading, defaults = options.reading(arguments), ArgumentParser()
    if not arguments.measured:
        if any(path.resolve() in arguments.output.resolve().parents for path in arguments.data):
            raise Refusal(
                "The results would lie among the CTs, and be taken for some. Name a folder elsewhere."
            )
        options.add_reading(defaults)
        if arguments.references or reading != options.reading(defaults.parse_args([])):
            raise Refusal("References and the options for reading are for scans. Add --measured.")
        return ct_cases(arguments.data, arguments.anonymous, arguments.split)
    if arguments.machine or arguments.photons or arguments.split or _conditions(arguments).changes:
        raise Refusal("A machine, photons, a split and changes to the anatomy are for CTs. Drop them.")
    if len(arguments.data) > 1:
        raise Refusal("Give one folder that holds all the measured scans.")
    folder, references = arguments.data[0], arguments.references
    return measured_cases(
        Batch(folder, arguments.output, reading, references=references, anonymous=arguments.anonymous)
    )


def _conditions(arguments: Namespace) -> Conditions:
    from eureca.training.evaluation.cases import Conditions
    from eureca.training.evaluation.changes import Changes

    spheres = tuple(map(tuple, arguments.remove))
    return Conditions(
        arguments.machine or "halcyon", arguments.photons, arguments.size, arguments.voxel, arguments.region,
        arguments.seed, arguments.precision,
        Changes(arguments.lesions, arguments.markers, arguments.remove_ribs, spheres),
    )  # fmt: skip
