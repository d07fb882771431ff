"""Options that several commands share."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

import eureca
from eureca.geometry import POSITIONS, TRAJECTORIES


def path(text: str) -> Path:
    return Path(text).expanduser()


def add_scan(parser: ArgumentParser) -> None:
    parser.add_argument("scan", metavar="SCAN", type=path, help="a folder, a zip, or one of the scan's files")
    group = parser.add_argument_group("what the files may not record")
    group.add_argument(
        "--axes", type=str.lower, choices=("iec", "varian", "elekta"), help="how an RTK set lies in the room"
    )
    add_position(group)
    group.add_argument(
        "--reference", metavar="PATH", type=path, help="the vendor's volume, on which results are placed"
    )
    group.add_argument(
        "--mu-water", metavar="PER_MM", type=float, help="the attenuation that is 0 HU (default 0.02)"
    )


def open_scan(arguments: Namespace) -> eureca.Scan:
    return eureca.load(
        arguments.scan,
        axes=arguments.axes,
        position=arguments.position,
        reference=arguments.reference,
        mu_water=arguments.mu_water,
    )


def add_position(parser: Any) -> None:
    parser.add_argument(
        "--position", type=str.upper, choices=POSITIONS, metavar="HFS", help=f"one of {', '.join(POSITIONS)}"
    )


def add_views(parser: ArgumentParser) -> None:
    kinds = "; ".join(f"{name}: {text.lower()}" for name, text in TRAJECTORIES.items())
    group = parser.add_argument_group("views (angles are IEC 61217 source angles, in degrees)")
    group.add_argument("--views", metavar="N", type=_view_count, help="how many (default all)")
    group.add_argument(
        "--trajectory", metavar="T", choices=TRAJECTORIES, default="uniform",
        help=f"{kinds} (default uniform)",
    )  # fmt: skip
    group.add_argument("--start", metavar="DEG", type=float, help="where the trajectory begins")
    group.add_argument("--span", metavar="DEG", type=float, help="how far it reaches")
    group.add_argument(
        "--angles", metavar="DEG", type=float, nargs="+", help="a list, instead of a trajectory"
    )
    group.add_argument("--seed", metavar="S", type=int, default=0, help="for random draws (default 0)")


def views(arguments: Namespace) -> dict[str, Any]:
    """As keywords for `Scan.select` and `simulate`."""
    return {
        name: getattr(arguments, name) for name in ("views", "trajectory", "start", "span", "angles", "seed")
    }


def add_grid(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("grid (by default it fits the field of view)")
    group.add_argument(
        "--size", metavar=("NX", "NY", "NZ"), type=int, nargs=3, help="voxels along L, P and S"
    )
    group.add_argument("--voxel", metavar="MM", type=float, nargs="+", help="one voxel size, or three")


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto", help="(default auto)")


def _view_count(text: str) -> int | None:
    if text != "all" and not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is neither a whole number nor 'all'")
    return None if text == "all" else int(text)
