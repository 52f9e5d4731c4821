import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

from softmargin import losses

NAMES = np.array(["b", "a", "d", "c"])


@pytest.mark.parametrize("seed", range(3))
def test_means_equal_scikit_learns(seed):
    random = np.random.default_rng(seed)
    y, guesses = NAMES[random.integers(4, size=(2, 200))]
    scores = random.normal(size=(200, 4))
    cases = [
        (losses.zero_one, metrics.zero_one_loss, y, guesses),
        (losses.zero_one, metrics.zero_one_loss, scores > 0, scores > 0.2),
        (losses.squared, metrics.mean_squared_error, scores[:, 0], scores[:, 1]),
        (losses.absolute, metrics.mean_absolute_error, scores[:, 0], scores[:, 1]),
        (losses.hinge, metrics.hinge_loss, y == "a", scores[:, 0]),
        (losses.ranking, metrics.hinge_loss, y == "a", scores[:, 0]),
        (losses.ranking, metrics.hinge_loss, y, scores),
    ]
    for ours, theirs, *given in cases:
        for weights in (None, random.random(200)):
            assert_allclose(
                ours(*given, sample_weight=weights), theirs(*given, sample_weight=weights)
            )


def test_margin_losses_of_each_row():
    y, scores = ["x", "z"], np.array([[0.5, -2, 0], [3, -1, 2]])
    options = {"classes": ["x", "y", "z"], "per_row": True}
    assert_allclose(losses.hinge(y, scores, **options), [1.5, 4])
    assert_allclose(losses.squared_hinge(y, scores, **options), [1.25, 16])
    assert_allclose(losses.ranking(y, scores, **options, sample_weight=[2, 3]), [1, 6])
    assert_array_equal(scores, [[0.5, -2, 0], [3, -1, 2]])
    assert losses.hinge([-1], [0.5]) == losses.hinge(["a"], [-0.5], classes=["b", "a"]) == 1.5


@pytest.mark.parametrize("column", [list, pd.Series, pl.Series, pa.array])
def test_any_column_and_lists_as_sets(column):
    assert losses.zero_one(column(["a", "b"]), ["a", "a"]) == 0.5
    assert losses.zero_one(column([1, 2]), [1.0, 1.0]) == 0.5
    assert losses.zero_one(column([["a", "b"], ["a"]]), [("b", "a"), []]) == 0.5
    assert losses.zero_one(column([[3], []]), [[], []]) == 0.5


def test_small_integers_and_column_vectors():
    assert losses.squared(np.uint8([[0], [20]]), np.uint8([20, 0])) == 400


@pytest.mark.parametrize(
    ("loss", "y", "given", "message"),
    [
        (losses.zero_one, ["1", "2"], [1, 2], "y holds strings, but predicted holds numbers"),
        (losses.zero_one, [["a"]], ["a"], "lists of strings"),
        (losses.zero_one, ["a", np.nan], ["a", "a"], "Row 1 of y is missing"),
        (losses.zero_one, ["a", 1], ["a", "a"], "Row 1 of y is 1"),
        (losses.zero_one, [], [], "no rows"),
        (losses.squared, [1, 2], [1], "y has 2 rows, but predicted has 1"),
        (losses.squared, [1, 2], [1, np.nan], "Row 1 of predicted"),
        (losses.absolute, ["1"], [1], "must hold numbers"),
        (losses.hinge, [1, 2], np.ones((2, 3)), "Pass the model's classes_"),
        (losses.hinge, [0, 1], [0, np.nan], "Row 1 of scores"),
    ],
)
def test_bad_input_is_named(loss, y, given, message):
    with pytest.raises(ValueError, match=message):
        loss(y, given)
