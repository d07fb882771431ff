"""`eureca batch`"""

from argparse import ArgumentParser, Namespace
from typing import Any

from eureca.cli import options
from eureca.cli.console import progress_bar, say
from eureca.errors import Refusal


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "cohort", metavar="COHORT", type=options.path, help="a folder with one folder or zip per scan"
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="DIR",
        type=options.path,
        required=True,
        help="for the volumes and results.csv; run again to resume",
    )
    options.add_cohort(parser)
    options.add_method(parser)
    options.add_views(parser)
    options.add_grid(parser)
    options.add_reading(parser)


def run(arguments: Namespace) -> None:
    from eureca.batch import TABLE, Batch

    settings = options.reading(arguments), options.views(arguments), options.method(arguments)
    batch = Batch(arguments.cohort, arguments.output, *settings, arguments.references, arguments.anonymous)
    if arguments.labels:
        print("\n".join(f"{label}\t{path.name}" for label, path in batch.scans().items()))
        return

    def report(row: dict[str, Any]) -> None:
        say(f"{row['scan']}: {row['status']}. {row['message'] if row['status'] == 'failed' else ''}".rstrip())

    with progress_bar() as progress:
        rows = batch.run(arguments.shard, progress, report)
    failed = sum(row["status"] == "failed" for row in rows)
    if rows and failed == len(rows):
        raise Refusal(f"All {failed} scans failed. {arguments.output / TABLE} gives the reasons.")
    print(f"{len(rows) - failed} done, {failed} failed. See {arguments.output / TABLE}.")
