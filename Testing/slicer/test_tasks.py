"""Callbacks, cancelling, and a worker that dies."""

import os
import signal
import time

import pytest

import slicer
from eureca import Refusal
from eureca.diagnostics import diagnose
from EUReCASlicerLib.tasks import Cancelled, Scheduler, pause, secondsLeft
from EUReCASlicerLib.workspace import Workspace


def hasEnded(pid):
    """Waits a while for a child process that is on its way out."""
    for _ in range(1000):
        try:
            os.waitpid(pid, os.WNOHANG)
        except ChildProcessError:
            return True
        time.sleep(0.01)
    return False


def underWay(logic):
    """A reconstruction that would take long, once it has reported progress."""
    task = logic.reconstruct("iterative", voxel=1.5)
    while task.step == task.title and not task.finished:
        logic.workspace.scheduler.tick()
    return task


def test_callbacks_get_progress_and_then_the_result(opened):
    events = []
    task = opened.reconstruct().then(events.append, events.append, lambda fraction, step: events.append(step))
    assert not task.finished
    with pytest.raises(Refusal, match="still working"):
        opened.reconstruct()
    opened.waitUntilIdle()
    assert isinstance(events[0], str) and events[-1:] == opened.results()


@pytest.mark.parametrize("expected", [None, 10, 100, 1000])
def test_the_time_left_follows_the_pace_whatever_was_expected(expected):
    assert secondsLeft(40, 0.4, expected) == pytest.approx(60)
    assert secondsLeft(0, 0, expected) == (expected or 0)
    assert secondsLeft(10, 0.1, 100) == pytest.approx(90)


def test_tasks_that_a_round_has_no_time_for_get_a_later_one():
    async def work():
        await pause()

    scheduler = Scheduler(lambda: None)
    tasks, finished = [scheduler.start("Test", work()) for _ in range(2)], []
    for _ in range(4):
        scheduler.tick(-1)
        finished.append(sum(task.finished for task in tasks))
    assert finished == [0, 1, 1, 2]


def test_cancel_adds_nothing_to_the_scene_or_the_disk(opened):
    opened.waitUntilIdle()
    errors, folder = [], opened.workspace.worker.folder
    before = slicer.mrmlScene.GetNumberOfNodes(), set(folder.iterdir())
    underWay(opened).then(onError=errors.append)
    opened.cancel()
    assert isinstance(errors[0], Cancelled)
    opened.diagnose().wait()
    opened.waitUntilIdle()
    assert (slicer.mrmlScene.GetNumberOfNodes(), set(folder.iterdir())) == before


@pytest.mark.skipif(not hasattr(signal, "SIGSTOP"), reason="needs a way to freeze a process")
def test_a_worker_that_ignores_cancel_is_replaced(opened):
    underWay(opened)
    frozen = opened.workspace.worker.pid
    os.kill(frozen, signal.SIGSTOP)
    opened.cancel()
    assert opened.reconstruct("fdk", voxel=5).wait() in opened.results()
    assert opened.workspace.worker.pid != frozen
    assert hasEnded(frozen)


def test_a_killed_worker_costs_a_message_and_not_even_a_simulated_scan(logic, files):
    ct = logic.loadVolume(files / "torso.nrrd").wait()
    logic.simulate(ct, views=20, binning=8, photons=1e4).wait()
    first = logic.reconstruct().wait()
    slicer.mrmlScene.RemoveNode(ct)
    logic.waitUntilIdle()
    task = underWay(logic)
    os.kill(logic.workspace.worker.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
    with pytest.raises(Refusal, match=r"memory.*restarted"):
        task.wait()
    assert logic.results() == [first] and logic.workspace.notice.level == "error"
    second = logic.reconstruct("fdk", voxel=5).wait()
    assert (slicer.util.arrayFromVolume(first) == slicer.util.arrayFromVolume(second)).all()


def test_closing_the_scene_stops_the_work_and_deletes_the_copies(opened):
    task = underWay(opened)
    slicer.mrmlScene.Clear(False)
    opened.waitUntilIdle()
    assert isinstance(task.error, Cancelled) and not opened.state.scan.key
    assert not list(opened.workspace.worker.folder.glob("*.npy"))


def test_nothing_outlives_a_workspace(logic):
    workspace = Workspace(slicer.mrmlScene)
    workspace.run("Test", workspace.call("phantom")).wait()
    pid, folder = workspace.worker.pid, workspace.worker.folder
    workspace.close()
    assert not folder.exists()
    assert hasEnded(pid)


def test_the_diagnosis_is_the_command_lines(logic):
    assert logic.diagnose().wait() == [list(line) for line in diagnose()]
