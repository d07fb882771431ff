"""A model folder's train_opt.ini: lines of `--key`, each followed by its value unless it is a switch.

The authors' keys give the geometry and three depths. Our other sizes are keys that begin with `eureca_`,
which are written only where they differ from the published architecture.
"""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from eureca.errors import Refusal
from eureca.network.catalogue import PUBLISHED, TrainedViews
from eureca.network.config import Architecture, Frame

Options = Mapping[str, str | None]
"""A switch has the value None."""

_SIZE_KEYS = ("Nx", "Ny", "Nz")
_FRAME_KEYS = {"rows": "H", "columns": "W", "pixel": "psize", "voxel": "vol_size"}
_DISTANCE_KEY = "fdk_sad"
_AUTHORS_KEYS = {"sectors": "aggr_bins", "sector_layers": "aggr_layers", "volume_layers": "refine_depth"}
_ARCHITECTURE_KEYS = {field.name: f"eureca_{field.name}" for field in fields(Architecture)} | _AUTHORS_KEYS

# The variants of the authors' program that were not published compute another function.
_SWITCHES_ON = ("use_binned_aggr", "use_fdk", "use_rope")
_SWITCHES_OFF = ("fdk_pad", "fdk_parker", "fdk_zero_prior")
_FIXED: dict[str, Any] = {
    "bin_ray_pe": 1,
    "encoder_backbone": "convnextv2_nano.fcmae_ft_in22k_in1k",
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


def format_options(architecture: Architecture, frame: Frame) -> str:
    options: dict[str, Any] = {**_FIXED, **dict.fromkeys(_SWITCHES_ON), _DISTANCE_KEY: frame.source_distance}
    options |= {key: getattr(frame, name) for name, key in _FRAME_KEYS.items()}
    options |= zip(_SIZE_KEYS, frame.size, strict=True)
    for name, key in _ARCHITECTURE_KEYS.items():
        value = getattr(architecture, name)
        if name in _AUTHORS_KEYS or value != getattr(Architecture, name):
            options[key] = ",".join(map(str, value)) if isinstance(value, tuple) else value
    return "".join(
        f"--{key}\n" + ("" if value is None else f"{value}\n") for key, value in sorted(options.items())
    )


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
    """The views of training, if the file names one of the paper's trajectories."""
    if _value(options, "extra_angles", "") == "0,45,90,135" and not _value(options, "max_num_images", 0):
        return PUBLISHED["eureca_4view"].trained
    for model in PUBLISHED.values():
        if model.mode == options.get("angle_select_mode", ""):
            least, most = model.trained.count
            count = _value(options, "min_num_images", least), _value(options, "max_num_images", most)
            return replace(model.trained, count=count)
    return None


def _value(options: Options, key: str, default: Any) -> Any:
    """The value of a key, of the type and length of `default`."""
    if key not in options:
        return default
    text = options[key] or ""
    try:
        if isinstance(default, tuple):
            return tuple(int(part) for part, _ in zip(text.split(","), default, strict=True))
        return type(default)(text)
    except ValueError:
        raise Refusal(f"It has {text!r} for --{key}, where a value like {default} belongs.") from None
