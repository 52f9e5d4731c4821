"""Training, validation and test rows."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softmargin.data.groups import Numbers, group_numbers
from softmargin.data.labels import (
    Targets,
    TaskName,
    encode,
    flatten,
    named,
    plain,
    read_targets,
    task_of,
)
from softmargin.data.splits import LEFT_OUT, assign_parts, rarest_labels
from softmargin.data.times import time_numbers


class _Parts(NamedTuple):
    train: Numbers
    validation: Numbers
    test: Numbers


class Split(_Parts):
    """The ascending row numbers of ``train``, ``validation`` and ``test``.

    Attributes
    ----------
    n_left_out : int
        Rows in no part, because their group began in an earlier one.
    unseen_classes : list
        Classes of validation or test rows that no training row has.
    """

    n_left_out: int
    unseen_classes: list[Any]


def split(
    y: Any,
    time: Any = None,
    groups: Any = None,
    *,
    shares: Sequence[float] = (0.8, 0.1, 0.1),
    task: TaskName | None = None,
    random_state: int | None = None,
) -> Split:
    """Divide the rows into a `Split`: ``train, validation, test = split(y)``.

    Parameters
    ----------
    y : column of classes, numbers or lists of labels
        Classes are stratified, and lists by their rarest label.
    time : column of numbers, dates or strings that spell them, optional
        Makes each part strictly later than the one before, instead of random.
    groups : column of keys, optional
        Rows with one key stay in one part. With ``time``, a group's later rows are left out.
    shares : three numbers
        The relative sizes of the parts. The second or third may be 0.
    task : "classification", "regression" or "multilabel", optional
        Settles whether whole numbers in y are classes.
    random_state : int, optional
        None is a fixed seed.
    """
    if np.shape(shares) != (3,):
        raise ValueError(f"shares must be three numbers, one for each part, but got {shares!r}.")
    result = _split(
        read_targets(y, "y"),
        None if time is None else time_numbers(time),
        None if groups is None else group_numbers(groups),
        shares,
        task,
        random_state or 0,
    )
    for caveat in _caveats(result, shares):
        warnings.warn(caveat, stacklevel=2)
    return result


def _split(
    targets: Targets,
    times: NDArray[Any] | None,
    groups: Numbers | None,
    shares: Sequence[float],
    task: TaskName | None,
    seed: int,
) -> Split:
    is_regression = task_of(targets, task) == "regression"
    rows, labels = flatten(np.zeros(len(targets), np.intp) if is_regression else targets)
    classes, codes = encode(labels)
    parts = assign_parts(
        codes if labels is targets else rarest_labels(rows, codes, len(targets)),
        shares,
        times=times,
        groups=groups,
        seed=seed,
    )
    result = Split(*(np.flatnonzero(parts == part) for part in range(3)))
    result.n_left_out = int(np.count_nonzero(parts == LEFT_OUT))
    is_unseen = np.zeros(len(classes), bool)
    is_unseen[codes[parts[rows] > 0]] = True
    is_unseen[codes[parts[rows] == 0]] = False
    result.unseen_classes = [plain(name) for name in classes[is_unseen]]
    return result


def _caveats(result: Split, shares: Sequence[float]) -> Iterator[str]:
    if result.n_left_out:
        yield (
            f"{result.n_left_out:,} row(s) are left out of validation and test, "
            "because their groups began in an earlier part."
        )
    if unseen := result.unseen_classes:
        yield f"{len(unseen):,} class(es) first occur after the training part: {named(unseen)}."
    for name, rows, share in zip(result._fields, result, shares, strict=True):
        if share > 0 and len(rows) == 0:
            yield (
                f"The {name} part is empty: there are too few groups, distinct times, "
                "or rows of each class."
            )
