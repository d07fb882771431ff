import numpy as np
import pytest

import eureca
from eureca import ConeBeam, Grid, Refusal
from eureca.analysis.sweep import sweep
from eureca.analysis.timing import Pace

GEOMETRY = ConeBeam(np.arange(0, 360, 6), sad=1000, sdd=1500, columns=96, rows=64, pixel=(6.5, 6.5))


def test_a_sweep_scores_each_case_and_goes_on_past_one_that_is_refused():
    torso, fractions = eureca.torso_phantom(6.0), []
    scan = eureca.simulate(torso, GEOMETRY)

    def run(part, method, progress):
        return eureca.reconstruct(part, method, voxel=6, progress=progress)

    rows = list(
        sweep(scan.select, run, torso, [60, 999, 10], ["fdk"], progress=lambda at, _: fractions.append(at))
    )
    assert [row["views"] for row in rows] == [10, 60, 999]
    assert rows[1]["psnr_db"] > rows[0]["psnr_db"] + 4
    assert rows[1]["shift_mm"] < 0.5
    assert "Ask for fewer" in rows[2]["note"] and "psnr_db" not in rows[2]
    assert (np.diff(fractions) > -1e-9).all()
    with pytest.raises(Refusal, match="at least one"):
        list(sweep(scan.select, run, torso, [10], []))


def test_an_estimate_learns_from_a_run_and_grows_with_the_work():
    pace, grid = Pace(), Grid.centred((200, 200, 100), 2)
    guess = pace.seconds(("fdk",), "cpu", GEOMETRY, grid)
    pace.record(("iterative",), "cpu", GEOMETRY, grid, 123)
    assert pace.seconds(("iterative",), "cpu", GEOMETRY, grid) == pytest.approx(123)
    assert pace.seconds(("iterative",), "cpu", GEOMETRY[::3], grid) < 120
    assert pace.seconds(("iterative",), "cpu", GEOMETRY, Grid.centred((400, 400, 200), 1)) > 600
    assert pace.seconds(("fdk",), "cpu", GEOMETRY, grid) == guess
    assert pace.is_measured(("iterative",), "cpu") and not pace.is_measured(("iterative",), "cuda")


def test_a_published_prior_costs_a_pass_of_the_network_more():
    network, iterative, both = (
        Pace().seconds(work, "cpu", GEOMETRY, Grid.centred((200, 200, 100), 2))
        for work in (("network",), ("iterative",), ("network", "iterative"))
    )
    assert both == pytest.approx(network + iterative)
