"""Which of the images in a folder are the views of one scan."""

import re
from collections import defaultdict
from pathlib import Path

from eureca.errors import Refusal
from eureca.io.formats.export import one_folder
from eureca.io.formats.pictures import page_count

NUMBER = re.compile(r"(?:(?<![a-zA-Z\d])-)?\d+(?:[.,]\d+)?")
AIR = re.compile(r"(air|flat|flood)(field)?(?![a-z])", re.IGNORECASE)
DARK = re.compile(r"dark(field)?(?![a-z])", re.IGNORECASE)


def find_views(files: list[Path], named: Path | None) -> list[tuple[Path, int]]:
    """Each view's file and page. Views share a name but for their number, or are the pages of one file."""
    groups: dict[str, list[Path]] = defaultdict(list)
    for file in files:
        if not (AIR.match(file.name) or DARK.match(file.name)):
            groups[NUMBER.sub("", file.name.lower())].append(file)
    stacks: list[list[tuple[Path, int]]] = []
    for group in groups.values():
        if page_count(group[0]) > 1:
            stacks += [[(file, page) for page in range(page_count(file))] for file in group]
        else:
            stacks.append([(file, 0) for file in _in_order(group)])
    stacks = [views for views in stacks if any(file == named for file, _ in views)] or stacks
    stacks.sort(key=len, reverse=True)
    if not stacks:
        raise Refusal("There is a geometry.toml but no TIFF, PNG or .mat views. Name their folder.")
    # A few stray screenshots are no second scan.
    if len(stacks) > 1 and len(stacks[1]) > min(5, len(stacks[0]) // 2):
        raise Refusal("There are several series of images. Name one file of the series that you want.")
    one_folder([file for file, _ in stacks[0]], "images")
    return stacks[0]


def _in_order(files: list[Path]) -> list[Path]:
    """They come sorted by their digits. A hyphen in only some of the names is a minus sign."""
    signs = {numbers[-1][0] == "-" for file in files if (numbers := NUMBER.findall(file.stem))}
    is_signed = len(signs) == 2 and all(NUMBER.search(file.stem) for file in files)
    return sorted(files, key=last_number) if is_signed else files


def last_number(file: Path) -> float:
    return float(NUMBER.findall(file.stem)[-1].replace(",", "."))
