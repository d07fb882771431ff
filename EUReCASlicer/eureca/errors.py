"""The one exception that users are meant to see."""

import math


class Refusal(ValueError):
    """The request cannot be met. The message names the cause and the remedy."""


class NotProjections(Refusal):
    """A reconstructed volume was given where a scan was needed."""


class Misoriented(Refusal):
    """A volume is mirrored or turned against its reference."""


def require_range(name: str, value: float, low: float, high: float, unit: str = "") -> None:
    """Refuse a number that is not finite or lies outside `low` … `high`."""
    if not (math.isfinite(value) and low <= value <= high):
        raise Refusal(f"{name} is {value:g}. Give a value from {low:g} to {high:g} {unit}".rstrip() + ".")
