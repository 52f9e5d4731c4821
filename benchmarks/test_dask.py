"""Worker processes on loopback: the gain from a second one, and the traffic of shards."""

import time
from contextlib import contextmanager
from itertools import pairwise

import dask.array as da
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from timing import RESULTS

from softmargin import LinearSVC
from softmargin import dask as cluster


@contextmanager
def workers(count):
    with (
        LocalCluster(
            n_workers=count,
            threads_per_worker=1,
            memory_limit=0,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        ) as local,
        Client(local) as client,
    ):
        client.run(lambda: cluster.__name__)  # Importing is no part of a fit.
        yield client


@pytest.mark.parametrize("name", ["reddit_titles_1000:1"])
def test_two_workers(race, load, name):
    X, y, _, _ = load(name)
    seconds, intercepts = {}, {}
    for count in (1, 2):
        with workers(count) as client, cluster.spread(client):
            started = time.perf_counter()
            intercepts[count] = LinearSVC().fit(X, y).intercept_
            seconds[count] = time.perf_counter() - started
    assert (intercepts[1] == intercepts[2]).all()
    race.report(seconds[2], {"one worker": seconds[1]})


@pytest.mark.parametrize(("shards", "count"), [(2, 2), (4, 4), (16, 16), (16, 2)])
def test_traffic(load, shards, count):
    """One machine, for half of the classes against the others. Nothing else may use loopback."""
    X, y, _, _ = load("reddit_titles_1000:1")
    edges = np.linspace(0, len(y), shards + 1).astype(int)
    with workers(count) as client:
        blocks = client.scatter([X[start:stop] for start, stop in pairwise(edges)])
        rows = da.concatenate(
            [
                da.from_delayed(block, (int(size), X.shape[1]), meta=X[:0])
                for block, size in zip(blocks, np.diff(edges), strict=True)
            ]
        )
        for loss in ("squared_hinge", "hinge"):
            before, started = _loopback_bytes(), time.perf_counter()
            model = cluster.fit(LinearSVC(loss=loss), rows, y < y.max() / 2)
            seconds, sent = time.perf_counter() - started, _loopback_bytes() - before
            assert model.converged_
            vectors = sent / model.n_iter_ / (8 * X.shape[1])
            note = f"{model.n_iter_} rounds, {sent / 1e6:.0f} MB, {vectors:.1f} vectors a round"
            case = f"{loss}, {shards} shards on {count} workers"
            RESULTS.append([case, f"{seconds:.3f}", "", "", note])


def _loopback_bytes():
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent
