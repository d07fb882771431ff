"""PSNR on real CTs: python Testing/benchmarks/bench_accuracy.py [protocol|others]"""

import logging
import sys

import numpy as np
from harness import DATA, report, timed

import eureca
from eureca.geometry import MACHINES, Arc
from eureca.geometry.trajectories import trajectory_angles, trajectory_arc
from eureca.units import to_attenuation

TARGETS = {10: 27.5, 20: 32, 50: 37, 100: 39.5}
SPARSE = {"two": None, "four": None, "arc90": 30, "arc120": 30}


def protocol():
    """Projections by itk-rtk, so that the method is not scored on its own projector."""
    from support import rtk_peer

    cts = [eureca.load_volume(path) for path in sorted(DATA.glob("ct/val/*_fine.nii.gz"))]
    cases = {views: np.linspace(-126, 85, views) for views in TARGETS}
    cases |= {
        name: trajectory_angles(name, trajectory_arc(name, Arc(0, 360)), views)
        for name, views in SPARSE.items()
    }
    for name, angles in cases.items():
        beam, rows = MACHINES["halcyon"].geometry(angles), []
        for ct in cts:
            scan = eureca.Scan(
                rtk_peer.project(to_attenuation(ct.hu, 0.02), ct.grid, beam), beam, eureca.PatientFrame("HFS")
            )
            rows.append(measure(scan, ct))
        target = TARGETS.get(name)
        summarise(f"{name}", rows, target)


def others():
    """CTs that the method was not tuned on, with 20,000 photons per pixel, turned off the voxel lattice."""
    cts = [
        eureca.load_volume(DATA / f"ct/val/{name}.nii.gz")
        for name in ("thorax_11", "pelvis_05", "headneck_01")
    ]
    for views in (20, 100):
        summarise(
            f"{views}, noisy",
            [measure(eureca.simulate(ct, views=views, photons=2e4, rotation=(2, -3, 4)), ct) for ct in cts],
        )


def measure(scan, ct):
    result, seconds, _ = timed(lambda: eureca.reconstruct(scan))
    scores = eureca.compare(result, ct, "grid")
    fdk = eureca.compare(eureca.reconstruct(scan, "fdk"), ct, "grid")
    return scores.psnr_db, fdk.psnr_db, scores.ssim, scores.soft_tissue_bias_hu, seconds


def summarise(name, rows, target=None):
    psnr, fdk, ssim, bias, seconds = np.mean(rows, axis=0)
    each = ", ".join(f"{row[0]:.1f}" for row in rows)
    figures = f"FDK {fdk:.1f} dB; iterative {psnr:.2f} dB ({each})"
    figures += f", SSIM {ssim:.3f}, bias {bias:+.0f} HU, {seconds:.1f} CPU s"
    report(f"Views: {name}", figures + (f"; target {target}" if target else ""), target and psnr >= target)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for part in sys.argv[1:] or ["protocol", "others"]:
        {"protocol": protocol, "others": others}[part]()
