"""What a `Tuner` learns from, whether it came from a file or from Python."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from softmargin._core.arguments import Longs
from softmargin.data import duplicates
from softmargin.data.copies import find_copies
from softmargin.data.groups import group_numbers
from softmargin.data.inputs import Inputs
from softmargin.data.labels import Labelling, Targets, check_rows, has_sets
from softmargin.data.times import time_numbers
from softmargin.data.weights import checked_sample_weights
from softmargin.io.labelled_rows import LabelledRows
from softmargin.models.columns import Category, Number
from softmargin.models.features import Features
from softmargin.models.text_features import TextFeatures
from softmargin.tuning.tasks import Classification, MultiLabel, Task, Truth, task_for


class ValidationRows(NamedTuple):
    """The user's own, which are never trained on."""

    inputs: Inputs
    truth: Truth


@dataclass(frozen=True, eq=False)
class Dataset:
    inputs: Inputs
    text_columns: tuple[str, ...]
    task: Task
    text_keys: duplicates.Hashes
    keys: duplicates.Hashes  # of the whole rows
    copies: Longs  # a number for each row, which its copies share
    repeats_by_nature: bool  # so that new rows will equal these
    groups: Longs | None
    times: NDArray[Any] | None
    origins: Longs  # each row's number in the source, which may also have rows of no weight
    notes: tuple[str, ...]
    validation: ValidationRows | None = None

    @property
    def outline(self) -> Features:
        """Unfitted features, which tell how to read other rows as these were read."""
        inputs = self.inputs
        columns = (
            Category(name, (), 0) if cells.dtype == object else Number(name, 0, 0, 0)
            for name, cells in inputs.cells.items()
        )
        text = TextFeatures(self.text_columns, ()) if inputs.fields else None
        return Features(text, tuple(columns), inputs.matrix.shape[1] if inputs.matrix else 0)

    def truth(self, rows: Longs) -> Truth:
        return self.task.truth(rows)._replace(is_blank=_is_blank(self.inputs, self.text_keys[rows]))


def dataset_of(
    inputs: Inputs,
    text_columns: tuple[str, ...],
    labelling: Labelling,
    *,
    aim: str,
    threads: int,
    sample_weight: ArrayLike | None = None,
    groups: Any = None,
    time: Any = None,
) -> Dataset:
    """Rows of weight 0 are dropped."""
    targets = labelling.targets
    times = None if time is None else time_numbers(time)
    groups = None if groups is None else group_numbers(groups)
    check_rows(targets, inputs.size, "X")
    for name, column in {"time": times, "groups": groups}.items():
        if column is not None:
            check_rows(targets, len(column), name)

    weights = checked_sample_weights(sample_weight, len(targets))
    rows = np.flatnonzero(weights)
    if len(rows) < len(weights):
        inputs, labelling = inputs.take(rows), labelling._replace(targets=targets[rows])
        groups, times = (None if column is None else column[rows] for column in (groups, times))
    task = task_for(labelling, weights[rows] / np.median(weights[rows]), aim)

    text_keys, keys = duplicates.row_keys(inputs, threads)
    copies, by_nature = find_copies(inputs, (text_keys, keys), task.strata.astype(np.intp))
    notes = []
    if inputs.fields and (blank := np.count_nonzero(text_keys == duplicates.BLANK)):
        notes.append(f"{blank:,} of {len(rows):,} rows have a blank text.")
    if repeated := len(rows) - int(copies.max()) - 1:
        notes.append(
            f"{repeated:,} of {len(rows):,} rows are copies of others. They are all trained on, "
            "but a row is judged only once, and never by a model that has seen a copy of it."
        )
    return Dataset(
        inputs,
        text_columns,
        task,
        text_keys,
        keys,
        copies,
        by_nature,
        groups,
        times,
        rows,
        tuple(notes),
    )


def with_validation(data: Dataset, inputs: Inputs, targets: Targets, threads: int) -> Dataset:
    """Copies of training rows are left out, and each other row is judged once."""
    check_rows(targets, inputs.size, "the validation's X")
    if has_sets(targets) != isinstance(data.task, MultiLabel):
        raise ValueError("Either training and validation both have lists of labels, or neither.")
    text_keys, keys = duplicates.row_keys(inputs, threads)
    truth = data.task.truth_of(targets)._replace(is_blank=_is_blank(inputs, text_keys))
    rows, notes = np.arange(inputs.size), []
    if not data.repeats_by_nature:
        known = data.keys
        if inputs.fields and len(np.unique(data.text_keys)) > data.copies.max():  # as in training
            known, keys = data.text_keys, np.where(truth.is_blank, keys, text_keys)
        rows = np.unique(keys, return_index=True)[1]
        rows = np.sort(rows[~np.isin(keys[rows], known)])
    if not len(rows):
        raise ValueError("Every validation row is a copy of a training row.")
    if repeated := inputs.size - len(rows):
        notes.append(
            f"{repeated:,} of {inputs.size:,} validation rows are copies of training rows or of "
            "each other, and are left out."
        )
    truth = truth.take(rows)
    is_single = isinstance(data.task, Classification)
    lacking = truth.values == len(data.task.classes) if is_single else truth.lacking
    if lacking.all() and (is_single or not truth.values.any()):
        raise ValueError("No validation row has a label that training has.")
    if count := np.count_nonzero(lacking):
        notes.append(
            f"{count:,} of {len(rows):,} validation rows have a label that training lacks, which "
            "counts as an error."
        )
    validation = ValidationRows(inputs.take(rows), truth)
    return replace(data, validation=validation, notes=(*data.notes, *notes))


def _is_blank(inputs: Inputs, text_keys: duplicates.Hashes) -> NDArray[np.bool_]:
    return np.asarray((text_keys == duplicates.BLANK) & bool(inputs.fields and not inputs.cells))


def dataset_of_file(rows: LabelledRows, aim: str, threads: int) -> Dataset:
    return dataset_of(
        rows.inputs,
        rows.layout.text,
        rows.labelling,
        aim=aim,
        threads=threads,
        groups=rows.groups,
        time=rows.times,
    )
