"""Losses, splits and reports on a million generated rows."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.model_selection import train_test_split

from softmargin import losses
from softmargin.selection import evaluate_predictions, split

ROWS = 1_000_000


@pytest.fixture(params=["integers", "strings"])
def labels(request):
    """True and predicted labels of 1,000 classes."""
    random = np.random.default_rng(0)
    names = np.arange(1000)
    if request.param == "strings":
        names = np.array([f"class {number}" for number in names], object)
    y, noise = random.choice(names, (2, ROWS))
    return y, np.where(random.random(ROWS) < 0.8, y, noise)


def compare(race, ours, theirs):
    race.report(race.run(ours)[0], {"scikit-learn": race.time(theirs)[0]})


def test_zero_one(race, labels):
    compare(race, lambda: losses.zero_one(*labels), lambda: metrics.zero_one_loss(*labels))


@pytest.mark.parametrize("classes", [20])
def test_ranking_loss(race, classes):
    random = np.random.default_rng(0)
    given = random.integers(classes, size=ROWS), random.normal(size=(ROWS, classes))
    compare(race, lambda: losses.ranking(*given), lambda: metrics.hinge_loss(*given))


def test_split(race, labels):
    def split_twice():
        _, rest = train_test_split(np.arange(ROWS), test_size=0.2, stratify=labels[0])
        return train_test_split(rest, test_size=0.5, stratify=labels[0][rest])

    compare(race, lambda: split(labels[0]), split_twice)


def test_report(race, labels):
    compare(
        race, lambda: evaluate_predictions(*labels), lambda: metrics.classification_report(*labels)
    )
