"""The methods' speed targets on a CPU, each beside its peer. Times are warm, in CPU seconds."""

from pathlib import Path

import peers
from harness import alone, cost_of, record, scratch
from inputs import PAPER, SIZES, fine_ct, projected_by_rtk

import eureca
from eureca.methods import DEFAULT_METHOD

THORAX = "thorax_10_fine"
SART_PSNR = 27.5
LINEAR_SLACK = 1.2
"""Time counts as linear, and memory as bounded, within this factor."""


def record_gain(name, ours, theirs, peer, target):
    gain = theirs / ours.cpu
    record(name, f"{ours}; {peer} {theirs:.3g} CPU s: {gain:.1f}x, target {target}x", gain >= target)


def reconstruction(folder, method, grid, in_memory=True, repeats=1):
    scan = eureca.load(folder, position="HFS")
    scan = scan.decoded() if in_memory else scan
    tiny = eureca.ConeBeam([0, 70, 140, 210], sad=1000, sdd=1500, columns=32, rows=32, pixel=(1, 1))
    eureca.reconstruct(eureca.simulate(eureca.torso_phantom(8), tiny), method, voxel=2)  # loads what it needs
    return cost_of(lambda: eureca.reconstruct(scan, method, grid=grid), repeats)


def fdk(size):
    """From an array to an array."""
    ours = alone(reconstruction, size.folder, "fdk", size.grid, True, 3 if size.views <= 100 else 1)
    record_gain(f"fdk, {size.name}", ours, peers.rtk_fdk(size), "RTK", 30 if size is PAPER else 20)


def files():
    theirs = peers.plastimatch_fdk().cpu
    record_gain("fdk, files to volume", alone(_files_to_volume), theirs, "plastimatch", 5)


def _files_to_volume():
    with scratch() as folder:
        return cost_of(lambda: eureca.reconstruct(PAPER.open(), "fdk").save(Path(folder, "volume.mha")), 3)


def forward():
    for name, *figures in alone(_forward):
        record_gain(f"forward, 20 views, {name}", *figures, "RTK", 8)


def _forward():
    ct = eureca.Volume(eureca.load_volume(PAPER.ct).on(PAPER.grid), PAPER.grid)
    geometry = PAPER.open().select(20).geometry
    theirs = peers.rtk_joseph(ct, geometry)
    turns = {"aligned": (0, 0, 0), "turned by 2-4°": (3, -2, 4), "turned by 10-20°": (15, -10, 20)}
    return [
        (name, cost_of(lambda turn=turn: eureca.simulate(ct, geometry, rotation=turn), 2), theirs)
        for name, turn in turns.items()
    ]


def sart():
    """The method has no time limit to set, so its quick result is that on voxels of 4 mm, interpolated."""
    theirs, their_psnr = alone(peers.rtk_sart, THORAX, 20, 10)
    ours, psnr = alone(_coarse_result)
    gain, needed = theirs / ours.cpu, max(SART_PSNR, their_psnr)
    record(
        "iterative, to SART's PSNR",
        f"{psnr:.1f} dB in {ours}; RTK {their_psnr:.1f} dB in {theirs:.3g} CPU s: {gain:.1f}x, "
        f"target {needed:.1f} dB and 25x",
        gain >= 25 and psnr >= needed,
    )


def _coarse_result():
    scan, results = eureca.load(projected_by_rtk(THORAX, 20)).decoded(), []
    cost = cost_of(lambda: results.append(eureca.reconstruct(scan, "iterative", voxel=4).on(PAPER.grid)), 2)
    return cost, eureca.compare(eureca.Volume(results[0], PAPER.grid), fine_ct(THORAX), "grid").psnr_db


def iterative():
    _within_rtk_fdk("iterative", 20, 2)


def default():
    for views in (20, 100):
        _within_rtk_fdk(DEFAULT_METHOD, views, 1)


def _within_rtk_fdk(method, views, target):
    """On a real thorax, which fills more of the field than the phantom."""
    ours = alone(reconstruction, projected_by_rtk(THORAX, views), method, PAPER.grid)
    record_gain(f"{method}, {views} views", ours, peers.rtk_fdk(PAPER), "RTK's FDK of 100 views", target)


def growth():
    """From files, as a long scan is given."""
    for method in ("fdk", "iterative"):
        usual, long = (
            alone(reconstruction, size.folder, method, PAPER.grid, False)
            for size in (PAPER, SIZES["tenfold"])
        )
        coarse = alone(reconstruction, PAPER.folder, method, eureca.Grid.centred((128, 128, 64), 4), False)
        for name, before, after, unit, limit in (
            ("time with 10x the views", usual.cpu, long.cpu, "CPU s", 10),
            ("time with 8x the voxels", coarse.cpu, usual.cpu, "CPU s", 8),
            ("memory with 10x the views", usual.peak_gb, long.peak_gb, "GB", 1),
        ):
            limit *= LINEAR_SLACK
            figures = f"{before:.3g} to {after:.3g} {unit}: {after / before:.2f}x, at most {limit:.3g}x"
            record(f"growth, {method}, {name}", figures, after <= limit * before)
