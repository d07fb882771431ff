"""The worker as any application would see it. Its calls are tested through the Slicer logic."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import eureca
from eureca import ConeBeam, Grid, PatientFrame, Scan, Volume
from eureca.worker.recipes import GeometryChanges
from eureca.worker.records import record_of, volume_from
from eureca.worker.scans import changed
from eureca.worker.server import FOLDER_PREFIX


def start(folder):
    folder.mkdir()
    return subprocess.Popen(
        [sys.executable, "-m", "eureca.worker", folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "PYTHONPATH": str(Path(eureca.__file__).parents[1])},
    )


def ask(process, call, **arguments):
    process.stdin.write(json.dumps({"id": 1, "call": call, "arguments": arguments}).encode() + b"\n")
    process.stdin.flush()
    return next(message for message in map(json.loads, process.stdout) if message.keys() & {"value", "error"})


def test_it_outlives_failures_and_tidies_up_when_its_application_goes(tmp_path):
    folder = tmp_path / f"{FOLDER_PREFIX}test"
    with start(folder) as process:
        assert ask(process, "read_volume", path=str(tmp_path / "absent.nii"))["error"]["kind"] == "Refusal"
        fault = ask(process, "Jane Doe")["error"]
        assert fault["kind"] == "Fault" and "Jane" not in str(fault["trace"])

        with (folder / "huge.npy").open("wb") as file:  # only its header: more than any address space
            np.lib.format.write_array_header_1_0(
                file, {"descr": "<f4", "fortran_order": False, "shape": (2**58,)}
            )
        assert (
            ask(process, "miniature", volume={"file": "huge.npy"}, voxels=9)["error"]["kind"] == "OutOfMemory"
        )

        reply = ask(process, "phantom")
        assert np.load(folder / reply["value"]["file"]).max() > 500
        process.stdin.close()
        assert process.wait(30) == 0
    assert not folder.exists()


def test_it_refuses_a_folder_that_is_not_its_own(tmp_path):
    with start(tmp_path / "documents") as process:
        process.stdin.close()
        assert process.wait(30) != 0
    assert (tmp_path / "documents").exists()


def test_the_isocentre_goes_with_a_volume_that_is_moved_but_not_with_one_that_is_mirrored():
    volume = Volume(np.zeros((4, 5, 6)), Grid.centred((6, 5, 4), 2), "FFS", (1.0, 2.0, 3.0))
    quarter_turn = np.array([[0, -1, 0, 10], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]])

    def after(motion):
        return volume_from(volume.hu, {"affine": motion @ volume.grid.affine, "record": record_of(volume)})

    assert (after(quarter_turn).isocentre, after(quarter_turn).position) == (pytest.approx((8, 1, 3)), "FFS")
    assert after(np.diag([-1.0, 1, 1, 1])).isocentre is None


def test_a_corrected_shift_keeps_the_recorded_flex():
    geometry = ConeBeam([0, 90], sad=1000, sdd=1500, columns=4, rows=4, pixel=(1, 1), shift_u=[0.1, 0.5])
    scan = Scan(np.ones(geometry.shape), geometry, PatientFrame("HFS"))
    corrected = changed(scan, GeometryChanges(shift_u=1.0, angle_offset=90))
    assert corrected.geometry.shift_u == pytest.approx([0.8, 1.2])
    assert corrected.geometry.angles == pytest.approx([90, 180])
    assert corrected.history["geometry_changes"] == {"shift_u": 1.0, "angle_offset": 90}
