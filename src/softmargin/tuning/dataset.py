"""What a `Tuner` learns from, whether it came from a file or from Python."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from softmargin._core.arguments import Longs
from softmargin.data import duplicates
from softmargin.data.copies import find_copies
from softmargin.data.groups import group_numbers
from softmargin.data.inputs import Inputs
from softmargin.data.labels import Labelling, Targets, check_rows, has_sets, named
from softmargin.data.times import time_numbers
from softmargin.data.weights import checked_sample_weights
from softmargin.io.labelled_rows import LabelledRows
from softmargin.models.columns import Category, Number
from softmargin.models.features import Features
from softmargin.models.text_features import TextFeatures
from softmargin.tuning.tasks import Classification, MultiLabel, Task, Truth, task_for

OTHER_SHARES = 0.25  # of the rows, that would have to change their class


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
    copied_columns: tuple[str, ...]  # in which copies agree, if they may differ in the others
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

    def copy_keys(self, inputs: Inputs, keys: duplicates.Keys) -> duplicates.Hashes:
        """For other rows: what their copies share, as it is among these rows."""
        if self.copied_columns:
            return duplicates.cell_keys(inputs, self.copied_columns) | duplicates.NOT_BLANK
        texts, rows = keys
        is_text = self.text_keys != duplicates.BLANK
        distinct = (len(np.unique(own[is_text])) for own in (self.text_keys, self.copies))
        is_by_text = self.inputs.fields and operator.eq(*distinct)
        return np.where(texts == duplicates.BLANK, rows, texts) if is_by_text else rows

    @property
    def own_copy_keys(self) -> duplicates.Hashes:
        return self.copy_keys(self.inputs, (self.text_keys, self.keys))

    def truth(self, rows: Longs) -> Truth:
        return self.task.truth(rows)._replace(is_blank=is_blank(self.inputs, self.text_keys[rows]))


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
    copies, by_nature, columns = find_copies(inputs, (text_keys, keys), task.strata.astype(np.intp))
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
        columns,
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
    truth = data.task.truth_of(targets)._replace(is_blank=is_blank(inputs, text_keys))
    rows, notes = np.arange(inputs.size), []
    if not data.repeats_by_nature:
        own, known = duplicates.key_numbers(
            data.copy_keys(inputs, (text_keys, keys)), data.own_copy_keys
        )
        rows = np.unique(own, return_index=True)[1]
        rows = np.sort(rows[~np.isin(own[rows], known)])
    if not len(rows):
        raise ValueError("Every validation row is a copy of a training row.")
    if repeated := inputs.size - len(rows):
        notes.append(
            f"{repeated:,} of {inputs.size:,} validation rows are copies of training rows or of "
            "each other, and are left out."
        )
    truth = truth.take(rows)
    notes += _label_notes(data.task, truth)
    validation = ValidationRows(inputs.take(rows), truth)
    return replace(data, validation=validation, notes=(*data.notes, *notes))


def _label_notes(task: Task, truth: Truth) -> Iterator[str]:
    """On how the validation's labels differ from training's."""
    if isinstance(task, MultiLabel):
        counts, lacking = truth.values.sum(axis=0), int(np.count_nonzero(truth.lacking))
    elif isinstance(task, Classification):
        *known, lacking = np.bincount(truth.values, minlength=len(task.classes) + 1).tolist()
        counts = np.array(known)
    else:
        return
    if not counts.any():
        raise ValueError("No validation row has a label that training has.")
    if lacking:
        yield (
            f"{lacking:,} of {len(truth.values):,} validation rows have a label that training "
            "lacks, which counts as an error."
        )
    if not isinstance(task, Classification):
        return
    if np.count_nonzero(counts) == 1:
        only = named(task.classes[counts > 0].tolist())
        raise ValueError(
            f"The validation rows need at least 2 of the classes, but have only {only}."
        )
    if not counts.all():
        yield f"No validation row has {named(task.classes[counts == 0].tolist())}."
    if np.abs(counts / counts.sum() - task.shares).sum() > 2 * OTHER_SHARES:
        yield (
            "The classes have other shares of the validation rows than of the training rows. "
            "Probabilities and thresholds follow the validation rows."
        )


def is_blank(inputs: Inputs, text_keys: duplicates.Hashes) -> NDArray[np.bool_]:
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
