"""The unpacked archive in the real application: whichever SLICER_EXECUTABLE or PATH gives."""

import csv
import json
import os
import re
import runpy
import shutil
import time
import zipfile
from pathlib import Path

import pytest

import eureca
from support import slicer_app

pytestmark = pytest.mark.skipif(not slicer_app.EXECUTABLE, reason="no Slicer: set SLICER_EXECUTABLE")

CASES = Path(__file__).parent / "app" / "panel_cases.py"


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    builder = runpy.run_path(str(slicer_app.ROOT / "Packaging" / "build_archive.py"))
    with zipfile.ZipFile(builder["build"](folder, ["5.12"])) as archive:
        archive.extractall(folder)
    return next(folder.glob("*/lib/Slicer-5.12/qt-scripted-modules"))


@pytest.fixture(scope="module")
def report(unpacked, files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("panel")
    noModels = {"EURECA_MODELS": str(folder / "models")}
    finished = slicer_app.run(CASES, files, folder, module=unpacked, options=["--testing"], env=noModels)
    assert finished.returncode == 0, finished.stdout[-4000:]
    return json.loads((folder / "report.json").read_text())


def awaitGone(pid, folder):
    def isRunning():
        status = Path(f"/proc/{pid}/stat")
        return status.exists() and ") Z " not in status.read_text()

    for _ in range(300):
        if not isRunning() and not Path(folder).exists():
            return True
        time.sleep(0.1)
    return False


@pytest.mark.parametrize("case", re.findall(r"^def (case_\w+)", CASES.read_text("utf-8"), re.MULTILINE))
def test_panel(report, case):
    assert not report[case], report[case]


def test_the_module_that_ran_is_not_the_checkout(report):
    assert not Path(report["module"]).is_relative_to(slicer_app.ROOT / "EUReCASlicer")


def test_nothing_outlives_slicer(report):
    assert awaitGone(**report["worker"])


@pytest.mark.skipif(os.name != "posix", reason="uses SIGKILL")
def test_nothing_outlives_a_slicer_that_is_killed(unpacked, tmp_path):
    (tmp_path / "die.py").write_text(
        "import json, os, pathlib, sys\n"
        "from EUReCASlicer import EUReCASlicerLogic\n"
        "logic = EUReCASlicerLogic()\n"
        "logic.diagnose().wait()\n"
        "worker = logic.workspace.worker\n"
        "pathlib.Path(sys.argv[1]).write_text(json.dumps([worker.pid, str(worker.folder)]))\n"
        "os.kill(os.getpid(), 9)\n"
    )
    slicer_app.run(
        tmp_path / "die.py", tmp_path / "worker", module=unpacked, options=["--no-main-window", "--testing"]
    )
    assert awaitGone(*json.loads((tmp_path / "worker").read_text()))


def test_the_batch_example_goes_on_past_a_bad_scan(unpacked, files, tmp_path):
    for name, source in (("patient_Zzyzx", "plain"), ("good", "scan")):
        shutil.copytree(files / source, tmp_path / "scans" / name)
    (tmp_path / "references").mkdir()
    shutil.copy(files / "vendor.nrrd", tmp_path / "references" / "good.nrrd")
    finished = slicer_app.run(
        slicer_app.ROOT / "Examples" / "batch.py",
        *(tmp_path / "scans", tmp_path / "out", "--references", tmp_path / "references"),
        *("--views", 30, "--methods", "fdk", "--voxel", 5),
        module=unpacked,
        options=["--no-main-window"],
    )
    assert finished.returncode == 1, finished.stdout[-4000:]
    good, bad = csv.DictReader((tmp_path / "out" / "scores.csv").read_text("utf-8-sig").splitlines())
    assert "how the patient lay" in bad["error"] and not good["error"]
    assert "Zzyzx" not in str(bad)
    expected = eureca.compare(tmp_path / "out" / good["volume"], files / "vendor.nrrd")
    assert float(good["psnr_db"]) == pytest.approx(expected.psnr_db, abs=0.01) and expected.psnr_db > 22
