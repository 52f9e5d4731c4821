"""What a `Tuner` learns from, and the checks that a caller's labelled texts pass."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from softmargin._core.arguments import Longs
from softmargin.data.documents import columns_in, texts_in
from softmargin.data.groups import group_numbers
from softmargin.data.labels import check_rows, matrix_columns, read_targets
from softmargin.data.times import time_numbers
from softmargin.data.weights import checked_sample_weights
from softmargin.models.features import Inputs
from softmargin.models.text_features import fields_of
from softmargin.tuning.folds import Fold, validation_folds
from softmargin.tuning.tasks import Task, classification_of


@dataclass(frozen=True, eq=False)
class Examples:
    inputs: Inputs
    text_columns: tuple[str, ...]
    task: Task
    notes: tuple[str, ...] = ()


def checked_examples(
    X: Any, y: Any, sample_weight: Any, groups: Any, time: Any, aim: str, seed: int
) -> tuple[Examples, list[Fold], Longs]:
    """Also return their validation folds, and the rows that were kept: those with a weight."""
    table = columns_in(X)
    fields = [texts_in(X)] if table is None else fields_of(table)
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    targets = read_targets(y, "y")
    times = None if time is None else time_numbers(time)
    groups = None if groups is None else group_numbers(groups)
    for name, column in {"X": fields[0], "time": times, "groups": groups}.items():
        if column is not None:
            check_rows(targets, len(column), name)

    weights = checked_sample_weights(sample_weight, len(targets))
    rows = np.flatnonzero(weights)
    if len(rows) < len(weights):
        fields = [list(compress(field, weights)) for field in fields]
    weights = weights[rows] / np.median(weights[rows])
    task = classification_of(targets[rows], weights, aim, matrix_columns(y))
    folds, notes = validation_folds(
        task,
        group_numbers(text_keys(fields[0])),
        None if groups is None else groups[rows],
        None if times is None else times[rows],
        seed,
    )
    return Examples(Inputs(fields), tuple(table or ()), task, tuple(notes)), folds, rows


def text_keys(texts: list[str]) -> Longs:
    """Equal for copies of a text, which would flatter a model that memorises."""
    return np.fromiter((hash(text.strip().lower()) for text in texts), np.int64, len(texts))
