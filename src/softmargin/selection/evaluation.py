"""Judging a fitted model on rows that it has not seen."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from softmargin.data.documents import columns_in, documents_in
from softmargin.data.duplicates import input_keys
from softmargin.data.labels import (
    Targets,
    TaskName,
    are_all,
    flatten,
    has_sets,
    read_targets,
    read_truth,
    translated,
)
from softmargin.data.weights import given_weights
from softmargin.models.answering import Demands
from softmargin.models.outputs import highest
from softmargin.selection.caveats import seen_notes
from softmargin.selection.classes import RANKS
from softmargin.selection.ordering import declared_order
from softmargin.selection.promises import with_promises
from softmargin.selection.report import Report
from softmargin.selection.scoring import Loss, evaluate_predictions


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    X_train: Any = None,
    y_train: Any = None,
    *,
    sample_weight: ArrayLike | None = None,
    sample_weight_train: ArrayLike | None = None,
    loss: Loss | None = None,
    precision: float | None = None,
    recall: Mapping[Any, float] | None = None,
    allow_empty: bool = False,
) -> Report:
    """A `Report` of the test loss with a 95 % interval, a baseline, and figures for each class.

    Parameters
    ----------
    model : object
        Anything with ``predict``.
    X, y : matrix, data frame or texts; column
        The test rows. y holds classes, numbers or lists of labels.
    X_train, y_train : optional
        The training rows. With y_train the baseline is chosen on them. With both, the report adds
        the training loss and counts the test rows that also occur in training.
    sample_weight, sample_weight_train : array-like, optional
        Losses and rates are weighted. Counts of rows are not.
    loss : "squared" or "absolute", optional
        For regression; squared by default. Classes are judged by the zero-one loss.
    precision, recall, allow_empty : optional
        As in a tuned model's `predict`. The report's `promises` say whether these rows get the
        precision and the recall.
    """
    if X_train is not None and y_train is None:
        raise ValueError("X_train can be used only with its labels: pass y_train.")
    X, X_train = (list(rows) if isinstance(rows, Iterator) else rows for rows in (X, X_train))
    # The losses are those of the answers before any is withheld.
    options = {name: v for name, v in {"recall": recall, "allow_empty": allow_empty}.items() if v}
    demands, last_step = Demands(precision, recall), getattr(model, "steps", [(None, model)])[-1][1]
    if (options or demands.has_promises) and not hasattr(last_step, "abstention"):
        raise ValueError(
            "precision, recall and allow_empty need a tuned model, such as TextClassifier."
        )
    answers = model.predict(X, **options)
    is_matrix = len(getattr(answers, "shape", ())) == 2
    names = _column_names(model) if is_matrix else {}

    def read(labels: Any, name: str) -> Targets:
        return _by_name(read_truth(labels, model, answers, name), names)

    def read_answers(own: Any) -> Any:
        return _by_name(read_targets(own, "predicted"), names) if names else own

    truth, predicted = read(y, "y"), read_answers(answers)
    if X_train is None and hasattr(model, "_inputs_and_sketch"):
        for note in seen_notes(*model._inputs_and_sketch(X)):
            warnings.warn(note, stacklevel=2)
    report = evaluate_predictions(
        truth,
        predicted,
        y_train=None if y_train is None else read(y_train, "y_train"),
        predicted_train=None
        if X_train is None
        else read_answers(model.predict(X_train, **options)),
        input_keys=None
        if X_train is None
        else input_keys(_read_part(model, X), _read_part(model, X_train)),
        sample_weight=sample_weight,
        sample_weight_train=sample_weight_train,
        loss=loss,
        task=_task(model, truth),
        ranked=_ranked(model, X, names, is_matrix=is_matrix) if has_sets(truth) else None,
        order=declared_order(y),
    )
    if not demands.has_promises:
        return report
    given = answers if precision is None else model.predict(X, precision=precision, **options)
    weights = given_weights(sample_weight, len(truth))
    predicted = read_targets(predicted, "predicted")
    return with_promises(report, truth, predicted, read_answers(given), demands, weights)


def _column_names(model: Any) -> dict[int, str]:
    """Of a model that answers with a 0/1 matrix, if its training columns had names."""
    classes = list(getattr(model, "classes_", ()))
    return dict(enumerate(map(str, classes))) if are_all(classes, str) else {}


def _by_name(targets: Targets, names: dict[int, str]) -> Targets:
    """With each column's name in place of its position."""
    if not names:
        return targets
    labels = set(flatten(targets)[1].tolist())
    return translated(targets, {label: names.get(label, str(label)) for label in labels})


def _ranked(model: Any, X: Any, names: dict[int, str], *, is_matrix: bool) -> NDArray[Any] | None:
    """Each row's best labels, if the model can rank them."""
    if hasattr(model, "top_k"):
        return np.asarray(model.top_k(X, max(RANKS))[0])
    if not (is_matrix and hasattr(model, "decision_function")):
        return None
    if (scores := np.asarray(model.decision_function(X))).ndim != 2:
        return None
    best = highest(scores, max(RANKS))["position"]
    return np.array(list(names.values()), object)[best] if names else best


def _task(model: Any, truth: Targets) -> TaskName | None:
    if has_sets(truth):
        return "multilabel"
    if hasattr(model, "classes_"):
        return "classification"
    get_tags = getattr(model, "__sklearn_tags__", None)
    return "regression" if get_tags and get_tags().estimator_type == "regressor" else None


def _read_part(model: Any, X: Any) -> Any:
    """The columns that the model reads, where it finds them by name."""
    names = list(getattr(model, "feature_names_in_", ()))
    table = columns_in(X) if names and not sparse.issparse(X) else None
    if table is None or not table.keys() >= set(names):
        return X
    return np.column_stack([np.fromiter(documents_in(table[name]), object) for name in names])
