"""What the benchmarks run on. Each input is made on first use, and kept in the work folder."""

from typing import NamedTuple

from harness import DATA, WORK, Unavailable, alone

import eureca
from eureca.io.outputs import atomically


class Size(NamedTuple):
    """A scan of the built-in torso, and the grid that it is reconstructed on."""

    name: str
    machine: str
    views: int
    sparse: int  # the views that every method but FDK gets
    size: tuple[int, int, int]
    voxel: tuple[float, float, float]
    patient_scale: float = 1.0

    @property
    def half_fan(self):
        return "half-fan" in self.machine

    @property
    def grid(self):
        return eureca.Grid.centred(self.size, self.voxel)

    @property
    def ct(self):
        return _kept(f"torso_{self.patient_scale:g}.nii", _write_ct, self.patient_scale)

    @property
    def folder(self):
        """A TrueBeam's compressed frames of raw counts for the half fan, and otherwise an RTK set."""
        return _kept(self.name, _write_scan, self)

    @property
    def result(self):
        return _kept(f"{self.name}.nii", _write_result, self)

    def open(self):
        return eureca.load(self.folder, position="HFS")


SIZES = {
    size.name: size
    for size in (
        Size("small", "xvi-small", 40, 20, (128, 128, 64), (2, 2, 2), patient_scale=0.5),
        Size("paper", "halcyon", 100, 20, (256, 256, 128), (2, 2, 2)),
        Size("truebeam", "truebeam-half-fan", 900, 20, (512, 512, 200), (0.908, 0.908, 1)),
        Size("tenfold", "halcyon", 1000, 200, (256, 256, 128), (2, 2, 2)),
    )
}
PAPER = SIZES["paper"]


def random_model():
    """The published architecture with random weights, which cost as much as trained ones."""
    return _kept("random_model", _write_model)


def fine_ct(name):
    path = DATA / "ct" / "val" / f"{name}.nii.gz"
    if not path.exists():
        raise Unavailable("it needs the outside test data in EURECA_TEST_DATA")
    return path


def projected_by_rtk(name, views):
    """A scan of the accuracy protocol. `views` is a count over the half scan, or a trajectory's name."""
    return _kept(f"{name}_{views}", _write_rtk_scan, fine_ct(name), views)


def _kept(name, write, *arguments):
    path = WORK / name
    if not path.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        with atomically(path) as draft:
            alone(write, draft, *arguments)
    return path


def _write_ct(path, scale):
    torso = eureca.torso_phantom(2 / scale)
    eureca.Volume(torso.hu, eureca.Grid.centred(torso.grid.size, 2)).save(path)


def _write_scan(path, size):
    scan = eureca.simulate(size.ct, size.machine, views=size.views, photons=1e5 if size.half_fan else None)
    if size.half_fan:
        from support import exports

        exports.truebeam(path, scan.projections, scan.geometry)
    else:
        scan.save(path)


def _write_result(path, size):
    eureca.reconstruct(size.open().select(size.sparse), "fdk", grid=size.grid).save(path)


def _write_model(path):
    from eureca.network.config import Architecture, Frame
    from eureca.network.model import Network
    from eureca.network.weights import save_network

    save_network(Network(Architecture()), Frame(), path)


def _write_rtk_scan(path, ct_file, views):
    import numpy as np

    from eureca.geometry import MACHINES, Arc
    from eureca.geometry.trajectories import FIXED_VIEWS, trajectory_angles, trajectory_arc
    from eureca.units import MU_WATER, to_attenuation
    from support import rtk_peer

    if isinstance(views, int):
        angles = np.linspace(-126, 85, views)
    else:
        count = None if views in FIXED_VIEWS else 30
        angles = trajectory_angles(views, trajectory_arc(views, Arc(0, 360)), count)
    ct, beam = eureca.load_volume(ct_file), MACHINES["halcyon"].geometry(angles)
    projections = rtk_peer.project(to_attenuation(ct.hu, MU_WATER), ct.grid, beam)
    eureca.Scan(projections, beam, eureca.PatientFrame("HFS")).save(path)
