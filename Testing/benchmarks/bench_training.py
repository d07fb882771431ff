"""Whether a model has learnt: python Testing/benchmarks/bench_training.py MODEL

MODEL is what `eureca train small --data ct/train` wrote. Each patient of ct/val is projected for the paper's
scanner and scored on the whole default grid of 2 mm, whatever the model's own grid.
"""

import sys
from pathlib import Path

import numpy as np
from harness import DATA, record
from scipy import ndimage
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import eureca
from eureca.geometry.machines import PAPER_GRID

VIEWS = (10, 20)
BLURS_MM = (3, 5, 7, 9, 12, 16)
THRESHOLDS = 50  # 20 HU apart, from air up


def patients():
    """The 1.25 mm copy of a CT where there is one."""
    paths = {path.name.split(".")[0].removesuffix("_fine"): path for path in sorted(DATA.glob("ct/val/*"))}
    return [eureca.load_volume(path) for path in paths.values()]


def scan_of(ct, views):
    return eureca.simulate(ct, angles=np.linspace(-126, 85, views), isocentre=(0, 0, 0))


def unit(hu):
    return np.clip((hu + 1000) / 2000, 0, 1)


def psnr(values, truth):
    return -10 * np.log10(np.mean(np.square(values - truth), dtype=np.float64))


def tidied_fdk(scan, truth):
    """PSNR by blur and by the threshold below which a voxel becomes air."""
    hu, rows = eureca.reconstruct(scan, method="fdk").hu, []
    for blur in BLURS_MM:
        values = unit(ndimage.gaussian_filter(hu, blur / PAPER_GRID.spacing[0], truncate=3))
        kept = np.square(values - truth)
        change = np.bincount((values * 100).astype(int).ravel(), (truth**2 - kept).ravel(), 100)
        below = np.concatenate([[0], change.cumsum()])[:THRESHOLDS]
        rows.append(-10 * np.log10((kept.sum(dtype=np.float64) + below) / truth.size))
    return rows


def share_waiting(run):
    """Of the steps' time, over all parts of the run."""
    logs = [EventAccumulator(str(folder)).Reload() for folder in Path(run).rglob("tensorboard")]
    waiting, whole = (
        sum(point.value for log in logs for point in log.Scalars(f"train/{name}_seconds"))
        for name in ("data_wait", "step")
    )
    return waiting / whole


def main(model):
    waiting = share_waiting(model)
    record("small, waiting for data", f"{waiting:.1%} of the steps' time (10%)", waiting < 0.1)
    cts = patients()
    truths = [unit(ct.on(PAPER_GRID)) for ct in cts]
    previous = -np.inf
    for views in VIEWS:
        scans = [scan_of(ct, views) for ct in cts]
        volumes = [unit(eureca.reconstruct(scan, method="network", model=model).hu) for scan in scans]
        table = np.array([[psnr(volume, truth) for volume in volumes] for truth in truths])
        own, others = table.diagonal().mean(), table[~np.eye(len(cts), dtype=bool)].mean()
        record(
            f"small, {views} views", f"{own:.2f} dB, by patient {table.diagonal().round(1)}", own > previous
        )
        record(
            f"small, {views} views, another patient's views",
            f"{others:.2f} dB, {own - others:.2f} lost (3)",
            own - others >= 3,
        )
        previous = own
        # Each patient gets the blur and threshold that suit them best, which favours FDK.
        fdk = np.array([np.max(tidied_fdk(*pair)) for pair in zip(scans, truths, strict=True)])
        gain = own - fdk.mean()
        record(
            f"small, {views} views, best tidied FDK",
            f"{fdk.mean():.2f} dB, by patient {fdk.round(1)}, {gain:.2f} less (2)",
            gain >= 2,
        )


if __name__ == "__main__":
    main(sys.argv[1])
