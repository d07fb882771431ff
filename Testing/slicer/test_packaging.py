import json
import re
import runpy
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from eureca import Refusal
from EUReCASlicerLib import packages

ROOT = Path(__file__).parents[2]
MODULE = ROOT / "EUReCASlicer"
BUILDER = runpy.run_path(str(ROOT / "Packaging" / "build_archive.py"))
CMAKE = (ROOT / "CMakeLists.txt").read_text()
DESCRIPTION = dict(line.split(" ", 1) for line in (ROOT / "EUReCA.s4ext").read_text().splitlines())


def listed(feature):
    lines = (packages.RESOURCES / packages.FEATURES[feature]).read_text().splitlines()
    return [Requirement(line) for line in lines if line and not line.startswith("#")]


def test_every_file_of_the_package_is_in_the_install_list():
    present = {
        file.relative_to(MODULE)
        for file in MODULE.rglob("*")
        if file.is_file() and not re.search(r"__pycache__|\.egg-info|/\.", file.relative_to(ROOT).as_posix())
    }
    assert set(BUILDER["install_list"]()) == present - {Path("CMakeLists.txt")}
    assert [file.name for file in MODULE.glob("*.py")] == ["EUReCASlicer.py"]  # Slicer runs every one


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
def test_cmake_reads_the_install_list_as_the_archive_builder_does(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(List NONE)\n"
        "function(slicerMacroBuildScriptedModule)\n"
        'file(WRITE "${CMAKE_BINARY_DIR}/list" "${ARGN}")\nendfunction()\n'
        f'add_subdirectory("{MODULE.as_posix()}" module)\n'
    )
    subprocess.run(["cmake", "-S", tmp_path, "-B", tmp_path / "out"], check=True, capture_output=True)
    given = {Path(word) for word in (tmp_path / "out" / "list").read_text().split(";") if "." in word}
    assert given == set(BUILDER["install_list"]())


def test_the_three_descriptions_agree():
    entry = json.loads((ROOT / "EUReCA.json").read_text())
    for name, value in re.findall(r'^set\(EXTENSION_([A-Z]+) "(.*)"\)$', CMAKE, re.MULTILINE):
        assert DESCRIPTION[name.lower()] == value
    keys = {"category": "category", "scm_url": "scmurl", "scm_revision": "scmrevision", "tier": "tier"}
    assert {key: str(entry[key]) for key in keys} == {key: DESCRIPTION[name] for key, name in keys.items()}
    assert entry["build_dependencies"] == [name for name in DESCRIPTION["depends"].split() if name != "NA"]


def test_the_catalogs_rules_are_met():
    text = (ROOT / "EUReCA.json").read_bytes()
    entry = json.loads(text)
    allowed = {"scm_revision", "scm_type", "build_dependencies", "build_subdirectory", "enabled", "tier"}
    assert entry.keys() - allowed == {"$schema", "category", "scm_url"} and b"\r" not in text
    assert "\nproject(EUReCA)\n" in CMAKE and (ROOT / "LICENSE").is_file()
    assert re.fullmatch(r"https://github\.com/[\w-]+/SlicerEUReCA\.git", entry["scm_url"])
    for address in (DESCRIPTION["iconurl"], *DESCRIPTION["screenshoturls"].split()):
        assert (ROOT / address.partition("/main/")[2]).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("revision", "prefix"), [(None, ""), ("34045", "Slicer.app/Contents/Extensions-34045/EUReCA/")]
)
def test_the_archive_has_the_shape_that_the_extension_manager_expects(tmp_path, revision, prefix):
    with zipfile.ZipFile(BUILDER["build"](tmp_path, ["5.12"], revision)) as archive:
        tops, names = zip(*(name.split("/", 1) for name in archive.namelist()), strict=True)
    assert len(set(tops)) == 1
    assert f"{prefix}share/Slicer-5.12/EUReCA.s4ext" in names
    assert f"{prefix}lib/Slicer-5.12/qt-scripted-modules/eureca/projector/kernels.cu" in names


def test_the_requirements_are_the_cores():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    here = {"sys_platform": "linux", "platform_machine": "x86_64"}
    ours = [
        each for each in listed("core") + listed("network") if not each.marker or each.marker.evaluate(here)
    ]
    assert {f"{each.name}{each.specifier}" for each in ours} == set(project["dependencies"])
    assert packages.TORCH in project["optional-dependencies"]["network"]


def test_intel_macs_get_the_last_wheels_and_keep_their_numpy(monkeypatch):
    mac = {"sys_platform": "darwin", "platform_machine": "x86_64"}
    capped = {
        each.name: each.specifier for each in listed("core") if each.marker and each.marker.evaluate(mac)
    }
    assert "0.62.1" in capped["numba"] and "0.63" not in capped["numba"]
    assert "0.45.1" in capped["llvmlite"] and "0.46" not in capped["llvmlite"]
    monkeypatch.setattr(packages.sys, "platform", "darwin")
    monkeypatch.setattr(packages.platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(packages.metadata, "version", lambda name: "2.4.6")
    with pytest.raises(Refusal, match="older NumPy"):
        packages.checkTorchFits()


def test_pip_may_change_only_what_is_ours():
    pinned = packages.constraints(["numba>=0.61", "numpy>=99"]).splitlines()
    assert {f"{name}==={metadata.version(name)}" for name in ("numpy", "pydicom", "simpleitk")} <= set(pinned)
    assert not any(line.startswith(("numba=", "llvmlite=")) for line in pinned)


def test_the_logic_imports_nothing_heavy():
    code = (
        "import slicer, sys; before = set(sys.modules);"
        "import EUReCASlicerLib.logic, EUReCASlicerLib.watching;"
        "print(*{name.partition('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    found = subprocess.run(
        [sys.executable, "-c", code], cwd=MODULE, check=True, capture_output=True, text=True
    )
    assert not set(found.stdout.split()) & {"scipy", "numba", "SimpleITK", "pydicom", "torch", "h5py", "qt"}
