"""Settings that a user pins, and those that `refit` takes from an earlier fit."""

import numpy as np
import pytest
from sklearn.datasets import load_iris

from softmargin import TableClassifier

X, y = load_iris(return_X_y=True)
TEXTS = [f"{colour} {number}" for colour in ("red", "blue", "green") for number in range(20)]
COLOURS = [text.split()[0] for text in TEXTS]


def test_the_ranking_loss_of_a_table_is_the_crammer_singer_machine():
    by_loss = TableClassifier(loss="ranking", C=1).fit(X, y)
    by_method = TableClassifier(multi_class="crammer_singer", kernel="linear", C=1).fit(X, y)
    assert np.array_equal(by_loss.decision_function(X), by_method.decision_function(X))


@pytest.mark.parametrize("method", ["ovr", "ovo"])
@pytest.mark.parametrize("data", [(X, y), ({"text": TEXTS}, COLOURS)])
def test_a_pinned_method_overrules_the_ranking_loss(data, method):
    text = ["text"] if isinstance(data[0], dict) else None
    model = TableClassifier(loss="ranking", multi_class=method, C=1, text=text).fit(*data)
    assert model.settings_["loss"] == "squared_hinge"
    assert model.settings_.get("multi_class", "ovr") == method


@pytest.mark.parametrize(
    "earlier",
    [
        {"kernel": "rbf"},
        {"kernel": "linear", "multi_class": "ovo"},
        {"kernel": "linear", "multi_class": "ovr"},
    ],
)
@pytest.mark.parametrize(
    ("pins", "labels", "method"),
    [
        ({}, 1 * (X.mean(axis=0) < X), "ovr"),
        ({"n_trees": 1}, y, "ovr"),
        ({"loss": "ranking"}, y, "crammer_singer"),
    ],
)
def test_refit_drops_the_settings_that_no_longer_apply(earlier, pins, labels, method):
    model = TableClassifier(C=1, **earlier).fit(X, y)
    model.set_params(kernel="auto", multi_class="auto", **pins).refit(X, labels)
    assert (model.settings_["kernel"], model.settings_["multi_class"]) == ("linear", method)
