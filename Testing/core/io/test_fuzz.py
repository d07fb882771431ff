"""Damaged files of our own making give a scan or a refusal, in bounded memory, and nothing else."""

import contextlib
import faulthandler
import tracemalloc

import numpy as np
import pytest

import eureca
from support import exports

MEMORY_CAP, HANG_SECONDS, ROUNDS = 200 * 2**20, 240, 80
EXTREMES = [
    b"\xff\xff\xff\x7f",
    b"\xff\xff\xff\xff",
    bytes(4),
    b"\0\x20\0\0",
    b"nan",
    b"-1e308",
    b"9999999999",
]


def damaged(content, random):
    """Most changes fall near the ends, where the headers and properties are."""
    content = bytearray(content)
    for _ in range(random.integers(1, 4)):
        near = random.integers(random.choice([40, 600, len(content) + 1]))
        at = min(near, len(content)) if random.random() < 0.6 else max(len(content) - near, 0)
        change = [EXTREMES[random.integers(len(EXTREMES))], random.bytes(1), b"", b"0"][random.integers(4)]
        content[at : at + (len(change) or random.choice([1, 9, len(content)]))] = change
    return bytes(content)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("kind", "pattern"),
    [
        ("xim", "Proj_00000.xim"),
        ("xim", "FilterBowtie.xim"),
        ("xim", "Scan.xml"),
        ("hnd", "Proj_00000.hnd"),
        ("hnd", "ProjectionInfo.xml"),
        ("his", "00001.*"),
        ("his", "_Frames.xml"),
        ("his", "*.XVI"),
        ("tiff", "geometry.toml"),
        ("tiff", "angles.csv"),
        ("native", "geometry.xml"),
        ("native", "scan.json"),
    ],
)
def test_damage_gives_only_clean_refusals(export, tmp_path, kind, pattern):
    folder, options, truth = export("hdf5" if kind == "native" else kind, 3)
    if kind == "native":
        truth.save(folder := tmp_path / "native")
    np.asarray(eureca.load(folder, **options).projections)
    file, random, refused = next(folder.rglob(pattern)), np.random.default_rng(0), []
    original = file.read_bytes()
    with contextlib.ExitStack() as cleanup:
        faulthandler.dump_traceback_later(
            HANG_SECONDS, exit=True, file=cleanup.enter_context((tmp_path / "hang").open("w"))
        )
        cleanup.callback(faulthandler.cancel_dump_traceback_later)
        tracemalloc.start()
        cleanup.callback(tracemalloc.stop)
        for _ in range(ROUNDS):
            file.write_bytes(damaged(original, random))
            try:
                scan = eureca.load(folder, **options)
                assert np.isfinite(scan.projections).all()
                refused += scan.history.get("warnings", [])
            except eureca.Refusal as refusal:
                refused.append(str(refusal))
        assert tracemalloc.get_traced_memory()[1] < MEMORY_CAP
    assert refused
    assert not any("\n" in text or exports.IDENTIFIER in text for text in refused)
