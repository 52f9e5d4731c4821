"""Each loss against the function of sklearn.metrics, or for the squared hinge the nearest one."""

import numpy as np
import pytest
from sklearn import metrics

from softmargin import losses

each_size = pytest.mark.parametrize("rows", [100, 1_000_000])


def race(sweep, name, case, rival, *arguments, note="", **options):
    own, peers = getattr(losses, name), {"scikit-learn": lambda: rival(*arguments, **options)}
    case = f"{len(arguments[0]):,} rows{case}"
    ours, theirs = sweep.race("losses", name, case, lambda: own(*arguments, **options), peers, note)
    assert note or ours == pytest.approx(theirs["scikit-learn"])


@each_size
def test_regression(sweep, rows):
    y, predicted, weights = np.random.default_rng(0).random((3, rows))
    rivals = {"squared": metrics.mean_squared_error, "absolute": metrics.mean_absolute_error}
    for name, rival in rivals.items():
        race(sweep, name, "", rival, y, predicted)
        race(sweep, name, ", weighted", rival, y, predicted, sample_weight=weights)


@each_size
def test_zero_one(sweep, rows):
    y, predicted = np.random.default_rng(0).integers(20, size=(2, rows))
    race(sweep, "zero_one", "", metrics.zero_one_loss, y, predicted)
    names = np.array([f"class {number}" for number in range(20)])
    for kind, dtype in {"objects": object, "fixed-width strings": str}.items():
        labels = (names.astype(dtype)[codes[:100_000]] for codes in (y, predicted))
        race(sweep, "zero_one", f", {kind}", metrics.zero_one_loss, *labels)


@each_size
def test_margins(sweep, rows):
    random = np.random.default_rng(0)
    y, scores = np.arange(rows) % 10, random.normal(size=(rows, 10))
    binary = y % 2, scores[:, 0].copy()
    race(sweep, "hinge", "", metrics.hinge_loss, *binary)
    race(sweep, "squared_hinge", "", metrics.hinge_loss, *binary, note="the peer does not square")
    race(sweep, "ranking", ", 10 classes", metrics.hinge_loss, y, scores)
