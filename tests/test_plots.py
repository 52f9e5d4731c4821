import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from softmargin import SVC, LinearSVC
from softmargin.selection import (
    evaluate_predictions,
    plot_boundary,
    plot_confusion,
    plot_learning_curve,
    plot_validation_curve,
)

NOT_MATHEMATICS = np.array(["$5^$", "_$\\no$"])


@pytest.fixture
def ax():
    axes = Figure().add_subplot()
    yield axes
    axes.figure.savefig(io.BytesIO(), dpi=30)


def test_confusion_has_true_classes_as_rows(ax):
    report = evaluate_predictions(
        NOT_MATHEMATICS[[0, 0, 0, 0, 1]], NOT_MATHEMATICS[[0, 1, 1, 1, 1]]
    )
    assert plot_confusion(report, ax=ax) is ax
    assert_allclose(ax.images[0].get_array(), [[0.25, 0.75], [0, 1]])
    assert [label.get_text() for label in ax.get_yticklabels()] == list(NOT_MATHEMATICS)


def test_confusion_of_many_classes_shows_the_confused_ones(ax):
    y = np.repeat(np.arange(1000), 3)
    predicted = np.select([y == 500, np.arange(3000) == 2700], [900, 7], y)
    plot_confusion(evaluate_predictions(y, predicted), most_classes=2, ax=ax)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["500", "900", "(any other)"]
    assert_allclose(ax.images[0].get_array(), [[0, 1, 0], [0, 2 / 3, 1 / 3]])


def test_validation_curve_takes_the_best_of_the_other_settings(ax):
    X, y = make_blobs(90, cluster_std=3, random_state=0)
    grid = {"svc__C": [10, 0.01, 1], "svc__gamma": [0.1, 100]}
    search = GridSearchCV(make_pipeline(SVC()), grid, cv=2).fit(X, y)
    curve, best = plot_validation_curve(search, ax=ax).lines
    expected = pd.DataFrame(search.cv_results_).groupby("param_svc__C").mean_test_score.max()
    assert_allclose(curve.get_xydata(), expected.reset_index().to_numpy(float))
    assert (best.get_xdata()[0], ax.get_xscale()) == (search.best_params_["svc__C"], "log")
    with pytest.raises(ValueError, match="svc__gamma"):
        plot_validation_curve(search, parameter="nu")


def test_validation_curve_of_plain_values(ax):
    plot_validation_curve(NOT_MATHEMATICS, [0.5, 0.7], parameter="$^$", ax=ax)
    assert ax.lines[-1].get_xdata()[0] == 1


def test_learning_curve_averages_the_folds_on_a_new_figure():
    matplotlib.use("agg")
    ax = plot_learning_curve([20, 10], [[1, 0.8], [1, 1]], [[0.6, 0.8], [0.5, 0.5]])
    curves = {line.get_label(): list(line.get_ydata()) for line in ax.lines}
    assert curves == {"training": [1, 0.9], "validation": [0.5, 0.7]}
    matplotlib.pyplot.close(ax.figure)


def test_boundary_draws_the_margins_and_rings_the_support_vectors(ax):
    X, y = pd.DataFrame({"$^$": [0.0, 1, 3, 4], "b": [0.0, 1, 1, 0]}), NOT_MATHEMATICS[[0, 0, 1, 1]]
    model = make_pipeline(StandardScaler(), SVC(kernel="linear", C=100)).fit(X, y)
    plot_boundary(model, X, y, ax=ax)
    lines = [item.get_paths()[0] for item in ax.collections if isinstance(item, ContourSet)]
    assert_allclose([line.vertices[:, 0].mean() for line in lines], [1, 2, 3], atol=0.01)
    assert_array_equal(ax.collections[4].get_offsets(), [[1, 1], [3, 1]])
    assert [text.get_text() for text in ax.get_legend().get_texts()[:2]] == list(NOT_MATHEMATICS)


def test_boundary_of_a_ranking_machine(ax):
    X, y = make_blobs(60, random_state=1)
    model = LinearSVC(multi_class="crammer_singer").fit(X, y)
    margin = plot_boundary(model, X, y, ax=ax).collections[0].get_paths()[0].vertices
    assert_allclose(np.diff(np.sort(model.decision_function(margin)))[:, -1], 1, atol=0.05)
    with pytest.raises(ValueError, match="two features"):
        plot_boundary(model, np.ones((60, 3)), y)
