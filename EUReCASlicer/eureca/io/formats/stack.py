"""Plain TIFF, PNG or .mat frames, described by a small geometry.toml."""

import tomllib
from pathlib import Path
from typing import Any

import numpy as np

from eureca.errors import Refusal
from eureca.geometry import ConeBeam
from eureca.io.formats.angle_lists import read_angles
from eureca.io.formats.export import Counts, Export, Hints, looks_like_counts, one_size
from eureca.io.formats.pictures import read_picture
from eureca.io.formats.stack_files import DARK, find_views, last_number
from eureca.io.inputs import Inputs, small_file

GEOMETRY_NAME = r"geometry\.toml(\.txt)?"
"""Notepad adds the second ending, and Windows hides it."""

# Each key, and what it must be.
_KEYS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("sad", "sdd", "turn", "kv", "mu_water"), (int, float)),
    **dict.fromkeys(("reverse", "transpose", "flip_rows", "flip_columns"), (bool,)),
    "pixel": (int, float, list),
    "shift": (list,),
    "angles": (list, str, dict),
    "air": (int, float, str),
    "position": (str,),
}


def read(inputs: Inputs, hints: Hints) -> Export | None:
    files = inputs.of_kind("mat") or inputs.of_kind("picture")
    described = hints.geometry or next(iter(inputs.called(GEOMETRY_NAME)), None)
    if described is None:
        if len(files) > 1:
            raise Refusal(
                f"{files[0].name} and the other images hold no geometry. "
                "Write a geometry.toml beside them with sad, sdd, pixel and angles: "
                "docs/formats.md has an example."
            )
        return None
    settings = _settings(described)
    air = hints.air if hints.air is not None else settings.get("air")
    if isinstance(air, str) and hints.air is None:
        air = _beside(described, air)
    given = [file for file in files if isinstance(air, Path) and file.samefile(air)]
    pages = find_views([file for file in files if file not in given], inputs.named)

    def oriented(file: Path, page: int = 0) -> np.ndarray:
        image = read_picture(file, page)
        image = image.T if settings.get("transpose") else image
        return image[:: -1 if settings.get("flip_rows") else 1, :: -1 if settings.get("flip_columns") else 1]

    first = oriented(*pages[0])
    angles = _angles(settings["angles"], [file for file, _ in pages], described)
    (du, dv), (shift_u, shift_v) = _pair(settings, "pixel", described), _pair(settings, "shift", described)
    geometry = ConeBeam(
        -angles if settings.get("reverse") else angles,
        sad=settings["sad"],
        sdd=settings["sdd"],
        columns=first.shape[1],
        rows=first.shape[0],
        pixel=(du, dv),
        shift_u=shift_u,
        shift_v=shift_v,
        turn=settings.get("turn", 0),
    )
    export = Export(
        "Image stack",
        "as geometry.toml says; angles and offsets confirmed on a measured bench scan",
        geometry,
        lambda view: oriented(*pages[view]),
        [file for file, _ in pages],
        position=settings.get("position"),
        mu_water=settings.get("mu_water"),
    )
    if air is None and first.dtype.kind == "f" and not looks_like_counts(first):
        return export
    export.counts = Counts(kv=settings.get("kv"), full_scale=256.0 if first.itemsize == 1 else 65536.0)
    if isinstance(air, Path) or (hints.air is None and not isinstance(air, str | None)):
        level = oriented(air).astype(np.float32) if isinstance(air, Path) else float(settings["air"])
        export.counts.air = lambda view: level
        export.notes.append(
            "Air: the given frame." if isinstance(air, Path) else f"Air: {air:g} counts, as given."
        )
    darks = [oriented(file) for file in files if DARK.match(file.name) and file.parent == pages[0][0].parent]
    if darks:
        one_size([image.shape for image in (first, *darks)], ["A dark frame"] * (len(darks) + 1))
        export.counts.dark = np.asarray(np.mean(darks, axis=0), np.float32)
    return export


def _settings(path: Path) -> dict[str, Any]:
    try:
        settings = {
            key.lower(): value for key, value in tomllib.loads(small_file(path).decode("utf-8-sig")).items()
        }
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refusal(
            f"{path.name} is not TOML in UTF-8 ({error}). "
            "Write key = value, with decimal points and quoted text."
        ) from None
    for key, value in settings.items():
        if key not in _KEYS:
            raise Refusal(f"{path.name} has the unknown key {key!r}. Use {', '.join(_KEYS)}.")
        if type(value) not in _KEYS[key]:
            raise Refusal(f"{key} in {path.name} is the wrong kind of value. See docs/formats.md.")
    if missing := [key for key in ("sad", "sdd", "pixel", "angles") if key not in settings]:
        raise Refusal(
            f"{path.name} lacks {' and '.join(missing)}. Add {'it' if len(missing) == 1 else 'them'}."
        )
    return settings


def _pair(settings: dict[str, Any], key: str, path: Path) -> np.ndarray:
    try:
        return np.broadcast_to(np.array(settings.get(key, 0), np.float64), 2)
    except (ValueError, TypeError):
        raise Refusal(f"{key} in {path.name} must be two numbers: along u, then along v.") from None


def _angles(setting: Any, files: list[Path], path: Path) -> np.ndarray:
    if isinstance(setting, str) and setting.lower() != "names":
        return read_angles(_beside(path, setting), [file.name for file in files])
    try:
        if isinstance(setting, str):
            return np.array([last_number(file) for file in files])
        if isinstance(setting, dict):
            _require_no_gap(files)
            return float(setting["start"]) + float(setting["step"]) * np.arange(len(files))
        angles = np.array(setting, np.float64).ravel()
    except Refusal:
        raise
    except (LookupError, ValueError, TypeError):
        raise Refusal(
            f"angles in {path.name} must be a list, {{start = 0, step = 1}}, a file's name, "
            'or "names" if each image is named by its angle.'
        ) from None
    if len(angles) != len(files):
        raise Refusal(
            f"{path.name} lists {len(angles)} angles but there are {len(files)} images. "
            "List one for each, in order."
        )
    return angles


def _require_no_gap(files: list[Path]) -> None:
    """Where angles are counted off, a missing image would shift all later ones."""
    if files[0] != files[-1]:
        numbers = np.array([last_number(file) for file in files])
        gaps = np.flatnonzero(np.diff(numbers) > 1.5 * np.diff(numbers).min())
        if len(gaps):
            raise Refusal(
                f"The image after number {numbers[gaps[0]]:g} is missing or empty. "
                "Restore it, or list the angles."
            )


def _beside(path: Path, name: str) -> Path:
    for file in path.parent.iterdir():
        if file.name.lower() == name.lower():
            return file
    raise Refusal(f"{path.name} names {name}, which is not in the same folder. Put it there.")
