"""A step of the config small at its full frame, on the built-in torso. It has no target."""

import shutil
import statistics
import time
from itertools import pairwise
from pathlib import Path

from harness import alone, cost_of, record, run_eureca, scratch
from inputs import PAPER

from eureca.network import require_torch

STEPS = 8


def train():
    with scratch() as folder:
        data = Path(folder, "cts")
        data.mkdir()
        shutil.copy(PAPER.ct, data)
        first, later, peak = alone(_steps, data, Path(folder, "model"))
        record("api, a training step", f"cold {first:.3g} CPU s; warm {later:.3g} CPU s, {peak:.2f} GB")
        cost = run_eureca("train", "small", "--data", data, "--steps", STEPS, "-o", "model")[0]
        record(f"command, {STEPS} training steps", f"warm {cost}")


def _steps(data, output):
    """The first step counts from the call, and so includes the imports and reading the CT."""
    marks = [time.process_time()]

    def mark(fraction, step):
        if step.startswith("Step"):
            marks.append(time.process_time())

    def work():
        require_torch()
        from eureca.training import paper
        from eureca.training.tables import read_config

        other_stages = ("kind", "first", "early")
        table = {key: value for key, value in read_config("small").items() if key not in other_stages}
        paper.train(table, data, output, STEPS, mark)

    peak = cost_of(work).peak_gb
    first, *later = (end - start for start, end in pairwise(marks))
    return first, statistics.median(later), peak
