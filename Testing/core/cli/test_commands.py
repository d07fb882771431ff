import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

import eureca
from eureca.cli import COMMANDS, main
from support.analytic import BODY, ct_of, scan_of, small_beam


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scan_of(BODY, small_beam(np.linspace(-126, 85, 30))).save("scan")

    def run(line, *more, status=0):
        assert main([*line.split(), *map(str, more)]) == status
        return capsys.readouterr()

    return run


def test_a_real_ct_off_the_origin_comes_back_on_itself(run, shared):
    ct = sitk.ReadImage(shared / "ct/val/thorax_11.nii.gz")
    ct.SetOrigin(np.add(ct.GetOrigin(), (120, -340, 1015)).tolist())
    sitk.WriteImage(ct, "ct.nrrd")
    run("simulate ct.nrrd -o thorax --views 60 --isocentre 145 -360 1045")
    run("reconstruct thorax -o cbct.nrrd --views 20")
    scores = json.loads(run("compare cbct.nrrd ct.nrrd --json").out)
    assert scores["psnr_db"] > 28
    assert abs(scores["soft_tissue_bias_hu"]) < 15
    assert eureca.load_volume("cbct.nrrd").grid == eureca.Grid.centred((256, 256, 128), 2, (145, -360, 1045))


def test_the_demo_ends_with_a_volume_scores_and_a_picture(run):
    assert run("demo -o out/demo").out.count("PSNR") == 2
    assert eureca.compare("out/demo/reconstruction.nii.gz", "out/demo/phantom.nii.gz").psnr_db > 32
    assert np.array(Image.open("out/demo/comparison.png")).std() > 30
    assert "The result agrees" in Path("out/demo/report.html").read_text(encoding="utf-8")


def test_options_reach_the_result(run):
    run(
        "reconstruct scan -o a.mha --method fdk --trajectory arc90 --start -60 --views 4 --size 20 22 10 "
        "--voxel 5 --mu-water 0.021"
    )
    result = eureca.load_volume("a.mha")
    assert result.grid == eureca.Grid.centred((20, 22, 10), 5)
    assert (result.provenance["method"], result.provenance["mu_water"]) == ("fdk", 0.021)
    assert result.provenance["angles"] == pytest.approx([300, 330, 358, 30], abs=4)


def test_a_result_comes_with_its_verdict_and_on_request_a_report_and_an_error_map(run):
    printed = run(
        "reconstruct scan -o a.nii --method fdk --views 6 --voxel 2 --report a.html --error-map e.nii"
    )
    assert "Residual, unused" in printed.out
    assert "disagrees with the measurements" in printed.out
    assert "disagrees with the measurements" in Path("a.html").read_text(encoding="utf-8")
    result, estimate = eureca.load_volume("a.nii"), eureca.load_volume("e.nii")
    assert estimate.grid == result.grid
    error = np.abs(result.hu - ct_of(BODY, result.grid, 1).hu)
    assert np.corrcoef(error.ravel(), estimate.hu.ravel())[0, 1] > 0.7


def test_info_coverage_and_doctor_report(run):
    assert json.loads(run("info scan --json").out)["views"] == 30
    assert "30, over 211° from 234°" in run("info scan").out
    assert "10.0 of 10" in run("coverage scan --views 10 --voxel 4 --map views -o views.nrrd").out
    assert eureca.load_volume("views.nrrd").hu.max() == 10
    assert "because" in run("doctor").out


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("reconstruct nowhere -o a.nii", "does not exist"),
        ("reconstruct scan -o a.png", "ends in"),
        ("reconstruct scan -o missing/a.nii", "Cannot write"),
        ("reconstruct scan -o scan/projections.mha", "overwrite an input"),
        ("reconstruct scan -o a.nii --views 1", "from 2"),
        ("reconstruct scan -o a.nii --views many", "whole number"),
        ("reconstruct scan -o a.nii --angles 0 0.8 1.6", "radians"),
        ("reconstruct scan -o a.nii --axes varian", "records that its axes are iec"),
        ("reconstruct scan -o a.nii --report a.pdf", "ends in .html"),
        ("reconstruct scan -o a.nii --error-map a.nii", "over or into the result"),
        ("reconstruct scan -o a.nii --error-map scan/projections.mha", "overwrite an input"),
        ("reconstruct scan -o a.nii --error-map e.nii --voxel 8", "no error map"),
        ("reconstruct scan", "required"),
        ("simulate scan/projections.mha -o scan", "overwrite an input"),
        ("simulate scan/scan.json -o new", "not a NIfTI"),
        ("compare scan scan", "no DICOM CT series"),
    ],
)
def test_a_refusal_is_one_line_with_status_2_and_no_output(run, tmp_path, line, cause):
    before = {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*") if file.is_file()}
    printed = run(line, status=2)
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert cause in printed.err
    assert {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*") if file.is_file()} == before


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: eureca {command}" in capsys.readouterr().out


def test_a_reader_that_has_gone_causes_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as output:
        finished = subprocess.run(
            [sys.executable, "-m", "eureca", "doctor"],
            cwd=Path(eureca.__file__).parents[1],
            stdout=output,
            stderr=subprocess.PIPE,
            check=False,
        )
    assert (finished.returncode, finished.stderr) == (141, b"")


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "eureca", "--help"]
    finished = subprocess.run(
        command, cwd=Path(eureca.__file__).parents[1], capture_output=True, text=True, check=True
    )
    assert "reconstruct" in finished.stdout
    assert "numpy" not in finished.stderr
