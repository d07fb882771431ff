import csv
import json
from dataclasses import replace

import numpy as np
import pytest

from eureca.errors import Refusal
from eureca.geometry import Grid
from eureca.training.cohort import find_cts
from eureca.training.preparation import prepare_cts
from eureca.training.selection import Selection, read_split
from eureca.volume import Volume


def write(path, size=(4, 4, 80), voxel=(2, 2, 4), air=-1000):
    hu = np.zeros(size[::-1])
    hu[:, 0] = air
    Volume(hu, Grid.centred(size, voxel)).save(path)


@pytest.fixture(scope="module")
def cts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cts")
    for number in range(19):
        write(folder / f"{number}.nii")
    write(folder / "Patient_Doe.nii")
    write(folder / "=short.nii", size=(4, 4, 75))
    write(folder / "coarse.nii", voxel=(2, 2, 5))
    write(folder / "mask.nii", air=1)
    (folder / "patient_Roe.nii").write_bytes((folder / "0.nii").read_bytes()[:-99])
    return find_cts(folder)


def test_the_papers_filter_reports_what_it_dropped_without_patients_names(cts, tmp_path):
    split = prepare_cts(cts, Selection(), 0, tmp_path)
    assert [len(part) for part in split.values()] == [16, 2, 2]
    assert read_split(tmp_path / "split.json", cts) == split
    report = (tmp_path / "cts.csv").read_text("utf-8-sig")
    dropped = {
        row["ct"][:5]: row["dropped"] for row in csv.DictReader(report.splitlines()) if not row["part"]
    }
    assert dropped == {"'=sho": "short", "coars": "coarse", "mask.": "not in HU", "scan-": "unreadable"}
    written = report + (tmp_path / "split.json").read_text()
    assert "Doe" not in written and "Roe" not in written


def test_the_filter_is_adjustable_and_says_when_nothing_is_left(cts, tmp_path):
    everything = Selection(max_spacing=6, min_length=0, validation=0, test=0)
    assert len(prepare_cts(cts, everything, 0, tmp_path)["train"]) == 22
    with pytest.raises(Refusal, match=r"None of the CTs can be used: 21 short, .* min_length"):
        prepare_cts(cts, Selection(min_length=900), 0, tmp_path / "none")
    assert not (tmp_path / "none").exists()


def test_subsets_are_nested_and_share_one_split(cts, tmp_path):
    whole = prepare_cts(cts, Selection(anonymous=True), 0, tmp_path / "whole")
    assert ".nii" not in (tmp_path / "whole" / "cts.csv").read_text()
    shared = Selection(split=str(tmp_path / "whole" / "split.json"))
    four, eight = (prepare_cts(cts, replace(shared, subset=n), n, tmp_path / str(n)) for n in (4, 8))
    assert set(four["train"]) < set(eight["train"]) < set(whole["train"])
    assert four["test"] == eight["test"] == whole["test"]
    with pytest.raises(Refusal, match="subset of 17 CTs, and there are 16"):
        prepare_cts(cts, replace(shared, subset=17), 0, tmp_path / "17")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"test": ["gone.nii"]}, "lack 1 of the CTs"),
        ({"test": ["0.nii"]}, "twice"),
        ({"test": 3}, "not a split"),
        ({"eureca_split": 2}, "newer"),
    ],
)
def test_a_split_that_does_not_fit_is_refused(cts, tmp_path, changes, message):
    record = {"eureca_split": 1, "train": ["0.nii"], "validation": [], "test": []} | changes
    (tmp_path / "split.json").write_text(json.dumps(record))
    with pytest.raises(Refusal, match=message):
        read_split(tmp_path / "split.json", cts)
