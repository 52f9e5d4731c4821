"""Matrices on disk, against the same rows in memory and objectives recomputed in NumPy."""

import errno
import os
import pickle
import tempfile
import tracemalloc
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import softmargin
from softmargin import SVC, LinearSVC
from softmargin.data import disk_matrix
from softmargin.io import DiskMatrix, read_svmlight_batches, streams, write_svmlight
from softmargin.system import resources
from softmargin.training.blockwise import disk_descent
from softmargin.training.blockwise.blocks import GapSums
from softmargin.training.linear_fit import LinearSettings


def documents(rows=4000, classes=2, terms=500, length=40):
    """Sorted by class, which is the worst order for blocks."""
    random = np.random.default_rng(0)
    places = np.repeat(np.arange(rows), length), random.integers(terms, size=rows * length)
    X = sparse.csr_array((random.random(rows * length, np.float32) / 4, places), (rows, terms))
    y = (X @ random.normal(size=(terms, classes)) + random.normal(0, 0.2, (rows, classes))).argmax(
        1
    )
    return X[np.argsort(y)], np.sort(y)


def on_disk(X, **options):
    matrix = DiskMatrix(**options)
    for start in range(0, X.shape[0], 1500):
        matrix.append(X[start : start + 1500])
    return matrix


def objectives(model, X, y, weights=1):
    signs = 2 * np.eye(len(model.classes_))[y][:, -len(model.coef_) :] - 1
    slacks = np.maximum(0, 1 - signs * (X @ model.coef_.T + model.intercept_))
    costs = model.C * weights * model.class_weight_[y]
    penalties = (model.coef_**2).sum(1) + (
        model.intercept_ / (model.intercept_scaling or np.inf)
    ) ** 2
    return penalties / 2 + costs @ slacks ** (1 if model.loss == "hinge" else 2)


def open_files(folder):
    links = []
    for descriptor in Path("/proc/self/fd").glob("*"):
        with suppress(OSError):
            links.append(os.readlink(descriptor))
    return [link for link in links if link.startswith(str(folder))]


@pytest.fixture(autouse=True)
def few_pieces(monkeypatch):
    monkeypatch.setattr(disk_descent, "PIECES", 32)


@pytest.mark.parametrize("seed", range(5))
def test_rows_come_back_as_they_were_appended(seed):
    random = np.random.default_rng(seed)
    batches = [
        random.normal(size=shape) * (random.random(shape) < random.random() ** 2)
        for shape in random.integers([0, 1], 30, (8, 2))
    ]
    matrix = DiskMatrix(dtype=np.float64, memory=4000)
    for at, batch in enumerate(batches):
        matrix.append([np.asarray, sparse.coo_array, sparse.csr_matrix][at % 3](batch))
    width = max(batch.shape[1] for batch in batches if len(batch))
    expected = np.vstack([np.pad(b, [(0, 0), (0, width - b.shape[1])]) for b in batches if len(b)])
    np.testing.assert_array_equal(sparse.vstack(list(matrix.batches())).toarray(), expected)
    assert matrix.bytes_read == matrix.nbytes == 12 * np.count_nonzero(expected)


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ([[1, np.nan]], "NaN"),
        ([[1, 2, 3]], "3 features"),
        ([1, 2], "2D"),
        ([["late", "parcel"]], "must hold numbers"),
        ([[1e100, 0]], "too large for float32"),
        (sparse.csr_array(([1.0], [7], [0, 1]), (1, 2)), "malformed"),
    ],
)
def test_a_bad_batch_adds_nothing(batch, message):
    matrix = DiskMatrix(2)
    matrix.append([[1, 0]])
    with pytest.raises(ValueError, match=message):
        matrix.append(batch)
    assert next(matrix.batches()).toarray().tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("classes", "settings"),
    [
        (2, {}),
        (2, {"loss": "hinge", "C": 0.3, "fit_intercept": False}),
        (2, {"multi_class": "crammer_singer", "C": 0.1}),
        (3, {"intercept_scaling": 0.5, "class_weight": "balanced"}),
        (5, {"loss": "hinge", "tol": 1e-2}),
        (3, {"tol": 1e-7, "C": 0.1}),
    ],
)
def test_a_fit_from_disk_is_within_its_certified_gap(classes, settings):
    X, y = documents(classes=classes)
    weights = np.random.default_rng(0).choice([0, 1, 1.5], len(y))
    model = LinearSVC(**settings).fit(on_disk(X, memory=1e6), y, weights)
    exact = LinearSVC(**settings | {"tol": 1e-9}).fit(X, y, weights)
    if "multi_class" in settings:
        for ranking in (model, exact):
            ranking.set_params(loss="hinge", C=2 * ranking.C)
    excess = 1 - objectives(exact, X, y, weights) / objectives(model, X, y, weights)
    assert excess.max() <= model.dual_gap_ <= model.tol
    assert weights[model.support_].all()


@pytest.mark.parametrize("loss", ["squared_hinge", "hinge"])
def test_a_quarter_of_the_memory_and_ten_passes_suffice(loss):
    X, y = documents(12_000, length=150, terms=4000)
    X /= 2
    matrix = on_disk(X, memory=2 * X.nnz)
    tracemalloc.start()
    model = LinearSVC(loss=loss).fit(matrix, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < matrix.nbytes / 4
    assert model.converged_
    assert matrix.bytes_read == model.n_iter_ * matrix.nbytes
    assert model.n_iter_ <= 10
    np.testing.assert_array_equal(model.predict(matrix), model.predict(X))


def test_classes_that_do_not_fit_together_take_turns():
    X, y = documents(1000, classes=8, length=10)
    weights = 1.0 * (y != 3)
    matrix = on_disk(X, memory=2e5)
    model = LinearSVC().fit(matrix, y, weights)
    assert matrix.bytes_read > model.n_iter_ * matrix.nbytes
    assert np.mean(model.predict(X) == LinearSVC().fit(X, y, weights).predict(X)) > 0.98
    assert 3 not in model.predict(X)


def test_threads_change_nothing_and_a_saved_fit_resumes(tmp_path):
    X, y = documents(classes=3)
    matrix = on_disk(X, memory=2e6)
    one, two = (LinearSVC(n_jobs=n, warm_start=True).fit(matrix, y) for n in (1, 2))
    np.testing.assert_array_equal(one.coef_, two.coef_)
    one.save(tmp_path / "model")
    resumed = softmargin.load(tmp_path / "model").fit(matrix, y)
    assert resumed.converged_
    assert resumed.n_iter_ == 2 < one.n_iter_


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_iter": 3}, {"max_time": 1e-9}])
def test_a_limit_gives_the_model_so_far(limit):
    X, y = documents()
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        model = LinearSVC(**limit).fit(on_disk(X, memory=2e6), y)
    assert model.score(X, y) > 0.6


def test_a_mapped_matrix_is_read_in_blocks_only_if_it_is_large(tmp_path, monkeypatch):
    X, y = documents()
    in_memory = LinearSVC().fit(X, y)
    for name in ("data", "indices"):
        np.save(tmp_path / name, getattr(X, name))
    arrays = [np.load(tmp_path / f"{name}.npy", mmap_mode="r") for name in ("data", "indices")]
    mapped = sparse.csr_array((*arrays, X.indptr), X.shape)
    np.testing.assert_array_equal(LinearSVC().fit(mapped, y).coef_, in_memory.coef_)
    monkeypatch.setattr(resources, "memory_limit", lambda: 1e6)
    model = LinearSVC().fit(mapped, y)
    np.testing.assert_array_equal(model.coef_, LinearSVC().fit(on_disk(X), y).coef_)
    assert objectives(model, X, y) == pytest.approx(objectives(in_memory, X, y), rel=1e-3)


def test_what_cannot_be_done_is_refused():
    X, y = documents(100, classes=3)
    matrix = on_disk(X)
    for name, value in [
        ("penalty", "l1"),
        ("C", np.inf),
        ("multi_class", "ovo"),
        ("multi_class", "crammer_singer"),
        ("probability", True),
    ]:
        with pytest.raises(ValueError, match=f"{name}=.* needs the matrix in memory"):
            LinearSVC(**{name: value}).fit(matrix, y)
    with pytest.raises(TypeError, match="Only LinearSVC"):
        SVC().fit(matrix, y)
    with pytest.raises(TypeError, match="cannot be copied"):
        pickle.dumps(matrix)
    with pytest.raises(MemoryError, match="is allowed"):
        LinearSVC().fit(on_disk(X, memory=1000), y)
    with pytest.raises(ValueError, match="0 sample"):
        LinearSVC().fit(DiskMatrix(), [])
    matrix.close()
    with pytest.raises(ValueError, match="closed"):
        LinearSVC().fit(matrix, y)


@pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="needs /proc")
@pytest.mark.posix
def test_the_files_have_no_names_and_go_with_the_matrix(tmp_path):
    with DiskMatrix(folder=tmp_path) as matrix:
        matrix.append([[1.0]])
        assert len(open_files(tmp_path)) == 2
        assert not list(tmp_path.iterdir())
    DiskMatrix(folder=tmp_path).append([[1.0]])
    assert not open_files(tmp_path)


@pytest.mark.posix
def test_a_temporary_folder_in_memory_is_avoided(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(disk_matrix, "MOUNTS", tmp_path / "mounts")
    disk_matrix.MOUNTS.write_text(f"sda / ext4 rw\ntmpfs {tmp_path.resolve().parent} tmpfs rw\n")
    assert DiskMatrix().folder == "/var/tmp"
    disk_matrix.MOUNTS.write_text("tmpfs / tmpfs rw\n")
    with pytest.warns(UserWarning, match="is in memory"):
        assert DiskMatrix().folder == str(tmp_path)


def full_disk(*arguments):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_full_disk_loses_nothing(monkeypatch):
    matrix, write = DiskMatrix(), disk_matrix.write_at
    matrix.append([[1, 2]])
    writes = iter([lambda file, data, at: write(file, data[:3], at), full_disk])
    monkeypatch.setattr(disk_matrix, "write_at", lambda *arguments: next(writes, write)(*arguments))
    with pytest.raises(OSError, match=r"No space left.*folder"):
        matrix.append([[3, 4]])
    matrix.append([[5, 6]])
    assert next(matrix.batches()).toarray().tolist() == [[1, 2], [5, 6]]


def test_svmlight_batches_add_up_to_the_file(tmp_path, monkeypatch):
    X, y = documents(100)
    write_svmlight(X, y, tmp_path / "rows.svm")
    monkeypatch.setattr(streams, "BLOCK_BYTES", 2000)
    matrix, labels = DiskMatrix(), []
    for rows, own in read_svmlight_batches(tmp_path / "rows.svm"):
        matrix.append(rows)
        labels.append(own)
    assert len(labels) > 10
    assert (np.concatenate(labels) == y).all()
    assert (next(matrix.batches()) != X).nnz == 0


@pytest.mark.parametrize(
    "batch", [np.array([[1, 0.5]], np.float16), pd.DataFrame({"paid": [True], "fee": [0.5]})]
)
def test_numbers_of_any_type_are_appended(batch):
    with DiskMatrix() as matrix:
        matrix.append(batch)
        assert next(matrix.batches()).toarray().tolist() == [[1, 0.5]]


@pytest.mark.parametrize("memory", ["4G", np.inf, np.nan, 0])
def test_memory_must_be_a_number_of_bytes(memory):
    with pytest.raises(ValueError, match="such as 4e9"):
        DiskMatrix(memory=memory)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_rows_without_entries_give_the_best_intercept(loss):
    X, y = np.zeros((60, 3)), np.arange(60) < 10
    disk, memory = (LinearSVC(loss=loss, max_iter=30).fit(rows, y) for rows in (on_disk(X), X))
    assert disk.intercept_ == pytest.approx(memory.intercept_, abs=0.03)


@pytest.mark.parametrize("intercept", [np.nan, np.inf])
def test_weights_that_overflowed_are_not_certified(intercept):
    sums = GapSums(*np.full((3, 1), np.nan), *np.full((4, 2, 1), np.nan))
    gaps = sums.gaps(np.zeros((3, 1)), np.array([intercept]), LinearSettings(1, "hinge", 1e-3))
    assert gaps.values.tolist() == [1]


def test_labels_that_every_row_or_no_row_has_need_no_machine():
    X, _ = documents(50)
    Y = np.tile([1, 0], (50, 1))
    assert (LinearSVC().fit(on_disk(X), Y).predict(X) == Y).all()


def test_a_warm_start_with_more_labels_starts_afresh():
    X, y = documents(200, classes=3)
    matrix, Y = on_disk(X), np.eye(3, dtype=int)[y]
    warm = LinearSVC(warm_start=True).fit(matrix, Y).fit(matrix, np.c_[Y, Y])
    np.testing.assert_array_equal(warm.coef_, LinearSVC().fit(matrix, np.c_[Y, Y]).coef_)
