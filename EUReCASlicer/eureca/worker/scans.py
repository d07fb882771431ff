"""From recipes to scans."""

from dataclasses import asdict, replace

import numpy as np

from eureca.errors import Refusal, require_range
from eureca.geometry.machines import check_units, machine_named
from eureca.geometry.trajectories import FIXED_VIEWS, choose_views, trajectory_angles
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
        return load(source.path, axes=source.axes, position=source.position, mu_water=source.mu_water)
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
        choose_views(scan.geometry.angles, *arguments, selection.start, selection.span),
    )


def _whole_bins(pixels: int, step: int) -> range:
    spare = pixels % step
    return range(spare // 2, pixels - spare + spare // 2, step)
