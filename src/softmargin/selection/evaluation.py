"""Judging a fitted model on rows that it has not seen."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from softmargin.data.documents import columns_in, documents_in
from softmargin.data.duplicates import input_keys
from softmargin.data.labels import Targets, TaskName, has_sets, read_truth
from softmargin.selection.caveats import seen_notes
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
    """
    if X_train is not None and y_train is None:
        raise ValueError("X_train can be used only with its labels: pass y_train.")
    X, X_train = (list(rows) if isinstance(rows, Iterator) else rows for rows in (X, X_train))
    answers = model.predict(X)
    truth = read_truth(y, model, answers)
    if X_train is None and hasattr(model, "_inputs_and_sketch"):
        for note in seen_notes(*model._inputs_and_sketch(X)):
            warnings.warn(note, stacklevel=2)
    return evaluate_predictions(
        truth,
        answers,
        y_train=None if y_train is None else read_truth(y_train, model, answers, "y_train"),
        predicted_train=None if X_train is None else model.predict(X_train),
        input_keys=None
        if X_train is None
        else input_keys(_read_part(model, X), _read_part(model, X_train)),
        sample_weight=sample_weight,
        sample_weight_train=sample_weight_train,
        loss=loss,
        task=_task(model, truth),
    )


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
