"""`eureca info`"""

import json
from argparse import ArgumentParser, Namespace

from eureca.cli import options


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")
    options.add_scan(parser)


def run(arguments: Namespace) -> None:
    from eureca.analysis.summary import describe_scan, scan_summary

    summary = scan_summary(options.open_scan(arguments))
    if arguments.json:
        print(json.dumps(summary, indent=2))
    else:
        print("\n".join(f"{label:<15}{text}" for label, text in describe_scan(summary)))
