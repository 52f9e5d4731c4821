"""pandas frames with sparse columns are read as sparse matrices."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from softmargin import SVC, LinearSVC, LinearSVR
from softmargin.selection import PathSearchCV

rng = np.random.default_rng(0)
COLOURS = pd.Series(rng.choice(list("abcdef"), 90), index=np.arange(90)[::-1])
SIZES = rng.normal(size=90).round()
Y = (COLOURS < "c").to_numpy() + 0
DUMMIES = pd.get_dummies(COLOURS, sparse=True)
FRAMES = {
    "dummies": DUMMIES,
    "beside_dense": DUMMIES.assign(size=SIZES, nullable=pd.array(SIZES, "Int64")),
    "beside_numbers": DUMMIES.assign(size=pd.arrays.SparseArray(SIZES, fill_value=0, kind="block")),
    "filled_with_one": DUMMIES.assign(size=pd.arrays.SparseArray(SIZES, fill_value=1)),
    "filled_with_nan": DUMMIES.assign(size=pd.arrays.SparseArray(SIZES)),
    "all_zeros": DUMMIES.assign(size=pd.arrays.SparseArray(np.zeros(90, int))),
}


@pytest.mark.parametrize("make", [LinearSVC, LinearSVR, SVC])
@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_the_model_is_that_of_the_same_sparse_matrix(make, frame):
    X = sparse.csr_array(frame.to_numpy(np.float64))
    model, expected = make().fit(frame, Y), make().fit(X, Y)
    assert_array_equal(model.feature_names_in_, frame.columns)
    method = "predict" if make is LinearSVR else "decision_function"
    assert_array_equal(getattr(model, method)(frame), getattr(expected, method)(X))


def test_a_search_takes_them():
    assert PathSearchCV(LinearSVC(), {"C": [1, 2]}).fit(DUMMIES, Y).best_score_ == 1


def test_they_are_never_made_dense():
    rows, columns = 50_000, 500
    frame = pd.get_dummies(np.arange(rows) % columns, sparse=True).rename(columns=str)
    frame = pd.concat([frame, pd.Series(np.ones(rows), name="dense")], axis=1)
    tracemalloc.start()
    LinearSVC().fit(frame, np.arange(rows) % 2).predict(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows * columns / 2


def test_missing_values_are_not_taken_for_zeros():
    frame = DUMMIES.assign(size=pd.arrays.SparseArray(np.where(SIZES == 0, np.nan, SIZES)))
    with pytest.raises(ValueError, match=r"NaN, first in the sparse column 'size'.*fillna\(0\)"):
        LinearSVC().fit(frame, Y)
    assert LinearSVC().fit(frame.fillna(0), Y).score(frame.fillna(0), Y) == 1
