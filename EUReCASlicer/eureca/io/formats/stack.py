"""Plain TIFF, PNG or .mat frames, described by a small geometry.toml."""

import re
import tomllib
from pathlib import Path
from typing import Any

import numpy as np

from eureca.errors import Refusal
from eureca.geometry import ConeBeam
from eureca.io.formats.angle_lists import read_angles
from eureca.io.formats.export import Counts, Export, Hints, one_folder
from eureca.io.formats.pictures import page_count, read_picture
from eureca.io.inputs import Inputs, small_file
from eureca.units import MAX_LINE_INTEGRAL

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
_NOT_A_VIEW = re.compile(r"air|flat|flood|dark", re.IGNORECASE)


def read(inputs: Inputs, hints: Hints) -> Export | None:
    files = inputs.of_kind("mat") or inputs.of_kind("picture")
    described = hints.geometry or next(iter(inputs.called(r"geometry\.toml")), None)
    if described is None:
        if len(files) > 1:
            raise Refusal(
                f"{files[0].name} and the other images hold no geometry. "
                "Write a geometry.toml beside them with "
                "sad, sdd, pixel and angles: docs/formats.md has an example."
            )
        return None
    settings = _settings(described)
    air = hints.air if hints.air is not None else settings.get("air")
    if isinstance(air, str) and hints.air is None:
        air = _beside(described, air)
    files = [
        file
        for file in files
        if not _NOT_A_VIEW.match(file.name) and not (isinstance(air, Path) and file.samefile(air))
    ]
    if not files:
        raise Refusal(
            f"{described.name} describes images, but there are no TIFF, PNG or .mat files. Name their folder."
        )
    one_folder(files, "images")
    # Frames share a name but for their number. That leaves out a stray screenshot.
    patterns = [re.sub(r"[-+]?\d+([.,]\d+)?", "", file.name.lower()) for file in files]
    usual = max(set(patterns), key=patterns.count)
    files = [file for file, pattern in zip(files, patterns, strict=True) if pattern == usual]
    pages = (
        [(files[0], page) for page in range(page_count(files[0]))]
        if len(files) == 1
        else [(file, 0) for file in files]
    )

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
    if air is not None or first.dtype.kind != "f" or first.max() > MAX_LINE_INTEGRAL:
        export.counts = Counts(kv=settings.get("kv"), full_scale=256.0 if first.itemsize == 1 else 65536.0)
        if isinstance(air, Path) or (hints.air is None and not isinstance(air, str | None)):
            level = oriented(air).astype(np.float32) if isinstance(air, Path) else float(settings["air"])
            export.counts.air = lambda view: level
            export.notes.append(
                "Air: the given frame." if isinstance(air, Path) else f"Air: {air:g} counts, as given."
            )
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
        return read_angles(_beside(path, setting), len(files))
    try:
        if isinstance(setting, str):
            return np.array(
                [float(re.findall(r"(?:(?<![a-zA-Z\d])-)?\d+(?:\.\d+)?", file.stem)[-1]) for file in files]
            )
        if isinstance(setting, dict):
            return float(setting["start"]) + float(setting["step"]) * np.arange(len(files))
        angles = np.array(setting, np.float64).ravel()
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


def _beside(path: Path, name: str) -> Path:
    for file in path.parent.iterdir():
        if file.name.lower() == name.lower():
            return file
    raise Refusal(f"{path.name} names {name}, which is not in the same folder. Put it there.")
