"""Options that several commands share."""

from __future__ import annotations

import re
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

import eureca
from eureca.geometry import POSITIONS, TRAJECTORIES
from eureca.methods import DEFAULT_METHOD, METHODS
from eureca.methods.base import PRECISIONS


def path(text: str) -> Path:
    return Path(text).expanduser()


def add_scan(parser: ArgumentParser) -> None:
    parser.add_argument("scan", metavar="SCAN", type=path, help="a folder, a zip, or one of the scan's files")
    parser.add_argument(
        "--reference", metavar="PATH", type=path, help="the vendor's volume, on which results are placed"
    )
    add_reading(parser)


def add_reading(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("what the files may not record")
    group.add_argument(
        "--axes",
        type=str.lower,
        choices=("iec", "varian", "elekta"),
        help="how the files' angles lie in the room",
    )
    add_position(group, "; it overrides a recorded one")
    group.add_argument("--mu-water", metavar="PER_MM", type=float, help="the attenuation that is 0 HU")
    group.add_argument("--geometry", metavar="TOML", type=path, help="for TIFF, PNG or .mat frames")
    group.add_argument(
        "--panel-offset", metavar="MM", type=float, default=0.0, help="added to the panel's sideways shift"
    )
    group = parser.add_argument_group("corrections of raw counts (by default, as suits the format)")
    group.add_argument(
        "--air", metavar="FILE|COUNTS|brightest", type=_air, help="the counts without a patient"
    )
    group.add_argument("--invert", action="store_true", help="the stored values rise with attenuation")
    group.add_argument(
        "--defects", action=BooleanOptionalAction, default=True, help="replace dead and stuck pixels"
    )
    group.add_argument("--scatter", metavar="STRENGTH", type=float, help="0 is off, 1 nominal")
    group.add_argument("--beam-hardening", action=BooleanOptionalAction, help="linearise for water")
    group.add_argument("--kv", type=float, help="the tube voltage")
    group.add_argument("--calibration", metavar="MACHINE", help="one saved by `eureca calibrate`")


def reading(arguments: Namespace) -> dict[str, Any]:
    """As keywords for `load`."""
    corrections = eureca.Corrections(
        **_named(arguments, *(option.name for option in fields(eureca.Corrections)))
    )
    return _named(arguments, "axes", "position", "mu_water", "geometry", "panel_offset") | {
        "corrections": corrections
    }


def open_scan(arguments: Namespace) -> eureca.Scan:
    return eureca.load(arguments.scan, reference=arguments.reference, **reading(arguments))


def add_method(parser: ArgumentParser) -> None:
    kinds = ". ".join(f"{name}: {text[0].lower()}{text[1:]}" for name, text in METHODS.items())
    parser.add_argument("--method", metavar="M", choices=METHODS, help=f"{kinds} (default {DEFAULT_METHOD})")
    parser.add_argument(
        "--model",
        metavar="NAME|DIR",
        help="for refined, instead of the bundled one, or for network; see `eureca models`",
    )
    add_precision(parser)
    add_device(parser)


def add_precision(parser: ArgumentParser) -> None:
    parser.add_argument("--precision", choices=PRECISIONS, default="auto", help="of a model (default auto)")


def method(arguments: Namespace) -> dict[str, Any]:
    """With the grid's options, as keywords for `reconstruct`."""
    return _named(arguments, "method", "model", "precision", "device", "size", "voxel")


def add_position(parser: Any, remark: str = "") -> None:
    parser.add_argument(
        "--position",
        type=str.upper,
        choices=POSITIONS,
        metavar="HFS",
        help=f"one of {', '.join(POSITIONS)}{remark}",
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
    return _named(arguments, "views", "trajectory", "start", "span", "angles", "seed")


def add_grid(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("grid (by default it fits the field of view)")
    group.add_argument(
        "--size", metavar=("NX", "NY", "NZ"), type=int, nargs=3, help="voxels along L, P and S"
    )
    group.add_argument("--voxel", metavar="MM", type=float, nargs="+", help="one voxel size, or three")


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto", help="(default auto)")


def add_cohort(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("cohort")
    group.add_argument(
        "--references",
        metavar="DIR",
        type=path,
        help="one for each scan, under its name (default: the export's own)",
    )
    group.add_argument(
        "--shard",
        metavar="I/N",
        type=_shard,
        default=(1, 1),
        help="do every Nth scan from the Ith, counted from 1",
    )
    group.add_argument("--anonymous", action="store_true", help="label the scans by a hash of their names")
    group.add_argument("--labels", action="store_true", help="only print which scan has which label")


def _shard(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)/(\d+)", text)):
        raise ArgumentTypeError(f"{text!r} is not like 2/8")
    return int(match[1]), int(match[2])


def _view_count(text: str) -> int | None:
    if text != "all" and not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is neither a whole number nor 'all'")
    return None if text == "all" else int(text)


def _air(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _named(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in names}
