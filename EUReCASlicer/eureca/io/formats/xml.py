"""XML as scanners write it: in any encoding that it declares, and with or without a namespace."""

from pathlib import Path
from xml.etree import ElementTree

from eureca.errors import Refusal
from eureca.io.inputs import head, small_file


def has_root(path: Path, tag: str) -> bool:
    return f"<{tag}".encode() in head(path, 2048).replace(b"\0", b"")


def parse(path: Path) -> ElementTree.Element:
    """The root, with namespaces taken off all tags."""
    content = small_file(path)
    if b"<!ENTITY" in content.replace(b"\0", b""):
        raise Refusal(f"{path.name} defines XML entities, which no scanner does. Export it again.")
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise Refusal(f"{path.name} is not well-formed XML ({error}). Export it again.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


class Values:
    """The text of the first element of each name below one element, in any letter case."""

    def __init__(self, element: ElementTree.Element | None, file_name: str) -> None:
        self._file_name = file_name
        children = [] if element is None else reversed(list(element.iter()))
        self._texts = {
            child.tag.lower(): child.text.strip() for child in children if child.text and child.text.strip()
        }

    def text(self, *names: str) -> str:
        return next((self._texts[name.lower()] for name in names if name.lower() in self._texts), "")

    def number(self, *names: str, default: float | None = None) -> float:
        text = self.text(*names)
        if not text and default is not None:
            return default
        try:
            return float(text.replace(",", "."))
        except ValueError:
            raise Refusal(
                f"{names[0]} is missing from {self._file_name}, or is no number. Export the scan again."
            ) from None
