"""Kernel machines at tol = 1e-3, with a 4 GB cache for the peers."""

from functools import partial
from itertools import combinations

import numpy as np
import pytest
import sklearn.svm
import sklearnex.svm
import threadpoolctl
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels

import softmargin

# The estimator, its settings, and whether LIBSVM is anywhere near the faster peer.
CASES = {
    "letter": ("SVC", {"C": 16, "gamma": 4}, True),
    "shuttle": ("SVC", {"C": 2048, "gamma": 8}, True),
    "ijcnn1": ("SVC", {"C": 32, "gamma": 2}, False),
    "a9a": ("SVC", {"C": 1, "gamma": 0.05}, False),
    "fashion_mnist": ("SVC", {"C": 10, "gamma": 1 / 784}, False),
    "20news:1": ("SVC", {"C": 10, "gamma": 1}, False),
    "california_housing": ("SVR", {"C": 10}, True),
    "ijcnn1 one-class": ("OneClassSVM", {"nu": 0.1}, True),
}


def kkt_violation(model, X, y):
    """Recomputed in float64, for the first few pairs of classes."""
    labels = np.searchsorted(model.classes_, y)
    duals = model.dual_coef_.toarray() if sparse.issparse(X) else model.dual_coef_
    kernel = partial(pairwise_kernels, metric=model.kernel, filter_params=True, gamma=model.gamma)
    worst = 0
    for first, second in list(combinations(range(len(model.classes_)), 2))[:6]:
        beta = np.zeros(len(y))
        for own, row in ((first, second - 1), (second, first)):
            is_own = labels[model.support_] == own
            beta[model.support_[is_own]] = duals[row, is_own]
        rows, support = np.flatnonzero(np.isin(labels, (first, second))), np.flatnonzero(beta)
        signs = np.where(labels[rows] == (second if len(duals) == 1 else first), 1, -1)
        chunks = np.array_split(rows, len(rows) // 2000 + 1)
        gradient = signs - np.concatenate(
            [kernel(X[c], X[support]) @ beta[support] for c in chunks]
        )
        can_rise, can_fall = beta[rows] < model.C * (signs > 0), beta[rows] > -model.C * (signs < 0)
        worst = max(worst, gradient[can_rise].max() - gradient[can_fall].min())
    return worst


def quality(estimator, predicted, y):
    """Accuracy, R², or the share of rows inside the region."""
    if estimator == "SVR":
        return 1 - np.mean((predicted - y) ** 2) / y.var()
    return np.mean(predicted == (1 if estimator == "OneClassSVM" else y))


@pytest.mark.parametrize("case", CASES)
def test_kernel(race, load, case):
    estimator, settings, with_libsvm = CASES[case]
    X, y, X_test, y_test = load(case.split()[0])
    fit, model = race.run(lambda: getattr(softmargin, estimator)(**settings).fit(X, y))
    predict, predicted = race.time(partial(model.predict, X_test))
    ours = quality(estimator, predicted, y_test)

    peers = {"LIBSVM": (sklearn.svm, np.float64)} if with_libsvm else {}
    if hasattr(sklearnex.svm, estimator):
        peers |= {f"intelex {t.__name__}": (sklearnex.svm, t) for t in (np.float32, np.float64)}
    fits, predicts = {}, {}
    for name, (module, dtype) in peers.items():
        peer = getattr(module, estimator)(cache_size=4000, **settings)
        fits[name], _ = race.time(partial(peer.fit, X.astype(dtype), y))
        predicts[name], predicted = race.time(partial(peer.predict, X_test.astype(dtype)))
        assert ours >= quality(estimator, predicted, y_test) - 0.002

    race.report(fit, fits, f"quality {ours:.2%}", " fit")
    note = ""
    if case == "fashion_mnist":
        rate = 2 * X_test.size * len(model.support_) / predict
        best, library = best_multiply_rate(race)
        note = f"{rate / 1e9:.0f} GFLOP/s, {rate / best:.0%} of OpenBLAS ({library})"
    race.report(predict, predicts, note, " predict")
    if estimator == "SVC":
        assert kkt_violation(model, X, y) <= 1e-3


def best_multiply_rate(race):
    square = np.ones((4096, 4096), np.float32)
    seconds, _ = race.time(lambda: square @ square)
    libraries = threadpoolctl.threadpool_info()
    return 2 * 4096**3 / seconds, next(i["architecture"] for i in libraries if "architecture" in i)
