"""What a `Tuner` learns from, whether it came from a file or from Python."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from softmargin._core.arguments import Longs
from softmargin.data import duplicates
from softmargin.data.copies import find_copies
from softmargin.data.groups import group_numbers
from softmargin.data.inputs import Inputs
from softmargin.data.labels import Labelling, check_rows
from softmargin.data.times import time_numbers
from softmargin.data.weights import checked_sample_weights
from softmargin.io.labelled_rows import LabelledRows
from softmargin.tuning.tasks import Task, task_for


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
