"""Speed beside itk-rtk, warm, at the paper's sizes: python Testing/benchmarks/bench_speed.py [DEVICE]"""

import sys

from harness import report, timed

import eureca
from eureca.geometry.machines import PAPER_GRID
from eureca.units import to_attenuation
from support import rtk_peer


def main(device="cpu"):
    ct = eureca.Volume(eureca.torso_phantom().on(PAPER_GRID), PAPER_GRID)
    scan = eureca.simulate(ct, views=100, device=device)

    few = scan.select(20).geometry
    joseph = rtk_peer.projection_filter(to_attenuation(ct.hu, 0.02), PAPER_GRID, few)
    _, theirs, their_wall = timed(joseph.Update)
    for name, rotation in (("Forward projection", (0, 0, 0)), ("Forward projection, oblique CT", (3, -2, 4))):
        _, ours, wall = timed(lambda turn=rotation: eureca.simulate(ct, few, rotation=turn, device=device), 3)
        figures = f"{ours / 20:.3f} CPU s a view ({wall / 20:.3f} wall)"
        figures += f"; RTK {theirs / 20:.3f} ({their_wall / 20:.3f})"
        report(name, f"{figures}: {theirs / ours:.1f}x, target 5x", theirs > 5 * ours)

    stack, geometry = rtk_peer.stack_of(scan.projections, scan.geometry), rtk_peer.geometry_of(scan.geometry)
    rtk_peer.fdk(rtk_peer.stack_of(scan.projections[:2], few[:2]), rtk_peer.geometry_of(few[:2]), PAPER_GRID)
    _, theirs, their_wall = timed(lambda: rtk_peer.fdk(stack, geometry, PAPER_GRID))
    _, ours, wall = timed(lambda: eureca.reconstruct(scan, "fdk", device=device), 3)
    figures = f"{ours:.2f} CPU s ({wall:.2f} wall); RTK {theirs:.1f} ({their_wall:.1f})"
    report("FDK, 100 views", f"{figures}: {theirs / ours:.0f}x, target 20x", theirs > 20 * ours)

    eureca.reconstruct(scan.select(10), voxel=16, device=device)
    for views in (10, 20, 50, 100):
        _, ours, wall = timed(lambda views=views: eureca.reconstruct(scan.select(views), device=device))
        figures = f"{ours:.1f} CPU s ({wall:.1f} wall): {ours / theirs:.2f} of RTK's FDK, target 1"
        report(f"Iterative, {views} views", figures, ours < theirs)


if __name__ == "__main__":
    main(*sys.argv[1:])
