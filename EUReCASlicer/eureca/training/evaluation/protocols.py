"""The sets of views that the methods are compared on."""

from collections.abc import Iterable
from dataclasses import dataclass

from eureca.errors import Refusal, require_range
from eureca.geometry import TRAJECTORIES
from eureca.geometry.cone import MAX_VIEWS
from eureca.geometry.trajectories import FIXED_VIEWS

PRESETS = {
    "protocol": "10 20 50 100 two four arc90:30 arc120:30",
    "paper": "half-scan:10,20,50,100 two four arc90:15,30,45 arc120:15,30,45",
}
_COUNTED = [name for name in TRAJECTORIES if name not in (*FIXED_VIEWS, "arc")]


@dataclass(frozen=True)
class Protocol:
    trajectory: str
    views: int

    @property
    def name(self) -> str:
        """In file names and tables."""
        return self.trajectory if self.trajectory in FIXED_VIEWS else f"{self.trajectory}-{self.views}"

    @property
    def title(self) -> str:
        if self.trajectory in FIXED_VIEWS:
            return f"{self.trajectory} views"
        return f"{self.views} views" if self.trajectory == "uniform" else f"{self.trajectory}, {self.views}"


def parse_protocols(words: Iterable[str]) -> list[Protocol]:
    """From words such as 20, two, arc90:15,30 or the name of a preset."""
    protocols = []
    for word in " ".join(PRESETS.get(word, word) for word in words).split():
        trajectory, _, counts = word.rpartition(":")
        if word in FIXED_VIEWS:
            protocols.append(Protocol(word, len(FIXED_VIEWS[word])))
            continue
        if trajectory not in ("", *_COUNTED) or not all(count.isdecimal() for count in counts.split(",")):
            raise Refusal(
                f"{word!r} is not a set of views. Give a count, two, four, {' or '.join(PRESETS)}, or "
                f"TRAJECTORY:COUNT with one of {', '.join(_COUNTED)}."
            )
        for count in map(int, counts.split(",")):
            require_range("The number of views", count, 2, MAX_VIEWS)
            protocols.append(Protocol(trajectory or "uniform", count))
    return list(dict.fromkeys(protocols))
