import json
import pickle
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import metrics
from sklearn.datasets import load_diabetes
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer

from softmargin import LinearSVC, TableClassifier
from softmargin.data.duplicates import input_keys
from softmargin.selection import evaluate, evaluate_predictions, split
from softmargin.text import TfidfVectorizer


def test_split_is_stratified_and_keeps_a_lone_example():
    y = np.repeat(["a", "b", "c"], [70, 30, 1])
    train, validation, test = split(y)
    assert sorted([*train, *validation, *test]) == list(range(101))
    assert list(y[validation]) == list(y[test]) == ["a"] * 7 + ["b"] * 3
    assert not np.array_equal(test, split(y, random_state=1).test)


def test_split_reports_what_time_costs():
    y, groups = ["a"] * 19 + ["new"], [*range(16), 0, 17, 17, 19]
    with pytest.warns(UserWarning, match="left out|first occur") as caught:
        parts = pickle.loads(pickle.dumps(split(y, time=range(20), groups=groups)))
    assert [list(part) for part in parts] == [list(range(16)), [17], [19]]
    assert (parts.n_left_out, parts.unseen_classes, len(caught)) == (2, ["new"], 2)


def test_split_warns_of_an_empty_part_unless_it_was_asked_for():
    with pytest.warns(UserWarning, match="test part is empty"):
        split([0, 1, 0], time=[1, 1, 2])
    assert [len(part) for part in split([0, 1] * 5, shares=(4, 0, 1))] == [8, 0, 2]


def test_whole_regression_targets_are_not_classes():
    y = load_diabetes().target
    values, counts = np.unique(y, return_counts=True)
    lone = values[counts == 1]
    assert np.isin(y[split(y).test], lone).any()
    assert not np.isin(y[split(y, task="classification").test], lone).any()


def test_lists_are_stratified_by_their_rarest_label():
    y = [["common"]] * 70 + [["common", "rare"]] * 10 + [[]] * 20
    assert [y[row] for row in split(y).test] == [["common"]] * 7 + [["common", "rare"], [], []]


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_class_figures_equal_scikit_learns(seed, is_weighted):
    random = np.random.default_rng(seed)
    y, predicted = random.integers(-1, 5, 300), random.integers(6, size=300)
    weights = random.random(300) if is_weighted else None
    report = evaluate_predictions(y, predicted, sample_weight=weights)
    expected = metrics.precision_recall_fscore_support(
        y, predicted, sample_weight=weights, zero_division=np.nan, average=None
    )
    found = [(item.precision, item.recall, item.f1) for item in report.classes]
    assert_allclose(np.array(found, float).T, expected[:3])
    assert_allclose(report.metrics["macro_f1"], expected[2].mean())
    assert_allclose(report.loss, metrics.zero_one_loss(y, predicted, sample_weight=weights))
    matrix = metrics.confusion_matrix(y, predicted)
    assert_array_equal(report.confusion_matrix.toarray(), matrix)
    np.fill_diagonal(matrix, 0)
    top = report.confusions[0]
    assert top.rows == matrix.max() == ((y == top.label) & (predicted == top.predicted)).sum()


def test_multilabel_figures_equal_scikit_learns():
    marks = np.random.default_rng(0).random((2, 200, 5)) < 0.3
    binarizer = MultiLabelBinarizer().fit(["abcde"])
    report = evaluate_predictions(*(binarizer.inverse_transform(side) for side in marks))
    for average in ("micro", "macro"):
        assert_allclose(report.metrics[f"{average}_f1"], metrics.f1_score(*marks, average=average))
    assert_allclose(report.loss, metrics.zero_one_loss(*marks))
    assert json.loads(json.dumps(report.to_dict()))["baseline"]["prediction"] == []
    assert evaluate_predictions([[], []], [[], []]).loss == 0


@pytest.mark.parametrize("errors", [0, 3, 40])
def test_the_interval_of_an_error_rate_is_wilsons(errors):
    y, predicted = np.zeros(45, int), np.arange(45) < errors
    report = evaluate_predictions(y, predicted, sample_weight=[7] * 40 + [0] * 5)
    expected = stats.binomtest(errors, 40).proportion_ci(method="wilson")
    assert_allclose(report.interval, expected, atol=1e-12)


def test_the_interval_of_a_squared_loss_covers_its_expectation():
    noise = np.random.default_rng(0).normal(size=(400, 60))
    low, high = np.transpose([evaluate_predictions(y, np.zeros(60)).interval for y in noise])
    assert 0.92 < np.mean((low < 1) & (high > 1)) < 0.98
    assert evaluate_predictions([0.5], [1.5]).interval is None


def test_the_baseline_says_whose_labels_chose_it():
    y = ["a", "a", "a", "b"]
    alone = evaluate_predictions(y, y)
    informed = evaluate_predictions(y, y, y_train=["a", "a", "b"], sample_weight_train=[1, 1, 3])
    assert (alone.baseline.loss, informed.baseline.loss) == (0.25, 0.75)
    assert "always a, the commonest class of the test rows" in str(alone)
    assert "always b, the commonest class of the training rows" in str(informed)


@pytest.mark.parametrize(("loss", "strategy"), [("squared", "mean"), ("absolute", "median")])
def test_a_constant_regressor_ties_with_the_baseline(loss, strategy):
    X, y = np.arange(10)[:, None], np.array([1, 2, 4, 9, 30, 60, 0, 5, 5, 7])
    model = DummyRegressor(strategy=strategy).fit(X[:6], y[:6])
    report = evaluate(model, X[6:], y[6:], X[:6], y[:6], loss=loss)
    assert_allclose(report.loss, report.baseline.loss)
    assert_allclose(report.metrics["r2"], metrics.r2_score(y[6:], model.predict(X[6:])))


def test_the_model_settles_whether_whole_numbers_are_classes():
    X, y = np.zeros((30, 1)), np.arange(30) * 10
    assert evaluate(DummyClassifier().fit(X, y), X, y).task == "classification"
    assert evaluate(DummyRegressor().fit(X[:3], y[:3]), X[:3], y[:3]).task == "regression"


def test_a_memoriser_of_texts():
    training = ["good film", "bad film", "good food", "bad food"], ["+", "-", "+", "-"]
    model = make_pipeline(TfidfVectorizer(), LinearSVC()).fit(*training)
    texts = iter(["good film", "good film", "bad food", "good day", "good day"])
    report = evaluate(model, texts, ["+", "+", "+", "+", "-"], pl.Series(training[0]), training[1])
    assert (report.loss, report.training_loss) == (0.4, 0)
    assert report.to_dict()["repeats"] == {"rows": 3, "memorised": 2, "loss_on_new_rows": 0.5}


def as_words(X):
    return pd.DataFrame(X).assign(note=None, word=X[:, 0].astype(bool).astype(str))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (np.asarray, np.float32),
        (sparse.csr_array, np.asfortranarray),
        (sparse.csc_matrix, sparse.csr_array),
        (pd.DataFrame, pl.DataFrame),
        (np.ndarray.tolist, np.asarray),
        (as_words, as_words),
    ],
)
def test_equal_rows_get_equal_keys(first, second):
    X = np.random.default_rng(0).choice([-1, -0.0, 0, 1, 2], size=(20_000, 7))
    keys = np.concatenate(input_keys(first(X[:3000]), second(X[3000:])))
    exact = (X + 1) @ 4 ** np.arange(7)
    assert len(set(keys)) == len(set(exact)) == len(set(zip(keys, exact, strict=True)))


def test_an_untidy_sparse_row_equals_its_dense_form():
    untidy = sparse.csr_array(([1.0, 2, 3, 0], [2, 0, 2, 1], [0, 4]))
    test, train = input_keys(untidy, np.array([[4, 0, 2], [2, 0, 4]]))
    assert train[0] != test[0] == train[1]
    assert list(untidy.indices) == [2, 0, 2, 1]


def test_labels_stay_text():
    report = evaluate_predictions(["<script>", "\x1b[2J\n", "a&b"], ["a&b"] * 3)
    assert "\x1b" not in str(report)
    assert "\\x1b[2J\\n" in str(report)
    assert "<script>" in [cell.text for cell in ElementTree.XML(report._repr_html_()).iter("td")]


def test_a_long_report_lists_the_classes_with_the_most_errors():
    y = np.arange(1000)
    report = evaluate_predictions(y, np.where((y == 777) | (y == 5), 888, y))
    assert len(str(report).splitlines()) < 50 < 1000 < len(report.to_text(None).splitlines())
    assert str(report).split("errors\n")[2].split()[:18:6] == ["888", "5", "777"]


def test_a_report_needs_neither_scikit_learn_nor_matplotlib():
    code = (
        "import sys; from softmargin.selection import evaluate_predictions, plot_confusion, split;"
        "str(evaluate_predictions([0, 1], [1, 1]));"
        "assert not {'sklearn', 'matplotlib'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


GRADES = pd.Series(pd.Categorical(list("cab"), list("cab"), ordered=True))


@pytest.mark.parametrize(
    "order", [[1, 2, 10], ["1 star", "2 stars", "10 stars"], ["low", "Medium", "high"], GRADES]
)
def test_ordered_labels_stay_in_order(order):
    rows = [0, 1, 1, 2, 2, 2]
    y = order[rows] if order is GRADES else np.array(order)[rows]
    report = evaluate_predictions(y, np.array(order)[[0, 1, 2, 1, 1, 1]])
    assert [figures.label for figures in report.classes] == list(order)
    assert report.confusion_matrix.toarray().tolist() == [[1, 0, 0], [0, 1, 1], [0, 3, 0]]
    lines = str(report).split("errors\n")[1].splitlines()[:3]
    assert [line.split()[-1] for line in lines] == ["0", "4", "4"]


@pytest.mark.parametrize(
    ("dtype", "order"), [(pl.Categorical, "abc"), (pl.Enum(list("cab")), "cab")]
)
def test_only_an_enumeration_of_polars_has_an_order(dtype, order):
    report = evaluate_predictions(pl.Series(list("bca"), dtype=dtype), list("bcc"))
    assert [figures.label for figures in report.classes] == list(order)
    assert report.is_ordered == (order == "cab")


def test_a_class_without_weight_does_not_lower_the_macro_f1():
    report = evaluate_predictions(list("abc"), list("abc"), sample_weight=[1, 1, 0])
    assert report.metrics["macro_f1"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predicted_train": [[1]]}, "y_train has 2 rows, but X_train, or predicted_train, has 1"),
        ({"sample_weight_train": [1]}, "y_train has 2 rows, but sample_weight_train has 1"),
        ({"ranked": [1, 2]}, "ranked must be rows × labels"),
    ],
)
def test_an_error_names_the_argument_at_fault(options, message):
    y = [[1], [2]]
    with pytest.raises(ValueError, match=message):
        evaluate_predictions(y, y, y_train=y, **options)


def test_a_negative_count_of_classes_is_refused():
    with pytest.raises(ValueError, match="most_classes"):
        evaluate_predictions(["a", "b"], ["a", "b"]).to_text(-1)


ROWS = np.random.default_rng(0).normal(size=(500, 3))


@pytest.mark.parametrize("in_pipeline", [False, True])
@pytest.mark.parametrize(
    "form", [pd.DataFrame.to_numpy, lambda frame: frame[["old", "red", "big"]]]
)
def test_a_report_names_the_columns_of_a_frame_of_labels(form, in_pipeline):
    y = pd.DataFrame(1 * (ROWS > [0, 0.5, 1]), columns=["red", "big", "old"])
    model = make_pipeline(TableClassifier(C=1)).fit(ROWS[:300], y[:300])
    model, X, y_test = model if in_pipeline else model[-1], ROWS[300:], form(y[300:])
    report = evaluate(model, X, y_test, ROWS[:300], y[:300], precision=0.8, recall={"big": 0.8})
    assert {own.label: own.rows for own in report.classes} == y[300:].sum().to_dict()
    assert (report.promises[0].label, report.promises[0].rows) == ("big", y.big[300:].sum())
    assert report.metrics["precision_at_1"] > 0.9 * y[300:].any(axis=1).mean()
    assert report.training_loss < 0.1


def test_a_promise_is_plain_data_and_counts_unequal_weights_as_fewer_rows():
    y = 1 * (ROWS[:, 0] > 0)
    model, turned = TableClassifier(kernel="linear", C=1).fit(ROWS, y), ROWS[::-1]

    def promise(weights):
        recall = {model.classes_[1]: 0.9}
        report = evaluate(model, turned + 0.01, y, sample_weight=weights, recall=recall)
        return json.loads(json.dumps(report.to_dict()))["promises"][0]

    # One hit and one miss outweigh all the other rows, so 0.5 is no evidence against 0.9.
    is_found, weights = model.predict(turned + 0.01, recall={1: 0.9}) == 1, np.ones(len(y))
    weights[[np.argmax((y == 1) & is_found), np.argmax((y == 1) & ~is_found)]] = 1e6
    assert (promise(None)["label"], promise(None)["is_kept"]) == (1, False)
    assert promise(weights)["is_kept"]
    assert promise(weights)["delivered"] == pytest.approx(0.5, abs=0.01)
