"""Every format gives the same model, and bad input is refused without harm."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import (
    FORMATS,
    arrays_of,
    blobs,
    documents,
    each,
    each_classifier,
    frozen,
    with_long_indices,
    with_split_entries,
)
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, r2_score

from softmargin import SVC, LinearSVC, LinearSVR
from softmargin.data.labels import encode

X, y = blobs(rows=30, features=4)
X = np.round(2 * X)


def csr(data, indices, indptr, shape):
    """Build a CSR matrix past SciPy's own checks."""
    matrix = sparse.csr_array(shape)
    matrix.data, matrix.indices, matrix.indptr = map(np.array, (data, indices, indptr))
    return matrix


def misplaced(matrix, name):
    getattr(matrix, name)[3] = 10**8
    return matrix


def spoiled(value):
    copy = X.copy()
    copy[3, 1] = value
    return copy


@each_classifier
@each("convert", FORMATS)
def test_every_format_gives_the_same_model(make, convert):
    expected = make().fit(X, y).decision_function(X)
    assert_allclose(make().fit(convert(X), y).decision_function(convert(X)), expected, atol=1e-6)


@each_classifier
@pytest.mark.large
def test_index_width_and_split_entries_do_not_change_a_large_fit(make):
    texts, labels = documents()
    expected = make().fit(texts, labels).decision_function(texts)
    for convert in (with_long_indices, with_split_entries):
        scores = make().fit(convert(texts), labels).decision_function(texts)
        assert_allclose(scores, expected, 0, 1e-12)


@each_classifier
def test_odd_csr_is_read_and_left_untouched(make):
    odd = frozen(csr([1.0, 2, 3, 4], [2, 0, 2, 1], [0, 3, 4], (2, 3)))
    plain = [[2, 0, 4], [0, 4, 0]]
    expected = make().fit(plain, [0, 1]).decision_function(plain)
    assert_allclose(make().fit(odd, [0, 1]).decision_function(odd), expected)
    assert [part.tolist() for part in arrays_of(odd)] == [[1, 2, 3, 4], [2, 0, 2, 1], [0, 3, 4]]


@pytest.mark.parametrize("model", [LinearSVC(), SVC()])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_memory_map_is_read_in_place(model, dtype, tmp_path):
    rows, labels = blobs(4000, 200, 2, spread=3)
    np.save(tmp_path / "X.npy", rows.astype(dtype))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.start()
    predicted = model.fit(mapped, labels).predict(mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(predicted, labels)
    assert peak < mapped.nbytes / 4


@pytest.mark.parametrize("dtypes", ["f8 f8 f8 f8", "f4 i2 f4 ?", "i8 Int64 Float64 f8"])
def test_data_frame_is_read_as_its_numbers(dtypes):
    frame = pd.DataFrame(X, columns=list("abcd"))
    frame = frame.astype(dict(zip("abcd", dtypes.split(), strict=True)))
    plain = frame.to_numpy(float)
    model = LinearSVC().fit(frame, y)
    assert_allclose(
        model.decision_function(frame), LinearSVC().fit(plain, y).decision_function(plain)
    )
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list("bacd")])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(plain)
    assert not hasattr(model.fit(plain, y), "feature_names_in_")


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i8", "u8", "f4", "U3", "T", "O", "M8[D]"])
@pytest.mark.parametrize("rows", [5, 500])
def test_labels_are_encoded_as_by_sorting(dtype, rows):
    labels = np.random.default_rng(0).integers(-128, 128, rows).astype(dtype)
    for found, expected in zip(encode(labels), np.unique(labels, return_inverse=True), strict=True):
        assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("weights", [None, np.arange(30) % 4])
@pytest.mark.parametrize("holder", [np.array, list, pd.Series, pd.Categorical, pd.DataFrame])
def test_scores_are_scikit_learns(holder, weights):
    for labels in (y, y > 0, 2.0 * y, np.array(list("abc"))[y]):
        model, truth = LinearSVC().fit(X, labels), holder(np.roll(labels, 2).tolist())
        expected = accuracy_score(truth, model.predict(X), sample_weight=weights)
        assert model.score(X, truth, weights) == expected
    model = LinearSVR().fit(X, y)
    for truth in (holder(list(y)), holder(list(0 * y))):
        expected = r2_score(truth, model.predict(X), sample_weight=weights)
        assert model.score(X, truth, weights) == pytest.approx(expected, 1e-12)


@pytest.mark.parametrize("labels", [y.astype(object), (y > 0).astype(object), y.astype("T")])
def test_score_takes_the_labels_that_fit_does(labels):
    model = LinearSVC().fit(X, labels)
    assert model.score(X, labels) == np.mean(model.predict(X) == labels) > 0.5


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("truth", [y + 0.5, y * np.nan, y.astype(str), y[1:]])
def test_score_refuses_what_cannot_be_compared(truth):
    with pytest.raises(ValueError, match=r"continuous|NaN|[mM]ix|inconsistent"):
        LinearSVC().fit(X, y).score(X, truth)


BAD_MATRICES = {
    "nan": (spoiled(np.nan), "contains NaN, first in row 3"),
    "infinity": (spoiled(-np.inf), "contains infinity, first in row 3"),
    "sparse_nan": (sparse.csr_array(spoiled(np.nan)), "contains NaN, first in row 3"),
    "nan_by_columns": (np.asfortranarray(spoiled(np.nan)), "contains NaN, first in row 3"),
    "huge": (spoiled(1e200), "too large"),
    "no_rows": (X[:0], "0 sample"),
    "no_sparse_rows": (sparse.csr_array((0, 4)), "0 sample"),
    "vector": (X[0], "Reshape your data"),
    "words": ([["a"] * 4] * 30, "could not convert"),
    "complex": (sparse.csr_array(X * 1j), "Complex"),
    "negative_index": (csr([1.0, 1], [0, -1], [0, 1, 2], (2, 4)), "row 1 has an index outside"),
    "index_past_width": (csr([1.0, 1], [4, 0], [0, 1, 2], (2, 4)), "row 0 has an index outside"),
    "long_index": (csr([1.0, 1], [2**32, 0], [0, 1, 2], (2, 4)), "row 0 has an index outside"),
    "falling_indptr": (csr([1.0, 1], [0, 1], [0, 2, 1], (2, 4)), "indptr must not fall"),
    "indptr_past_end": (csr([1.0, 1], [0, 1], [0, 1, 9], (2, 4)), "reach the end of indptr"),
    "short_indptr": (csr([1.0, 1], [0, 1], [0, 2], (2, 4)), "have 3 entries"),
    "short_indices": (csr([1.0, 1], [0], [0, 1, 2], (2, 4)), "equally long"),
    "csc_index": (sparse.csc_array(([1.0], [7], [0, 1, 1, 1, 1]), (2, 4)), "malformed"),
    "csc_indptr": (sparse.csc_array(([], [], [0, 9, 0, 0, 0]), (2, 4)), "indptr must not fall"),
    "coo_index": (misplaced(sparse.coo_array(X), "row"), "malformed"),
    "bsr_indptr": (misplaced(sparse.bsr_array(X), "indptr"), "malformed"),
}
BAD_FITS = {
    "one_class": ((X, 0 * y), "only 1 class"),
    "one_weighted_class": ((X, y, y == 1), "2 classes with a weight above zero"),
    "short_y": ((X, y[1:]), "X has 30 rows, y has 29"),
    "no_y": ((X, None), "y is None"),
    "missing_number": ((X, [*y[:-1], None]), "Row 29 of y is missing"),
    "fractions": ((X, y + 0.5), "Unknown label type: continuous"),
    "nan_label": ((X, np.where(y, y, np.nan)), "y contains NaN"),
    "missing_label": ((X, pd.Series(["a", "b", None] * 10)), "Row 2 of y is missing"),
    "short_weights": ((X, y, [1, 2]), "sample_weight has shape"),
    "negative_weight": ((X, y, y - 1), "negative value"),
    "nan_weight": ((X, y, y * np.nan), "sample_weight contains NaN"),
    "complex_weight": ((X, y, y + 1j), "must be real"),
    "zero_weights": ((X, y, 0 * y), "non-zero weight"),
    "too_wide": ((sparse.csr_array((30, 2**40)), y), "neither may pass"),
}
BAD_PARAMETERS = [
    *({"C": value} for value in (0, -1, np.nan, "1", 1e300, 10**400)),
    *({"tol": value} for value in (0, np.inf)),
    *({"class_weight": value} for value in ("even", {0: -1}, {0: 10**400}, {0: "a"}, {"zero": 2})),
    {"max_iter": 1.5},
    {"max_time": 0},
    {"n_jobs": 0},
    {"random_state": -1},
]
BAD_LINEAR_PARAMETERS = [{"loss": "log"}, {"multi_class": "all"}, {"intercept_scaling": 0}]
BAD_KERNEL_PARAMETERS = [{"kernel": "cubic"}, {"gamma": -1}, {"degree": -1}, {"coef0": np.nan}]


def assert_refused_without_harm(model, action, message):
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        action()
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("make", [LinearSVC, SVC])
@each(("bad", "message"), BAD_MATRICES)
def test_bad_matrix_is_refused(make, bad, message):
    model = make().fit(X, y)
    assert_refused_without_harm(model, lambda: model.fit(bad, y), message)
    assert_refused_without_harm(model, lambda: model.predict(bad), message)


@pytest.mark.parametrize("make", [LinearSVC, SVC])
@each(("arguments", "message"), BAD_FITS)
def test_bad_labels_and_weights_are_refused(make, arguments, message):
    model = make().fit(pd.DataFrame(X[:, :2], columns=["a", "b"]), y)
    assert_refused_without_harm(model, lambda: model.fit(*arguments), message)


@pytest.mark.parametrize(
    ("make", "parameters"),
    [(LinearSVC, bad) for bad in BAD_PARAMETERS + BAD_LINEAR_PARAMETERS]
    + [(SVC, bad) for bad in BAD_PARAMETERS + BAD_KERNEL_PARAMETERS],
    ids=str,
)
def test_impossible_parameter_is_named(make, parameters):
    model = make().fit(X, y).set_params(**parameters)
    assert_refused_without_harm(model, lambda: model.fit(X, y), next(iter(parameters)))


@pytest.mark.parametrize("make", [LinearSVC, SVC])
def test_failed_hard_margin_leaves_the_model(make):
    model = make().fit(X, y).set_params(C=np.inf, tol=3)
    assert_refused_without_harm(model, lambda: model.fit([[1], [1]], [0, 1]), "not separable")


@pytest.mark.parametrize("make", [LinearSVC, SVC])
def test_warning_that_is_raised_leaves_the_model(make):
    model = make().fit(X, y).set_params(max_iter=1)
    before = pickle.dumps(model)
    with pytest.raises(ConvergenceWarning):
        model.fit(X[:20], y[:20])
    assert pickle.dumps(model) == before


@each_classifier
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_wrong_width_is_refused(make, storage):
    with pytest.raises(ValueError, match=r"X has 3 features, but \w+ is expecting 4"):
        make().fit(X, y).predict(storage(X[:, :3]))
