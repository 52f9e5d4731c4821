"""Calls on a hundred rows or on one, where checks and conversions take most of the time."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import svm

import softmargin

RANDOM = np.random.default_rng(0)
DENSE = RANDOM.normal(size=(100, 10))
TARGETS = DENSE @ RANDOM.normal(size=10) + RANDOM.normal(size=100)
TABLES = {
    "dense": DENSE,
    "CSR": sparse.random(100, 1000, 0.02, "csr", random_state=0),
    "data frame": pd.DataFrame(DENSE, columns=list("abcdefghij")),
    "lists": DENSE.tolist(),
}


@pytest.mark.parametrize("form", TABLES)
@pytest.mark.parametrize("name", ["LinearSVC", "LinearSVR"])
def test_hundred_rows(sweep, name, form):
    X, y = TABLES[form], TARGETS if name == "LinearSVR" else np.sign(TARGETS).astype(int)
    ours, theirs = getattr(softmargin, name)(), getattr(svm, name)()

    def race(call, case, *arguments):
        own, peer = (getattr(model, call) for model in (ours, theirs))
        peers = {"scikit-learn": lambda: peer(*arguments)}
        sweep.race(name, call, f"{case}, {form}", lambda: own(*arguments), peers)

    race("fit", "100 rows", X, y)
    race("predict", "1 row", X[:1])
    if form in ("dense", "CSR"):
        race("score", "100 rows", X, y)
        if name == "LinearSVC":
            race("decision_function", "100 rows", X)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=0.02)
