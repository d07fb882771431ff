"""The time of other programs on the same inputs. Each is measured once in a run, and never kept."""

import functools
import os
import shutil
from pathlib import Path

from harness import Unavailable, alone, cost_of, run_program, scratch
from inputs import PAPER, fine_ct, projected_by_rtk

import eureca

MOST_VIEWS, SCALED_VIEWS = 100, 50
"""RTK gets a scan of up to the first number of views whole. Of a longer one it gets the second."""


@functools.cache
def rtk_fdk(size):
    """CPU seconds for all views, from an array to an array."""
    return alone(_rtk_fdk, size)


def _rtk_fdk(size):
    import numpy as np

    from support import rtk_peer

    def reconstruction(scan, grid):
        stack = rtk_peer.stack_of(np.asarray(scan.projections), scan.geometry)
        return functools.partial(
            rtk_peer.fdk, stack, rtk_peer.geometry_of(scan.geometry), grid, size.half_fan
        )

    scan = size.open()
    part = scan if len(scan) <= MOST_VIEWS else scan.select(SCALED_VIEWS)
    reconstruction(
        scan.select(4), eureca.Grid.centred((8, 8, 8), 2)
    )()  # ITK loads its libraries on first use
    return cost_of(reconstruction(part, size.grid)).cpu * len(scan) / len(part)


def rtk_joseph(ct, geometry):
    """CPU seconds in this process."""
    from eureca.units import MU_WATER, to_attenuation
    from support import rtk_peer

    return cost_of(rtk_peer.projection_filter(to_attenuation(ct.hu, MU_WATER), ct.grid, geometry).Update).cpu


def rtk_sart(name, views, iterations):
    """CPU seconds in this process, and the PSNR, from pixels binned by two."""
    from eureca.projector.panel import binned
    from eureca.units import MU_WATER, to_hu
    from support import rtk_peer

    scan = eureca.load(projected_by_rtk(name, views))
    scan = binned(scan, tuple(2 * pitch for pitch in scan.geometry.pixel_at_isocentre))
    sart = rtk_peer.sart_filter(scan.projections, scan.geometry, PAPER.grid, iterations)
    seconds = cost_of(sart.Update).cpu
    volume = eureca.Volume(to_hu(rtk_peer.values_of(sart.GetOutput()), MU_WATER), PAPER.grid)
    return seconds, eureca.compare(volume, fine_ct(name), "grid").psnr_db


def plastimatch_fdk():
    """The cost at the paper's size, from files of its own format to an uncompressed volume."""
    if not shutil.which("plastimatch"):
        raise Unavailable("plastimatch is not installed")
    with scratch() as folder:
        alone(_write_for_plastimatch, Path(folder))
        extent = [count * voxel for count, voxel in zip(PAPER.size, PAPER.voxel, strict=True)]
        words = ["-I", "views", "-O", "volume.mha", "-r", _spaced(PAPER.size), "-z", _spaced(extent)]
        environment = os.environ | {"OMP_WAIT_POLICY": "passive"}  # or its idle threads would count
        return run_program(["plastimatch", "fdk", *words], environment, folder)[0]


def _write_for_plastimatch(folder):
    """Plastimatch writes its geometry files itself."""
    scan = PAPER.open()
    beam, prefix = scan.geometry, folder / "views" / "view"
    prefix.parent.mkdir()
    run_program(
        [
            *("plastimatch", "drr", "-G", "-t", "pfm", "-I", PAPER.ct, "-O", prefix, "-a", len(beam)),
            *("-N", beam.angles[1] - beam.angles[0], "--sad", beam.sad[0], "--sid", beam.sdd[0]),
            *("-r", _spaced((beam.columns, beam.rows))),
            *("-z", _spaced((beam.columns * beam.pixel[0], beam.rows * beam.pixel[1]))),
        ]
    )
    header = f"Pf\n{beam.columns} {beam.rows}\n-1\n".encode()
    for view in range(len(scan)):
        Path(f"{prefix}{view:04}.pfm").write_bytes(header + scan.projections[view].astype("<f4").tobytes())


def _spaced(numbers):
    return " ".join(map(str, numbers))
