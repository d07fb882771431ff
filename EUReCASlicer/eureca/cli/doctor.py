"""`eureca doctor`"""

from argparse import ArgumentParser, Namespace


def configure(parser: ArgumentParser) -> None:
    """It has no options."""


def run(arguments: Namespace) -> None:
    from eureca.diagnostics import diagnose

    print("\n".join(f"{label:<17}{text}" for label, text in diagnose()))
