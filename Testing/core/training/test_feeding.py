import threading
from collections import Counter
from contextlib import closing

import numpy as np

from eureca.geometry import Grid
from eureca.training.feeding import Ahead, CtCache, ct_for
from eureca.volume import Volume


def test_an_epoch_draws_each_ct_five_times_in_a_row():
    order = np.array([ct_for(index, cts=8, draws=5, batch=2, seed=0) for index in range(80)])
    for epoch in order.reshape(2, 40):
        assert Counter(epoch.tolist()) == dict.fromkeys(range(8), 5)
    assert not np.ptp(order.reshape(-1, 5, 2), axis=1).any()
    assert (order[:40] != order[40:]).any()


def test_the_cache_forgets_the_ct_that_was_used_longest_ago():
    reads, grid = [], Grid.centred((5, 5, 10), 1)
    cache = CtCache(lambda path: reads.append(path) or Volume(np.zeros(grid.shape), grid), limit=2500)
    for path in "abacab":
        cache[path]
    assert "".join(reads) == "abcb"


def test_later_samples_are_made_before_they_are_asked_for():
    made, ready = [], threading.Event()

    def make(index):
        made.append(index)
        if index == 5:
            ready.set()
        return -index

    with closing(Ahead(make, workers=1, stride=2, stop=8)) as samples:
        assert samples[1] == -1
        assert ready.wait(60)
        assert [samples[index] for index in (3, 5, 7)] == [-3, -5, -7]
    assert made == [1, 3, 5, 7]
