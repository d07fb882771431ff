import itertools
from collections import Counter

import numpy as np
import pytest
import SimpleITK as sitk

from eureca.geometry import Grid
from eureca.training.cohort import find_cts, load_ct, split_cases
from eureca.volume import Volume, to_image
from support.exports import ct_series

GRID = Grid.centred((12, 10, 8), (2, 3, 4), (5, -70, 300))
CT = Volume(np.random.default_rng(0).integers(-1000, 1000, GRID.shape), GRID)


def test_every_format_and_orientation_gives_the_same_ct(tmp_path):
    (tmp_path / "deep" / "er").mkdir(parents=True)
    for code, name in {"RAS": "a.nii.gz", "SLA": "deep/b.NRRD", "PIR": "deep/er/c.mha"}.items():
        sitk.WriteImage(sitk.DICOMOrient(to_image(CT.hu, GRID), code), tmp_path / name.lower())
        (tmp_path / name.lower()).rename(tmp_path / name)
    ct_series(tmp_path / "series", CT)
    (tmp_path / "notes.txt").write_text("no CT")
    (tmp_path / "._a.nii.gz").write_text("macOS")
    (tmp_path / "deep" / "loop").symlink_to(tmp_path)
    cts = find_cts(tmp_path)
    assert list(cts) == ["a.nii.gz", "deep/b.NRRD", "deep/er/c.mha", "series"]
    for path in cts.values():
        ct = load_ct(path)
        np.testing.assert_allclose(ct.hu, CT.hu, atol=0.1)
        np.testing.assert_allclose(ct.grid.affine, GRID.affine, atol=1e-4)


def test_coarsening_keeps_mass_and_place_and_padding_is_air(tmp_path):
    grid = Grid.centred((50, 41, 30), (1, 1, 2))
    x, y, z = grid.coordinates()
    ball = np.sqrt((x - 6) ** 2 + (y + 3) ** 2 + (z - 8) ** 2) < 10
    Volume(np.where(ball, 1000, -3024), grid).save(tmp_path / "ball.nii")
    ct = load_ct(tmp_path / "ball.nii", voxel=3.3)
    mass = (ct.hu + 1000) / 2000 * np.prod(ct.grid.spacing)
    assert ct.grid.size == (15, 12, 18)
    assert mass.sum() == pytest.approx(4 / 3 * np.pi * 1000, rel=0.02)
    np.testing.assert_allclose(
        [np.sum(mass * x) / mass.sum() for x in ct.grid.coordinates()], (6, -3, 8), atol=0.1
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_split_keeps_cases_whole_and_sources_in_proportion(seed):
    sources = {"lung": 120, "liver": 60, "pelvis": 20}
    names = [
        f"{source}/{n}/{scan}" for source, count in sources.items() for n in range(count) for scan in "ab"
    ]
    parts = split_cases(names, seed, depth=2)
    assert parts == split_cases(names[::-1], seed, depth=2) != split_cases(names, seed + 1, depth=2)
    assert sorted(itertools.chain(*parts.values())) == sorted(names)
    assert [len({name[:-2] for name in part}) for part in parts.values()] == [160, 20, 20]
    for chosen in (parts["test"], parts["validation"], parts["train"][:40]):
        assert Counter(name.split("/")[0] for name in chosen) == {"lung": 24, "liver": 12, "pelvis": 4}


def test_a_single_case_is_trained_on():
    assert split_cases(["a"], 0, 0.5, 0.45) == {"train": ["a"], "validation": [], "test": []}
