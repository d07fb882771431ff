"""A 900-frame TrueBeam export, from files to volume: python Testing/benchmarks/bench_export.py [FOLDER]

The export, about 1 GB, is written to FOLDER and kept, or to a temporary folder. Needs Linux or macOS.
"""

import multiprocessing
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from harness import report, timed

import eureca
from support import exports

FRAMES, PEER_FRAMES = 900, 20
GRID = eureca.Grid.centred((512, 512, 200), (0.908, 0.908, 1.0))


def write(folder):
    scan = eureca.simulate(eureca.torso_phantom(2), "truebeam-half-fan", views=FRAMES, photons=1e5)
    exports.truebeam(folder, scan.projections, scan.geometry)


def ours(folder, views, grid):
    def work(count):
        return eureca.reconstruct(eureca.load(folder, position="HFS").select(count), "fdk", grid=grid)

    work(8)
    _, cpu, wall = timed(lambda: work(views), 3 if views else 1)
    return (
        cpu,
        wall,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6),
    )


def theirs(folder):
    from support import rtk_peer

    def work(files, grid):
        reader = rtk_peer.RTK.VarianProBeamGeometryReader.New(
            XMLFileName=str(folder / "Scan.xml"), ProjectionsFileNames=files
        )
        reader.UpdateOutputData()
        stack = rtk_peer.RTK.ProjectionsReader[rtk_peer.IMAGE].New(FileNames=files)
        return rtk_peer.fdk(stack.GetOutput(), reader.GetGeometry(), grid, half_fan=True)

    files = sorted(map(str, folder.rglob("Proj_*.xim")))[:: FRAMES // PEER_FRAMES]
    work(files[::5], eureca.Grid.centred((8, 8, 8), 2))
    return timed(lambda: work(files, GRID))[1]


def alone(function, *arguments):
    """In a new process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main(folder):
    if not (folder / "Scan.xml").exists():
        alone(write, folder)
    cpu, wall, peak = alone(ours, folder, 20, None)
    report(
        "Open, and FDK of 20 views",
        f"{wall:.1f} s ({cpu:.1f} CPU), {peak:.2f} GB; target 3 s, 1 GB",
        wall < 3 and peak < 1,
    )
    cpu, wall, peak = alone(ours, folder, None, GRID)
    report(
        "All views onto 512x512x200", f"{wall:.0f} s ({cpu:.0f} CPU), {peak:.2f} GB; target 4 GB", peak < 4
    )
    per_view = np.array([cpu / FRAMES, alone(theirs, folder) / PEER_FRAMES])
    gain = per_view[1] / per_view[0]
    report("CPU s per view, and RTK's", f"{per_view.round(3)}: {gain:.0f}x, target 10x", gain > 10)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
