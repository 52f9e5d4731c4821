"""Generated corpora on disk, with little memory and no page cache. These need Linux."""

import multiprocessing
import os
import re
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from zipf import zipf_batches

from softmargin import LinearSVC
from softmargin.io import DiskMatrix


class UncachedMatrix(DiskMatrix):
    def read(self, starts, stops):
        for file in self._files:
            os.fdatasync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return super().read(starts, stops)


def counter(file, name):
    return int(re.search(rf"^{name}:\s*(\d+)", Path("/proc/self", file).read_text(), re.M)[1])


def fit_from_disk(corpus, memory, settings):
    """In a process of its own, to which the system refuses more than `memory`."""
    resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    with UncachedMatrix(memory=memory) as matrix:
        labels = []
        for X, y in zipf_batches(**corpus):
            matrix.append(X)
            labels.append(y)
        _, last = matrix.read(*np.array([[matrix.shape[0] - len(y)], [matrix.shape[0]]]))
        assert (last.array() != X).nnz == 0
        y, matrix.bytes_read = np.concatenate(labels), 0
        del labels, X, last

        started, before = time.perf_counter(), counter("io", "read_bytes")
        model = LinearSVC(**settings).fit(matrix, y)
        seconds, from_device = time.perf_counter() - started, counter("io", "read_bytes") - before
    peak = 1024 * counter("status", "VmHWM")
    note = (
        f"{matrix.nnz:,} entries, {matrix.nbytes / 1e9:.1f} GB, peak {peak / 1e9:.2f} GB, "
        f"read {matrix.bytes_read / 1e9:.1f} GB, {from_device / 1e9:.1f} GB from the device"
    )
    assert peak <= memory
    return model, seconds, matrix.bytes_read / matrix.nbytes, note


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def objective(model, batches):
    w, b = model.coef_[0], model.intercept_[0]
    slacks = (np.maximum(0, 1 - (2 * y - 1) * (X @ w + b)) for X, y in batches)
    return w @ w / 2 + sum((slack ** (1 if model.loss == "hinge" else 2)).sum() for slack in slacks)


def in_memory(rows, length):
    """Filled in place, since stacking would hold the matrix twice."""
    values, indices = np.empty((rows, length), np.float32), np.empty((rows, length), np.int32)
    labels, batches, at = np.empty(rows, np.int32), [], 0
    for X, y in zipf_batches(rows, length=length):
        part = slice(at, at := at + len(y))
        values[part], indices[part] = X.data.reshape(-1, length), X.indices.reshape(-1, length)
        labels[part] = y
        X.data, X.indices = values[part].ravel(), indices[part].ravel()
        batches.append((X, y))
    offsets = np.arange(0, values.size + 1, length, dtype=np.int32)
    return (
        sparse.csr_array((values.ravel(), indices.ravel(), offsets), (rows, X.shape[1])),
        labels,
        batches,
    )


@pytest.mark.parametrize("loss", ["squared_hinge"])
def test_quarter_of_the_memory(race, loss):
    corpus = {"rows": 10_000_000, "length": 100}
    arguments = (fit_from_disk, corpus, 2 * 10**9, {"loss": loss})
    model, seconds, passes, note = race.benchmark.pedantic(apart, arguments)

    X, y, batches = in_memory(**corpus)
    resident_seconds, resident = race.time(lambda: LinearSVC(loss=loss).fit(X, y))
    ours, theirs = (objective(fitted, batches) for fitted in (model, resident))
    note += f", objective {ours:.1f} against {theirs:.1f}"
    race.report(seconds, {"in memory": resident_seconds}, note)
    assert model.converged_
    assert ours == pytest.approx(theirs, rel=model.tol)
    assert passes <= 10


def test_more_entries_than_32_bits_count(benchmark):
    corpus = {"rows": 2_200_000, "length": 1000, "batch": 5000}
    assert corpus["rows"] * corpus["length"] > 2**31
    arguments = (fit_from_disk, corpus, 2 * 10**9, {"tol": 0.05, "fit_intercept": False})
    model, seconds, _, note = benchmark.pedantic(apart, arguments)
    print(f"{seconds:.0f} s, {note}")

    # Any feasible duals bound the optimum from below. These are the model's own.
    duals = model._fit.duals.array().toarray()[0].astype(np.float64)
    batches, w, at = zipf_batches(**corpus), np.zeros(model.n_features_in_), 0

    def summing_weights():
        nonlocal w, at
        for X, y in batches:
            own = duals[at : (at := at + len(y))]
            assert (own * (2 * y - 1) >= 0).all()
            w += X.T @ own
            yield X, y

    primal = objective(model, summing_weights())
    gap = 1 - (np.abs(duals).sum() - duals @ duals / 4 - w @ w / 2) / primal
    print(f"gap {gap:.5f}, reported as {model.dual_gap_:.5f}")
    # The reported gap is a bound, which also allows for the rounding of float32 scores.
    assert gap <= model.dual_gap_ <= gap + 1e-3
    assert gap <= model.tol
