"""TOML configs, and dataclasses filled from their tables."""

import dataclasses
import difflib
import tomllib
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from eureca.errors import Refusal
from eureca.io.inputs import small_file

BUILT_IN = Path(__file__).parent / "configs"

T = TypeVar("T")
_WORDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text in quotes"}


def built_in_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def read_config(config: str | Path, within: tuple[Path, ...] = ()) -> dict[str, Any]:
    """The table of a built-in name or a file. Its keys replace those of the config that it `extends`."""
    beside = within[-1].parent if within else Path()
    path = BUILT_IN / f"{config}.toml" if config in built_in_names() else beside / Path(config).expanduser()
    if not path.is_file():
        raise Refusal(
            f"There is no config {config}. Name a TOML file or one of {', '.join(built_in_names())}."
        )
    if path.resolve() in within:
        raise Refusal(f"{path.name} extends itself. Remove `extends` from one of the configs.")
    content = small_file(path)
    try:
        table = tomllib.loads(content.decode("utf-16" if content[:1] in b"\xff\xfe" else "utf-8-sig"))
    except UnicodeDecodeError:
        raise Refusal(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as problem:
        raise Refusal(f"{path.name} is not valid TOML: {problem}. Correct that line.") from None
    if "extends" not in table:
        return table
    return merged(
        read_config(_convert(table.pop("extends"), str, "extends"), (*within, path.resolve())), table
    )


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_tables else value
    return result


def from_table(kind: type[T], table: Mapping[str, Any], where: str = "") -> T:
    """A dataclass from a table, refusing keys that are unknown, missing or of the wrong type.

    Fields may be int, float, bool, str, Literal, tuples, dict[str, X], X | None and other dataclasses.
    """
    hints, prefix = get_type_hints(kind), f"{where}." if where else ""
    fields = {field.name: field for field in dataclasses.fields(kind) if field.init}  # type: ignore[arg-type]
    for key in sorted(table.keys() - fields.keys()):
        close = difflib.get_close_matches(key, fields, 1)
        remedy = f"Did you mean {prefix}{close[0]}?" if close else f"The keys are {', '.join(fields)}."
        raise Refusal(f"The config has an unknown key {prefix}{key}. {remedy}")
    for name, field in fields.items():
        if name not in table and field.default is field.default_factory is dataclasses.MISSING:
            raise Refusal(f"The config lacks {prefix}{name}. Add it.")
    values = {key: _convert(value, hints[key], prefix + key) for key, value in table.items()}
    try:
        return kind(**values)
    except Refusal as refusal:
        raise Refusal(f"In the config{f' at [{where}]' if where else ''}: {refusal}") from None


def _convert(value: Any, hint: Any, where: str) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, types.UnionType):  # X | None, and TOML has no None
        return _convert(value, arguments[0], where)
    if origin is Literal:
        if value in arguments:
            return value
        wanted = "one of " + ", ".join(f'"{word}"' for word in arguments)
    elif origin is tuple:
        any_length = arguments[-1] is Ellipsis
        if isinstance(value, list | tuple) and (any_length or len(value) == len(arguments)):
            hints = arguments[:1] * len(value) if any_length else arguments
            return tuple(_convert(*pair, where) for pair in zip(value, hints, strict=True))
        wanted = "a list" if any_length else f"a list of {len(arguments)}"
    elif origin is dict or dataclasses.is_dataclass(hint):
        if isinstance(value, dict) and origin is dict:
            return {key: _convert(item, arguments[1], f"{where}.{key}") for key, item in value.items()}
        if isinstance(value, dict):
            return from_table(hint, value, where)
        wanted = "a table"
    else:
        if type(value) is hint or (hint is float and type(value) is int):
            return hint(value)
        wanted = _WORDS[hint]
    raise Refusal(f"The config's {where} has {value!r}. Give {wanted}.")
