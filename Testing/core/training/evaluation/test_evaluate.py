import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import eureca
from eureca.cli import main
from support import exports
from support.analytic import BODY, WATER, Ellipsoid, ct_of, line_integrals, small_beam

CENTRE = np.array([30, -200, 900])
GRID = eureca.Grid.centred((44, 40, 32), 4)
COMMAND = "evaluate cts -o out --machine xvi-small --size 44 40 32 --voxel 4"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("cts").mkdir()
    for name, shapes in (("a", BODY), ("=b|[x]", [Ellipsoid((0, 0, 0), (75, 60, 55), WATER)])):
        eureca.Volume(ct_of(shapes, GRID, 1).hu, eureca.Grid.centred(GRID.size, 4, CENTRE)).save(
            f"cts/{name}.nii"
        )

    def run(line, status=0, command=COMMAND):
        assert main(f"{command} {line}".split()) == status
        return capsys.readouterr()

    return run


def table(name):
    with Path(f"out/{name}.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_a_row_is_what_the_single_commands_give_and_only_new_rows_are_made(run):
    run("--methods fdk --views 12 arc90:6 --shard 2/2")
    scan = eureca.simulate("cts/a.nii", "xvi-small", views=6, trajectory="arc90")
    scores = eureca.compare(eureca.reconstruct(scan, "fdk", size=GRID.size, voxel=4), "cts/a.nii", "grid")
    assert [row["protocol"] for row in table("results")] == ["uniform-12", "arc90-6"]
    assert float(table("results")[1]["psnr_db"]) == pytest.approx(scores.psnr_db, abs=1e-3)

    assert "6 newly done" in run("--methods fdk iterative --views 12 arc90:6").out
    gains = [row for row in table("paired") if row["measure"] == "psnr_db"]
    assert [(row["method"], row["n"], float(row["most"]) < -3) for row in gains] == [("fdk", "2", True)] * 2
    assert table("results")[0]["case"] == "'=b|[x]"
    assert r"| =b\|\[x\] | fdk |" in Path("out/tables.md").read_text(encoding="utf-8")
    assert Image.open("out/figures/a_uniform-12.png").width == 3 * 448
    assert np.array(Image.open("out/figures/quality.png")).std() > 10

    assert "other settings" in run("--methods fdk --views 12 --photons 1000", 2).err
    Path("cts/a.nii").write_bytes(b"damaged")
    assert "0 newly done, 1 failed" in run("--methods fdk --views 12").out
    assert "(1) |" in Path("out/tables.md").read_text(encoding="utf-8")


def test_a_dicom_ct_is_scored_again_when_a_slice_is_written_over(run):
    exports.ct_series(Path("series/ct"), ct_of(BODY, GRID, 1))
    command = COMMAND.replace("cts", "series")
    printed = [run("--methods fdk --views 4", command=command).out for _ in range(2)]
    one = next(Path("series/ct").iterdir())
    one.write_bytes(one.read_bytes())
    printed.append(run("--methods fdk --views 4", command=command).out)
    assert ["1 newly done" in text for text in printed] == [True, False, True]


def test_another_programs_volumes_are_scored_on_the_exported_scans(run):
    run("--methods --views 12 --export-scans")
    truth, scan = eureca.load_volume("out/scans/a/truth.nii.gz"), eureca.load("out/scans/a/uniform-12")
    assert (truth.grid, len(scan)) == (GRID, 12)
    for name, hu in (("off", truth.hu + 20), ("mirror", truth.hu[:, :, ::-1]), ("mu", truth.hu / 5e4 + 0.02)):
        Path(name, "a").mkdir(parents=True)
        eureca.Volume(hu, GRID).save(f"{name}/a/uniform-12.nrrd")
    Path("ours/a").mkdir(parents=True)
    eureca.reconstruct(scan, "fdk", size=GRID.size, voxel=4).save("ours/a/uniform-12.mha")
    run("--methods fdk --views 12 --volumes off=off mirror=mirror mu=mu ours=ours")
    rows = {row["method"]: row for row in table("results") if row["case"] == "a"}
    assert float(rows["off"]["psnr_db"]) == pytest.approx(40, abs=0.05)  # 20 HU of 2000
    assert float(rows["off"]["soft_tissue_bias_hu"]) == pytest.approx(20, abs=0.01)
    assert float(rows["ours"]["psnr_db"]) == pytest.approx(float(rows["fdk"]["psnr_db"]), abs=1e-3)
    assert "mirrored left to right" in rows["mirror"]["message"]
    assert "in HU" in rows["mu"]["message"]


def test_many_views_recover_lesions_and_a_program_that_ignores_the_scan_does_not(run):
    Path("cts/a.nii").unlink()
    Path("blind/=b|[x]").mkdir(parents=True)
    for name in ("uniform-40", "uniform-40-changed"):
        eureca.Volume(eureca.load_volume("cts/=b|[x].nii").hu, GRID).save(f"blind/=b|[x]/{name}.nii")
    run("--methods fdk --volumes blind=blind --views 40 --lesions 1 --markers 1 --remove 55 -200 900 30")
    means = {
        (row["method"], row["change"], row["measure"]): float(row["mean"]) for row in table("changes-means")
    }
    assert means["fdk", "20 mm, +200 HU", "recovered"] == pytest.approx(1, abs=0.15)
    assert means["fdk", "30 mm sphere", "came_back"] == pytest.approx(0, abs=0.15)
    assert means["blind", "all lesions", "recovered"] == 0
    assert means["blind", "30 mm sphere", "came_back"] == pytest.approx(1)


def test_measured_scans_are_scored_against_the_vendors_series(run):
    beam = small_beam(np.linspace(-126, 85, 40))
    for name in (f"patient_{exports.IDENTIFIER}", "without"):
        exports.itools(Path("scans", name), line_integrals(BODY, beam), beam, "HFS")
    exports.ct_series(Path(f"scans/patient_{exports.IDENTIFIER}/recon_vol"), ct_of(BODY, GRID, 2))
    printed = run(
        "--views 20 --methods fdk --voxel 4 --position HFS", command="evaluate scans --measured -o out"
    )
    scored, without = table("results")
    assert (scored["region"], float(scored["psnr_db"]) > 25) == ("valid", True)
    assert float(scored["residual_unused_percent"]) > 0
    assert "no reference" in without["message"]
    assert exports.IDENTIFIER not in str([printed, scored, *Path("out").rglob("*")])


def test_a_split_limits_the_cases_to_its_test_part(run):
    split = {"eureca_split": 1, "seed": 0, "train": ["=b|[x].nii"], "validation": [], "test": ["a.nii"]}
    Path("split.json").write_text(json.dumps(split))
    assert run("--split split.json --labels").out == "a\ta\n"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--methods sart", "not a method"),
        ("--methods fdk fdk", "Two methods"),
        ("--methods ../x=fdk", "cannot name"),
        ("--methods refined:nowhere", "not a model"),
        ("--methods fdk --views arc90", "not a set of views"),
        ("--methods fdk --views 1", "from 2"),
        ("--methods fdk --baseline iterative", "not compared"),
        ("--methods fdk --voxel 0", "voxel size"),
        ("--methods fdk --lesions -1", "from 0"),
        ("--methods fdk --remove 0 0 0 30", "one CT"),
        ("--methods fdk --position FFS", "--measured"),
        ("--methods fdk --measured", "for CTs"),
        ("--methods fdk -o cts", "overwrite an input"),
        ("--methods fdk -o cts/out", "among the"),
        ("--methods", "nothing to do"),
    ],
)
def test_bad_requests_are_refused_before_any_work(run, line, cause):
    assert cause in run(line, 2).err
    assert sorted(path.name for path in Path().rglob("*")) == ["=b|[x].nii", "a.nii", "cts"]


def test_it_imports_without_the_training_libraries():
    code = "import sys, eureca.training.evaluation.figures; "
    code += "print({'torch', 'accelerate', 'matplotlib'} & set(sys.modules))"
    folder = Path(eureca.__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True).strip() == "set()"
