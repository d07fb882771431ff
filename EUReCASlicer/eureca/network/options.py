"""A model folder's train_opt.ini: lines of `--key`, each followed by its value unless it is a switch.

The authors' keys give the geometry and three depths. Our other sizes are keys that begin with `eureca_`,
which are written only where they differ from the published architecture. So are views and machines of
training for which the authors have no key.
"""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from eureca.errors import Refusal
from eureca.geometry.machines import Machine, machine_named
from eureca.network.catalogue import PUBLISHED, TrainedViews
from eureca.network.config import Architecture, Frame

Options = Mapping[str, str | None]
"""A switch has the value None."""

BACKBONE = "convnextv2_nano.fcmae_ft_in22k_in1k"

_SIZE_KEYS = ("Nx", "Ny", "Nz")
_FRAME_KEYS = {"rows": "H", "columns": "W", "pixel": "psize", "voxel": "vol_size"}
_DISTANCE_KEY = "fdk_sad"
_ARC_KEY, _ANGLES_KEY, _MACHINES_KEY = "eureca_arc", "eureca_angles", "eureca_machines"
_FOUR_VIEWS = "0,45,90,135"
_AUTHORS_KEYS = {"sectors": "aggr_bins", "sector_layers": "aggr_layers", "volume_layers": "refine_depth"}
_ARCHITECTURE_KEYS = {field.name: f"eureca_{field.name}" for field in fields(Architecture)} | _AUTHORS_KEYS

# The variants of the authors' program that were not published compute another function.
_SWITCHES_ON = ("use_binned_aggr", "use_fdk", "use_rope")
_SWITCHES_OFF = ("fdk_pad", "fdk_parker", "fdk_zero_prior")
_FIXED: dict[str, Any] = {
    "bin_ray_pe": 1,
    "encoder_backbone": BACKBONE,
    "fdk_cutoff": 1.0,
    "fdk_film": 1,
    "fdk_filter": "hann",
    "fdk_parker_gamma_sign": -1.0,
    "fuse_depth": 0,
}


def parse_options(text: str) -> Options:
    options: dict[str, str | None] = {}
    key = None
    for line in map(str.strip, text.splitlines()):
        if line.startswith("--"):
            key = line[2:]
            options[key] = None
        elif line and not line.startswith("#") and key is not None:
            options[key], key = line, None
    return options


def format_options(
    architecture: Architecture,
    frame: Frame,
    trained: TrainedViews | None = None,
    machines: tuple[str, ...] = (),
) -> str:
    options: dict[str, Any] = {**_FIXED, **dict.fromkeys(_SWITCHES_ON), _DISTANCE_KEY: frame.source_distance}
    options |= {key: getattr(frame, name) for name, key in _FRAME_KEYS.items()}
    options |= zip(_SIZE_KEYS, frame.size, strict=True)
    for name, key in _ARCHITECTURE_KEYS.items():
        value = getattr(architecture, name)
        if name in _AUTHORS_KEYS or value != getattr(Architecture, name):
            options[key] = value
    if trained:
        options |= _trained_keys(trained)
    if machines:
        options[_MACHINES_KEY] = machines
    lines = []
    for key, value in sorted(options.items()):
        text = ",".join(map(str, value)) if isinstance(value, tuple) else value
        lines.append(f"--{key}\n" + ("" if value is None else f"{text}\n"))
    return "".join(lines)


def _trained_keys(trained: TrainedViews) -> dict[str, Any]:
    if trained == PUBLISHED["eureca_4view"].trained:
        return {"extra_angles": _FOUR_VIEWS, "min_num_images": 0, "max_num_images": 0}
    keys: dict[str, Any] = {"min_num_images": trained.count[0], "max_num_images": trained.count[1]}
    for model in PUBLISHED.values():
        if model.mode and replace(model.trained, count=trained.count) == trained:
            return keys | {"angle_select_mode": model.mode}
    return keys | {_ARC_KEY: trained.arc} | ({_ANGLES_KEY: trained.fixed} if trained.fixed else {})


def read_frame(options: Options) -> Frame:
    missing = [key for key in (*_FRAME_KEYS.values(), *_SIZE_KEYS) if key not in options]
    if missing:
        raise Refusal(f"It does not give --{missing[0]}.")
    x, y, z = (_value(options, key, 0) for key in _SIZE_KEYS)
    return Frame(
        size=(x, y, z),
        source_distance=_value(options, _DISTANCE_KEY, Frame.source_distance),
        **{name: _value(options, key, getattr(Frame, name)) for name, key in _FRAME_KEYS.items()},
    )


def read_architecture(options: Options) -> Architecture:
    differences = [
        *(f"no --{key}" for key in _SWITCHES_ON if key not in options),
        *(f"--{key}" for key in _SWITCHES_OFF if key in options),
        *(f"--{key} {options[key]}" for key, value in _FIXED.items() if _value(options, key, value) != value),
    ]
    if differences:
        raise Refusal(f"It has {' and '.join(differences)}, a variant of the network that is not supported.")
    return Architecture(
        **{
            name: _value(options, key, getattr(Architecture, name))
            for name, key in _ARCHITECTURE_KEYS.items()
        }
    )


def read_trained_views(options: Options) -> TrainedViews | None:
    """The views of training, if the file gives them or names one of the paper's trajectories."""
    if _ARC_KEY in options:
        least, most = _value(options, "min_num_images", 0), _value(options, "max_num_images", 0)
        fixed = _value(options, _ANGLES_KEY, (0.0,) * min(most, 4)) if _ANGLES_KEY in options else ()
        return TrainedViews((least, most), _value(options, _ARC_KEY, (0.0, 0.0)), fixed)
    if _value(options, "extra_angles", "") == _FOUR_VIEWS and not _value(options, "max_num_images", 0):
        return PUBLISHED["eureca_4view"].trained
    for model in PUBLISHED.values():
        if model.mode == options.get("angle_select_mode", ""):
            least, most = model.trained.count
            count = _value(options, "min_num_images", least), _value(options, "max_num_images", most)
            return replace(model.trained, count=count)
    return None


def read_machines(options: Options) -> tuple[Machine, ...]:
    """The machines whose panels a model was trained with, besides its own detector."""
    return tuple(machine_named(name) for name in _value(options, _MACHINES_KEY, "").split(",") if name)


def _value(options: Options, key: str, default: Any) -> Any:
    """The value of a key, of the type and length of `default`."""
    if key not in options:
        return default
    text = options[key] or ""
    try:
        if isinstance(default, tuple):
            return tuple(type(like)(part) for part, like in zip(text.split(","), default, strict=True))
        return type(default)(text)
    except ValueError:
        raise Refusal(f"It has {text!r} for --{key}, where a value like {default} belongs.") from None
