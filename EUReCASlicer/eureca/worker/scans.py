"""From recipes to scans."""

from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np

from eureca.errors import Refusal, require_range
from eureca.geometry import PatientFrame
from eureca.geometry.machines import check_units, machine_named
from eureca.geometry.trajectories import FIXED_VIEWS, trajectory_angles
from eureca.io.corrections.options import Corrections
from eureca.io.scans import load
from eureca.progress import Progress
from eureca.scan import Scan
from eureca.simulation.scanner import simulate
from eureca.units import MU_WATER
from eureca.volume import Volume
from eureca.worker.recipes import BY_HAND, GeometryChanges, Selection, Source

_SIMULATED_PIXEL = 1.1
"""By default a simulated panel is binned up to this many mm at the isocentre."""


def made(source: Source, ct: Volume | None, progress: Progress) -> Scan:
    if source.path is not None:
        progress(0, "Reading the projections")
        scan = load(source.path, **load_options(source))
        # The application chooses the reference, so the scan is not left tied to the export's own.
        return replace(scan, patient=PatientFrame(scan.patient.position)) if scan.reference else scan
    if ct is None:
        raise Refusal("A scan needs either files or a CT to simulate.")
    machine = machine_named(source.machine)
    geometry = machine.geometry(trajectory_angles("uniform", machine.arc, source.views or machine.views))
    require_range("The binning", source.binning or 1, 1, 16)
    across, along = (
        source.binning or max(int(_SIMULATED_PIXEL / pitch), 1) for pitch in geometry.pixel_at_isocentre
    )
    rows, columns = _whole_bins(geometry.rows, along), _whole_bins(geometry.columns, across)
    scan = simulate(
        ct,
        geometry.window(rows, columns),
        position=source.position,
        isocentre=source.isocentre,
        rotation=source.rotation,
        photons=source.photons,
        mu_water=source.mu_water or MU_WATER,
        progress=progress,
    )
    return replace(scan, history={**scan.history, "machine": source.machine})


def load_options(source: Source) -> dict[str, Any]:
    corrections = Corrections(**{each.name: getattr(source, each.name) for each in fields(Corrections)})
    names = ("axes", "position", "mu_water", "geometry")
    return {name: getattr(source, name) for name in names} | {"corrections": corrections}


def changed(scan: Scan, changes: GeometryChanges) -> Scan:
    given = {name: value for name, value in asdict(changes).items() if value is not None}
    if not given:
        return scan
    old = scan.geometry
    means = {
        name: getattr(old, name) - getattr(old, name).mean() + given[name]
        for name in ("sad", "sdd", "shift_u", "shift_v")
        if name in given
    }
    geometry = old.replace(
        angles=old.angles + given.get("angle_offset", 0),
        pixel=(given.get("pixel_u", old.pixel[0]), given.get("pixel_v", old.pixel[1])),
        **means,
    )
    check_units(geometry)
    return replace(scan, geometry=geometry, history={**scan.history, "geometry_changes": given})


def selected(scan: Scan, selection: Selection) -> tuple[Scan, np.ndarray]:
    """The chosen views, and their indices in the whole scan."""
    if selection.trajectory == BY_HAND:
        index = np.unique(np.array(selection.picked, dtype=int))
        if not len(index):
            raise Refusal("No view is picked. Pick at least two.")
        for view in (index[0], index[-1]):
            require_range("The index of a view", view, 0, len(scan) - 1)
        note = {"trajectory": BY_HAND, "views": len(index), "out_of": len(scan)}
        return replace(scan[index], history={**scan.history, "selection": note}), index
    views = None if selection.trajectory in FIXED_VIEWS else selection.views
    arguments = views, selection.trajectory, selection.seed
    return (
        scan.select(*arguments, start=selection.start, span=selection.span),
        scan.choose(*arguments, start=selection.start, span=selection.span),
    )


def _whole_bins(pixels: int, step: int) -> range:
    spare = pixels % step
    return range(spare // 2, pixels - spare + spare // 2, step)
