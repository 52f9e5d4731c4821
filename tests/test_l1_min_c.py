"""`l1_min_c` is the C at which the L1 solver's first weight appears."""

import numpy as np
import pytest
import sklearn.svm
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from softmargin import LinearSVC, l1_min_c

RNG = np.random.default_rng(0)
# Uneven classes and columns that are not centred, so that the intercept matters.
CLASSES = RNG.choice(3, 200, p=[0.7, 0.2, 0.1])
X = (RNG.random((200, 6)) + 0.3 * RNG.random((3, 6))[CLASSES]) * (RNG.random((200, 6)) < 0.8)
LABELS = {
    "two": CLASSES > 0,
    "even": np.arange(200) % 2,
    "three": np.array(["a", "b", "c"])[CLASSES],
    "several": 1 * np.c_[CLASSES == 0, CLASSES != 1, X[:, 0] > 0.9],
}
INTERCEPTS = [{}, {"fit_intercept": False}, *({"intercept_scaling": s} for s in (0.01, 1, 10))]


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("intercept", INTERCEPTS, ids=str)
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_the_model_is_empty_just_under_it_and_not_just_over_it(labels, intercept, layout):
    x, y = layout(X), LABELS[labels]
    bound = l1_min_c(x, y, **intercept)
    under, over = (
        LinearSVC(penalty="l1", C=factor * bound, tol=1e-9, **intercept).fit(x, y).coef_
        for factor in (0.99, 1.01)
    )
    assert not under.any()
    assert over.any()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_bound_holds_for_logistic_regression():
    y, options = LABELS["two"], {"solver": "saga", "l1_ratio": 1, "tol": 0, "random_state": 0}
    bound = l1_min_c(X, y, loss="log")
    under, over = (
        LogisticRegression(alpha=1 / C, max_iter=300, **options).fit(X, y).coef_
        for C in (0.95 * bound, 1.05 * bound)
    )
    assert not under.any()
    assert over.any()


@pytest.mark.parametrize("loss", ["squared_hinge", "log"])
def test_without_an_intercept_it_is_scikit_learns(loss):
    arguments = {"X": X, "y": CLASSES, "loss": loss, "fit_intercept": False}
    assert l1_min_c(**arguments) == pytest.approx(sklearn.svm.l1_min_c(**arguments))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": np.full((200, 2), 0.1)}, "no feature of X tells the classes apart"),
        ({"X": X * np.nan}, "NaN"),
        ({"y": np.zeros(200, int)}, "at least 2 classes"),
        ({"y": CLASSES[1:]}, "inconsistent numbers"),
        ({"loss": "hinge"}, "'loss' parameter of l1_min_c"),
        ({"intercept_scaling": 0}, "'intercept_scaling' parameter"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        l1_min_c(**{"X": X, "y": CLASSES} | arguments)
