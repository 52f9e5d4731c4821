"""The rows that `probability=True` holds out."""

import numpy as np
import pytest
from scipy import sparse

from softmargin import SVC, LinearSVC

RANDOM = np.random.default_rng(0)
NOISE, NEW = RANDOM.normal(size=(2, 400, 300))
COINS = RANDOM.integers(2, size=(400, 2))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("make", "y"), [(SVC, COINS[:, 0]), (LinearSVC, COINS[:, 0]), (LinearSVC, COINS)]
)
def test_copies_of_rows_do_not_make_a_model_of_noise_sure(make, y, container):
    rows = np.tile(np.arange(len(y)), 3)
    model = make(C=10, probability=True).fit(container(NOISE[rows]), y[rows])
    assert np.abs(model.predict_proba(container(NEW)) - 0.5).mean() < 0.1


@pytest.mark.parametrize(("rate", "kinds"), [(1, 2), (0.8, 40)])
def test_rows_that_repeat_by_nature_are_on_both_sides(rate, kinds):
    kind = np.arange(600) % kinds
    y = (kind % 2) ^ (np.arange(600) >= rate * 600)
    model = SVC(probability=True).fit(np.eye(kinds)[kind], y)
    assert model.predict_proba(np.eye(kinds)).max(axis=1) == pytest.approx(rate, abs=0.08)
