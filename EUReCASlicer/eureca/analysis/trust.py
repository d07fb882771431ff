"""Whether a result can be trusted: its residuals, its estimated error, and a verdict in plain words."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eureca.analysis.metrics import body_mask, in_columns
from eureca.analysis.residuals import Residual, residuals
from eureca.errors import Refusal
from eureca.geometry import Grid, covered_arc
from eureca.methods.refined.familiarity import out_of_scope
from eureca.network import require_torch
from eureca.network.correction.folder import BUNDLED, Description
from eureca.progress import Progress
from eureca.reconstruction import reconstruct
from eureca.scan import Scan
from eureca.volume import Reconstruction, Volume

ERROR_LABEL = "Estimated error in HU: half the width of a 90% interval, calibrated on simulation"

SAMPLED_VIEWS = 8
"""Of the used views, and again of the others."""
_TOLERANCE = 2.0
"""A result disagrees if its residual is more than this many times the expected one."""
_POOR_PERCENT = 3.0


@dataclass(frozen=True)
class Trust:
    """What `assess` found.

    Attributes:
        used, unused: on the views that the result was made from, and on the others if the scan has any.
        unfamiliar: how the scan is unlike those that the result's model was trained on.
        prior_left_out: why `refined` ran without its model, if it did.
        median_error_hu: of the result's error map within the body, if it has one.
    """

    used: Residual | None
    unused: Residual | None
    unfamiliar: tuple[str, ...] = ()
    prior_left_out: str = ""
    median_error_hu: float | None = None

    @property
    def agrees(self) -> bool | None:
        """With the views used. None if that could not be checked."""
        return None if self.used is None else _explained(self.used)

    @property
    def warnings(self) -> tuple[str, ...]:
        found = []
        if self.used is None:
            found.append(
                "The result could not be checked against the measurements, as too few rays through the "
                "patient stay within its length. Use a longer grid about the isocentre."
            )
        elif not self.agrees:
            found.append(
                "The result disagrees with the measurements: its residual is "
                f"{self.used.rms_mm / self.used.expected_mm:.1f} times what noise and the voxel size "
                "explain. Either the method departs from them, or they conflict through motion, scatter or a "
                "wrong geometry."
            )
        if self.unused and not _explained(self.unused) and self.unused.percent > _POOR_PERCENT:
            found.append(
                f"The result misses the views that were not used by {self.unused.percent:.0f}%, so some of "
                "its anatomy is wrong. Use more views, or a wider arc."
            )
        if self.unfamiliar:
            found.append(" ".join(["The scan is unlike the model's training.", *self.unfamiliar]))
        return tuple(found)

    @property
    def verdict(self) -> str:
        """The warnings, after what can be said in the result's favour."""
        if not (self.used and self.agrees):
            return " ".join(self.warnings)
        sentences = ["The result agrees with the views used."]
        if self.unused is None:
            sentences.append("There are no other views to test it on.")
        elif _explained(self.unused):
            sentences.append("It agrees with the unused views too.")
        if self.used.outside_mm > _TOLERANCE * self.used.expected_mm:
            share = max(self.used.outside_share, 0.01)
            sentences.append(
                f"That check is weak, as {share:.0%} of the attenuation seems to lie "
                "beside the grid or the field of view."
            )
        return " ".join([*sentences, *self.warnings])

    def lines(self) -> list[tuple[str, str]]:
        """The figures, labelled for people."""
        lines = [
            (label, f"{of.rms_mm:.2f} mm of water ({of.percent:.1f}%); {of.expected_mm:.2f} mm expected")
            for label, of in (("Residual, used", self.used), ("Residual, unused", self.unused))
            if of
        ]
        if self.median_error_hu is not None:
            text = f"±{self.median_error_hu:.0f} HU, the body's median 90% interval, calibrated on simulation"
            lines.append(("Estimated error", text))
        return lines + [("Model", self.prior_left_out)] * bool(self.prior_left_out)

    def as_dict(self) -> dict[str, Any]:
        """One row of JSON values."""
        row: dict[str, Any] = {}
        for name, of in (("used", self.used), ("unused", self.unused)):
            row[f"residual_{name}_mm"] = of and of.rms_mm
            row[f"residual_{name}_percent"] = of and of.percent
            row[f"expected_{name}_mm"] = of and of.expected_mm
        return row | {"median_error_hu": self.median_error_hu, "agrees": self.agrees, "verdict": self.verdict}

    def __str__(self) -> str:
        return in_columns([*self.lines(), ("Verdict", self.verdict)])


def assess(result: Reconstruction, scan: Scan, *, device: str = "auto") -> Trust:
    """Project the result of any method, and compare it with a sample of the scan's views.

    Args:
        scan: the one that the result was made from. Give the whole scan to test on the unused views too.
    """
    used = _views_used(result, scan)
    lit = np.broadcast_to(scan.distinct_masks().any(axis=(1, 2)), len(scan))
    groups = [_spread(scan, np.flatnonzero(views & lit)) for views in (used, ~used)]
    on_used, on_unused = residuals(result, scan, groups, device)
    median, some = None, np.s_[::4]
    if result.error_hu is not None and (body := body_mask(result.hu[some]) & result.measured()[some]).any():
        median = float(np.median(result.error_hu[some][body]))
    prior = result.provenance.get("prior", {})
    if not prior.get("used", True):
        return Trust(on_used, on_unused, (), prior["note"], median)
    return Trust(on_used, on_unused, tuple(prior.get("unfamiliar", ())), "", median)


def scan_used(result: Reconstruction, scan: Scan) -> Scan:
    """The views that the result was made from, in its coordinates."""
    return replace(scan[_views_used(result, scan)], patient=result.patient)


def _views_used(result: Reconstruction, scan: Scan) -> np.ndarray:
    """For each view of the scan, whether the result was made from it."""
    if not isinstance(result, Reconstruction):
        raise Refusal("The volume does not record its views. Give one that EUReCA reconstructed.")
    ours, theirs = (
        np.round(angles, 3) for angles in (scan.geometry.angles % 360, result.provenance["angles"])
    )
    if not np.isin(theirs, ours).all() or result.patient.position != scan.patient.position:
        raise Refusal(
            "The result was made from other views, or with another patient position. "
            "Give the scan that it was made from."
        )
    return np.isin(ours, theirs)


def check_estimable(scan: Scan, grid: Grid) -> None:
    """Refuse views or voxels for which the bundled model has no error map."""
    if reason := out_of_scope(Description.read(BUNDLED), scan, grid):
        raise Refusal(f"There can be no error map. {reason} Change that, or do without the map.")
    require_torch()


def with_error_estimate(
    result: Reconstruction, scan: Scan, *, device: str = "auto", progress: Progress | None = None
) -> Reconstruction:
    """The same result with `error_hu`. If it has none, `refined` is run on its views and grid.

    The estimate is then the distance to that volume plus that volume's own. Its interval holds the other's,
    so it errs on the wide side.
    """
    if result.error_hu is not None:
        return result
    second = reconstruct(
        scan_used(result, scan), "refined", grid=result.grid, device=device, progress=progress
    )
    if second.error_hu is None:
        note = second.provenance["prior"]["note"]
        raise Refusal(f"There can be no error map. {note} Change that, or do without the map.")
    return replace(result, error_hu=np.abs(result.hu - second.hu) + second.error_hu)


def error_volume(result: Reconstruction) -> Volume:
    """The error map, to save or show."""
    if result.error_hu is None:
        raise Refusal("The result has no error map. Make one with `with_error_estimate`.")
    return Volume(result.error_hu, result.grid, sources=result.sources)


def _explained(residual: Residual) -> bool:
    return residual.rms_mm <= _TOLERANCE * residual.expected_mm


def _spread(scan: Scan, views: np.ndarray) -> np.ndarray:
    """A sample of the views, evenly through their order by angle."""
    if len(views) <= SAMPLED_VIEWS:
        return views
    angles = scan.geometry.angles[views]
    ordered = views[np.argsort(covered_arc(angles).along(angles), kind="stable")]
    return np.asarray(ordered[((np.arange(SAMPLED_VIEWS) + 0.5) * len(views) / SAMPLED_VIEWS).astype(int)])
