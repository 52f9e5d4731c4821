"""A table's column of labels: what task it sets, and which rows have a label."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin.cli.options import Columns, UsageError
from softmargin.cli.roles import NUMBER, choose_label
from softmargin.data.labels import Targets, TaskName, read_targets, task_of
from softmargin.io.tables import Table

SEPARATORS = "|;,"


@dataclass(frozen=True)
class Labels:
    """Where the labels are, and how they are read."""

    column: str | None
    task: TaskName
    separator: str | None = None


def labels_of(table: Table, named: Columns) -> Labels:
    if len(table) == 0:
        raise ValueError(f"{table.name} has no rows.")
    column = choose_label(table, named)
    task, separator, kind = named.task, named.label_separator, table.kind(column)
    if separator and task not in (None, "multilabel"):
        raise UsageError(f"--label-separator is for several labels, not for {task}.")
    if task in (None, "multilabel") and kind == "text" and not separator:
        separator = _evident_separator({cell.strip() for cell in table.texts(column)}, task)
    if task is None and (separator or kind == "list"):
        task = "multilabel"
    if task is None and kind == "number":
        numbers = table.numbers(column)
        task = task_of(numbers[~np.isnan(numbers)])
    return Labels(column, task or "classification", separator)


def _evident_separator(cells: set[str], task: TaskName | None) -> str | None:
    """One whose parts also occur as whole labels, unlike those of "Food, drink"."""
    for separator in SEPARATORS:
        parts = {
            part.strip() for cell in cells if separator in cell for part in cell.split(separator)
        }
        if parts and (task or len(parts & cells) > len(parts) / 2):
            return separator
    return None


def labelled(table: Table, labels: Labels) -> tuple[Table, Targets, list[str]]:
    """The rows that have a label, their labels, and the notes on the table and the other rows."""
    sieve = LabelSieve()
    kept, values = sieve.sift(table, labels)
    if not len(kept):
        raise no_label_error(table, labels)
    return kept, read_targets(values, "the labels"), [*table.notes, *sieve.notes]


class LabelSieve:
    """Keeps the labelled rows of one table after another, and counts the rest."""

    def __init__(self) -> None:
        self._rows = self._dropped = 0
        self._first_dropped = ""

    def sift(self, table: Table, labels: Labels) -> tuple[Table, Any]:
        """The rows that have a label, and their labels."""
        values, has_label = _values(table, labels)
        self._rows += len(table)
        if has_label.all():
            return table, values
        self._dropped += int(np.count_nonzero(~has_label))
        self._first_dropped = self._first_dropped or table.place(int(has_label.argmin()))
        return table.take(has_label), list(compress(values, has_label))

    @property
    def notes(self) -> list[str]:
        note = (
            f"{self._dropped:,} of {self._rows:,} rows have no label and are left out. "
            f"The first is {self._first_dropped}."
        )
        return [note] if self._dropped else []


def no_label_error(table: Table, labels: Labels) -> ValueError:
    return ValueError(f"No row of {table.name} has a label in {labels.column!r}.")


def doubtful_classes(table: Table, labels: Labels, targets: Targets) -> Iterator[str]:
    """Notes on classes that are probably not meant to be such."""
    if labels.task != "classification":
        return
    classes: list[str] = list(dict.fromkeys(targets.tolist()))
    spellings: dict[str, str] = {}
    for label in classes:
        bare = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
        if (first := spellings.setdefault(bare, label)) != label:
            yield f"The labels {first!r} and {label!r} look alike, but stay separate classes."
            break
    words = [label for label in classes if not NUMBER.fullmatch(label)]
    if 0 < len(words) < len(classes) / 20:
        place = table.place(targets.tolist().index(words[0]))
        yield f"The labels are read as classes, as {words[0]!r} on {place} is not a number."
    if all(label.startswith("[") and label.endswith("]") for label in classes):
        yield f"Each cell, such as {classes[0]}, is one class. Join several labels with '|'."


def _values(table: Table, labels: Labels) -> tuple[Any, NDArray[np.bool_]]:
    """What each row has for a label, and whether that is one."""
    assert labels.column
    if labels.task == "regression":
        numbers = table.numbers(labels.column)
        return numbers, ~np.isnan(numbers)
    if labels.task == "classification":
        classes = list(map(_tidy, table.texts(labels.column)))
        return classes, np.fromiter(map(bool, classes), bool)
    # An empty list is a row with no labels. An empty cell is one that nobody labelled.
    is_list = table.kind(labels.column) == "list"
    cells = (
        table.lists(labels.column)
        if is_list
        else (cell.split(labels.separator or "|") for cell in table.texts(labels.column))
    )
    lists = [list(filter(None, map(_tidy, cell))) for cell in cells]
    return lists, np.fromiter(map(bool, lists), bool) | is_list


def _tidy(label: str) -> str:
    """Labels that look the same are the same."""
    return unicodedata.normalize("NFC", label.strip())
