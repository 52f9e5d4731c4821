"""Matrices on disk, against the same rows in memory and objectives recomputed in NumPy."""

import errno
import gzip
import os
import pickle
import tempfile
import tracemalloc
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from test_cli import run, table
from test_text_classifier import tagged

import softmargin
from softmargin import SVC, LinearSVC
from softmargin.cli import disk_learning
from softmargin.io import DiskMatrix, read_svmlight_batches, streams, write_svmlight
from softmargin.models import disk, resources
from softmargin.training.blockwise import disk_descent, disk_fit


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
def test_the_files_have_no_names_and_go_with_the_matrix(tmp_path):
    with DiskMatrix(folder=tmp_path) as matrix:
        matrix.append([[1.0]])
        assert len(open_files(tmp_path)) == 2
        assert not list(tmp_path.iterdir())
    DiskMatrix(folder=tmp_path).append([[1.0]])
    assert not open_files(tmp_path)


def test_a_temporary_folder_in_memory_is_avoided(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(disk, "MOUNTS", tmp_path / "mounts")
    disk.MOUNTS.write_text(f"sda / ext4 rw\ntmpfs {tmp_path.resolve().parent} tmpfs rw\n")
    assert DiskMatrix().folder == "/var/tmp"
    disk.MOUNTS.write_text("tmpfs / tmpfs rw\n")
    with pytest.warns(UserWarning, match="is in memory"):
        assert DiskMatrix().folder == str(tmp_path)


def full_disk(*arguments):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_full_disk_loses_nothing(monkeypatch):
    matrix, write = DiskMatrix(), os.pwrite
    matrix.append([[1, 2]])
    writes = iter([lambda file, data, at: write(file, data[:3], at), full_disk])
    monkeypatch.setattr(os, "pwrite", lambda *arguments: next(writes, write)(*arguments))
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


class TestCommand:
    @pytest.fixture(autouse=True)
    def fits(self, tmp_path, monkeypatch):
        """The rows of each fit from disk."""
        fits = []

        def fit_stored(x, data, *others):
            fits.append(data)
            return disk_fit.fit_stored(x, data, *others)

        monkeypatch.setattr(disk_learning, "fit_stored", fit_stored)
        monkeypatch.setattr(streams, "BLOCK_BYTES", 20_000)
        with chdir(tmp_path):
            yield fits

    def test_short_memory_trains_text_from_disk(self, fits, monkeypatch):
        rows = table(4000).sort_values("Category")
        rows.iloc[100, 2], rows.iloc[3000, 2] = "", "lone"
        rows.to_csv("tickets.csv.gz", index=False)
        in_memory = run("train tickets.csv.gz --json -o whole.model").json
        assert not fits
        size = len(gzip.decompress(Path("tickets.csv.gz").read_bytes()))
        monkeypatch.setattr(resources, "memory_limit", lambda: 40 * size)
        result = run("train tickets.csv.gz --json --report page.html").json
        assert result["data"]["rows"] == in_memory["data"]["rows"] == "3,999"
        assert in_memory["notes"][0] in result["notes"]  # of the row without a label
        assert [data.weights.all() for data in fits] == [False, True]
        model, whole = softmargin.load("tickets.model"), softmargin.load("whole.model")
        assert type(model) is type(whole)
        assert list(model.classes_) == list(whole.classes_)
        fresh = table(5000)[4000:]
        scores = [m.score(fresh["Message"], fresh["Category"]) for m in (model, whole)]
        assert scores[0] > scores[1] - 0.03

    @pytest.mark.parametrize("tie", ["copies", "group", "time"])
    def test_the_tested_model_has_seen_no_kin_of_a_test_row(self, fits, tie, monkeypatch):
        rows = table(3000, who=np.arange(3000) % 300)
        rows["when"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rows["who"], "D")
        if tie == "copies":
            rows[["Message", "Category"]] = rows[["Message", "Category"]].values[rows["who"]]
        rows.to_csv("t.csv", index=False)
        option = {"copies": "--no-time", "group": "--no-time --group who", "time": ""}[tie]
        assert run(f"train t.csv --memory 5M -C 1 --characters none {option}").code == 0
        is_held_out = pd.Series(fits[0].weights == 0).groupby(rows["who"])
        assert (is_held_out.all() == is_held_out.any()).all()
        assert 15 < is_held_out.all().sum() < 60
        assert tie != "time" or is_held_out.all().is_monotonic_increasing

    def test_svmlight_gets_the_model_of_all_its_rows(self, fits):
        X, y = documents(classes=3)
        write_svmlight(X, y, "rows.svm")
        assert run("train rows.svm --memory 2M -C 0.5 --test rows.svm").code == 0
        assert len(fits) == 1
        np.testing.assert_allclose(
            softmargin.load("rows.model").decision_function(X),
            LinearSVC(C=0.5).fit(X, y).decision_function(X),
            atol=0.15,
        )

    def test_several_labels_a_row(self, fits):
        texts, labels = tagged(3000)
        pd.DataFrame({"text": texts, "tags": labels}).to_json(
            "t.jsonl", orient="records", lines=True
        )
        assert run("train t.jsonl --memory 8M --characters none").code == 0
        assert fits
        assert softmargin.load("t.model").score(texts, labels) > 0.9

    @pytest.mark.parametrize(
        ("options", "code", "message"),
        [
            ("--memory 1M --kernel rbf", 2, "A kernel needs the data in memory"),
            ("--memory 1M --multi-class ovo", 2, "ovo needs the data in memory"),
            ("--memory 1M --label id --task regression", 2, "Regression needs"),
            ("--memory 12", 2, "such as 4G"),
            ("--memory 1M --scratch absent", 1, "absent: No such file"),
            ("--memory 1M --scratch .", 1, "name another folder with --scratch"),
        ],
    )
    def test_failures_are_explained_and_leave_nothing(self, options, code, message, monkeypatch):
        table(1000).to_csv("t.csv", index=False)
        monkeypatch.setattr(os, "pwrite", full_disk)
        result = run(f"train t.csv {options}")
        assert result.code == code
        assert message in result.err
        assert os.listdir() == ["t.csv"]
