"""Which of a Varian export's air frames belong to its scan, and the air level for each view."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from eureca.errors import Refusal
from eureca.io.formats.export import frame_name
from eureca.io.formats.xim import Xim

_CALIBRATION_NAME = re.compile(r"(filter|defect|air|dark|flood).*", re.IGNORECASE)


def is_calibration(file: Path, root: Path) -> bool:
    folders = [part.lower() for part in file.parts[len(root.parts) : -1]]
    return "calibrations" in folders or bool(_CALIBRATION_NAME.fullmatch(file.name))


def air_frames(
    frames: list[Xim], files: list[Path], bowtie: str, given: float | str | Path | None, notes: list[str]
) -> Callable[[int], np.ndarray] | None:
    """The counts in air for each frame, at that frame's output. None if the user gave a level instead."""
    if given is not None and not isinstance(given, Path):
        return None
    airs = [Xim(given)] if given else _choose(frames, files, bowtie)
    for air in airs:
        if (air.rows, air.columns) != (frames[0].rows, frames[0].columns):
            raise Refusal(
                f"The air frame {frame_name(air.path)} differs in size from the scan. "
                "Give this mode's air frame."
            )
    by_chamber = all(image.number("KVNormChamber") > 0 for image in (*frames, *airs))

    def output(image: Xim) -> float:
        value = (
            image.number("KVNormChamber")
            if by_chamber
            else image.number("KVMilliAmperes") * image.number("KVMilliSeconds")
        )
        if not value > 0:
            raise Refusal(
                f"{frame_name(image.path)} records neither its norm chamber nor its mA and ms. "
                "Give the air level."
            )
        return value

    outputs = [output(frame) for frame in frames]
    images = [air.pixels().astype(np.float32) / np.float32(output(air)) for air in airs]
    angles = [air.source_angle for air in airs]
    # Only the fixed parts of Varian's layout are named, as other folders may be named after the patient.
    folder = airs[0].path.parent.name if airs[0].path.parent.name.lower() in ("current", "factory") else ""
    names = ", ".join(frame_name(air.path) for air in airs) if not given else "the given frame"
    notes.append(
        f"Air: {folder + '/' if folder else ''}{names}, scaled by "
        f"{'the norm chamber' if by_chamber else 'mA·ms'}."
    )

    def air_for(view: int) -> np.ndarray:
        if len(images) == 1:
            return images[0] * np.float32(outputs[view])
        # The bowtie sags as the gantry turns, so the two nearest air frames are blended.
        shares = [
            np.interp(frames[view].source_angle, angles, one, period=360) for one in np.eye(len(images))
        ]
        blend = sum(
            image * np.float32(share * outputs[view])
            for image, share in zip(images, shares, strict=True)
            if share
        )
        return np.asarray(blend)

    return air_for


def _choose(frames: list[Xim], files: list[Path], bowtie: str) -> list[Xim]:
    """Of the scan's kV, size and fan; current before factory; for its direction if there are such."""
    stem, first = "Filter" if bowtie.lower() == "none" else "FilterBowtie", frames[0]
    clockwise = np.diff(np.unwrap([frame.source_angle for frame in frames], period=360)).sum() >= 0
    candidates = [
        Xim(file) for file in files if re.fullmatch(rf"{stem}(_(CW|CC)_.*)?\.xim", file.name, re.IGNORECASE)
    ]
    if not candidates:
        raise Refusal(
            f"The air frame {stem}.xim is missing. "
            "Export the scan with its Calibrations folder, or give an air frame."
        )
    fitting = [
        air
        for air in candidates
        if (air.rows, air.columns) == (first.rows, first.columns)
        and not abs(air.number("KVKiloVolts") - first.number("KVKiloVolts")) > 2
        and not abs(air.number("KVDetectorLat") - first.number("KVDetectorLat")) > 1
    ]
    if not fitting:
        raise Refusal(
            f"No {stem}.xim has this scan's kV, size and panel position. "
            "Export the mode's calibration, or give an air frame."
        )

    def rank(air: Xim) -> tuple[bool, bool, bool, bool]:
        name = air.path.name.upper()
        same_shape = air.text("KVCollimatorShape") == first.text("KVCollimatorShape")
        current = air.path.parent.name.lower() != "factory"
        return same_shape, current, ("_CW_" if clockwise else "_CC_") in name, "_" not in name

    best = max(fitting, key=rank)
    chosen = [air for air in fitting if rank(air) == rank(best) and air.path.parent == best.path.parent]
    return chosen if all(np.isfinite(air.source_angle) for air in chosen) else [best]
