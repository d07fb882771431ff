"""How quickly the Slicer panel answers, on the built-in sample. Run it with Python; it starts Slicer.

SLICER_EXECUTABLE=/path/to/Slicer python Testing/benchmarks/bench_slicer.py
"""

import contextlib
import importlib
import itertools
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

TESTING = Path(__file__).resolve().parents[1]
REPEATS = 5


def report(name, seconds, limit):
    verdict = "met" if max(seconds) <= limit else "MISSED"
    print(
        f"| {name} | {statistics.median(seconds):.2f} | {max(seconds):.2f} | {limit} | {verdict} |",
        flush=True,
    )


def own_time():
    """The clock, less the time for which Linux kept this thread waiting for a core."""
    waits = Path("/proc/thread-self/schedstat")
    return time.perf_counter() - (int(waits.read_text().split()[1]) / 1e9 if waits.exists() else 0)


def start_up(_):
    """In a Slicer that has not loaded the module: all that it would run of ours."""
    sys.path.append(str(TESTING.parent / "EUReCASlicer"))
    import slicer

    began = own_time()
    importlib.import_module("EUReCASlicer")
    importlib.import_module("EUReCASlicerLib.scene.layouts").register(slicer.mrmlScene)
    report("Added to start-up", [own_time() - began], 0.1)


def panel(series):
    sys.path.append(str(TESTING / "slicer" / "app"))
    import qt
    from driving import Driver

    import slicer

    user, beats = Driver(), []
    logic, space, start = user.logic, user.space, user.panel.reconstruction.start
    timer = qt.QTimer()
    timer.connect("timeout()", lambda: beats.append(own_time()))
    timer.start(5)

    @contextlib.contextmanager
    def watched(name):
        """The longest time for which the event loop stood still."""
        beats[:] = [own_time()]
        yield
        user.settle()
        beats.append(own_time())
        report(f"Longest pause: {name}", [max(b - a for a, b in itertools.pairwise(beats))], 0.2)

    def on_screen(act, done, view):
        user.settle()
        began = time.perf_counter()
        act()
        user.until(done)
        slicer.app.layoutManager().sliceWidget(view).sliceView().forceRender()
        return time.perf_counter() - began

    def coverage(count):
        def done():
            return len(user.state.plan["indices"]) == count

        return on_screen(lambda: logic.selectViews(count), done, "EUReCAAxial")

    def fdk():
        return on_screen(lambda: user.press(start), lambda: not space.isBusy, "EUReCAResult")

    def cancel(fraction):
        user.press(start)
        user.until(lambda: space.job.fraction > fraction)
        began = time.perf_counter()
        user.press(user.panel.status.cancel)
        user.until(lambda: not space.isBusy and not space.worker.isStopping)
        seconds = time.perf_counter() - began
        user.settle()
        return seconds

    user.settle()
    with watched("the sample, which makes the first layout"):
        logic.loadSample()
    with watched("showing the coverage, and changing the views"):
        user.tab(2)
        coverage(19)
        seconds = [coverage(count) for count in (10, 40, 100, 212, 20)]
    report("Coverage on screen", seconds, 0.3)
    with watched("making the comparison's layout"):
        user.tab(3)
    logic.setMethod("fdk")
    with watched("the first result"):
        fdk()
    with watched("going back and forth between the layouts"):
        for step in (1, 3, 1, 3):
            user.tab(step)
    for rendering in (True, False):
        logic.setDisplay(rendering=rendering)
        user.settle()
        with watched(f"FDK and its scores, 3D {'on' if rendering else 'off'}"):
            seconds = [fdk() for _ in range(REPEATS)]
        report(f"Second FDK of 20 views on screen, 3D {'on' if rendering else 'off'}", seconds, 1)
    logic.setDisplay(rendering=True)
    for result in logic.results()[:-1]:
        logic.removeResult(result)
    user.settle()
    with watched("opening a vendor's series as the reference"):
        logic.setReference(series)
    logic.setMethod("refined")
    user.settle()
    with watched("while the refined method runs"):
        seconds = [cancel(fraction) for fraction in (0.1, 0.2, 0.5, 0.8)]
    report("Cancel of refined, until the worker has stopped", seconds, 1)


def main():
    sys.path += [str(TESTING), str(TESTING.parent / "EUReCASlicer")]
    import eureca
    from support import exports, slicer_app

    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}" if hasattr(os, "getloadavg") else "")
    print("| Seconds | Median | Worst | Limit | |\n|---|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as folder:
        series, grid = Path(folder, "CT"), eureca.Grid.centred((512, 512, 90), (0.9, 0.9, 2))
        exports.ct_series(series, eureca.Volume(eureca.torso_phantom().on(grid), grid))
        for part, keywords in (("start_up", {"module": None}), ("panel", {})):
            finished = slicer_app.run(__file__, part, series, options=["--testing"], **keywords)
            rows = [line for line in finished.stdout.splitlines() if line.startswith("|")]
            print(finished.stdout if finished.returncode else "\n".join(rows))


if __name__ == "__main__":
    {"start_up": start_up, "panel": panel}[sys.argv[1]](sys.argv[2]) if sys.argv[1:] else main()
