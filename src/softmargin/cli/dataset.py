"""A file's labelled rows, for training or for testing."""

import io
import re
import sys
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Longs, Matrix
from softmargin.cli.layout import Layout, table_options
from softmargin.cli.options import Columns, Reading, UsageError
from softmargin.cli.outputs import input_file, is_pipe
from softmargin.cli.roles import NUMBER, Roles, choose_label, choose_roles, evident_label
from softmargin.io.streams import File, name_of
from softmargin.io.svmlight import read_svmlight
from softmargin.io.tables import Table, detect_format, read_table
from softmargin.models.features import Rows
from softmargin.training.keys import group_numbers
from softmargin.training.targets import Targets, Task, read_targets, task_of

SEPARATORS = "|;,"
MOST_NAMED = 8


@dataclass(frozen=True)
class Labels:
    """Where the labels are, and how they are read."""

    column: str | None
    task: Task
    separator: str | None = None


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    layout: Layout
    labels: Labels
    inputs: Rows
    targets: Targets
    table: Table | None = None  # of the same rows; none for svmlight
    times: NDArray[Any] | None = None
    groups: Longs | None = None
    facts: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    roles: Roles | None = None

    def place(self, row: int) -> str:
        return f"row {row + 1}" if self.table is None else self.table.place(row)

    def excerpt(self, row: int) -> str:
        if self.inputs.fields:
            return self.inputs.fields[0][row][:1000]
        cells = list(self.inputs.cells.items())[:MOST_NAMED]
        return ", ".join(f"{name} = {column[row]}" for name, column in cells)


def training_data(path: Path, named: Columns, reading: Reading) -> Dataset:
    fresh = _rereadable(path)
    if (reading.input_format or detect_format(fresh(), encoding=reading.encoding)) == "svmlight":
        refuse_columns(path, named)
        return _svmlight_data(fresh(), Layout(), named.task)
    table = read_table(fresh(), **table_options(reading, named.names))
    return table_data(table, labels_of(table, named), named)


def refuse_columns(path: Path, named: Columns) -> None:
    if named != Columns(task=named.task, no_time=named.no_time):
        raise UsageError(f"{path} is an svmlight file, which has no named columns.")


def table_data(table: Table, labels: Labels, named: Columns) -> Dataset:
    # A row of totals has no label, and must not decide what the other columns hold.
    table, targets, notes = _labelled(table, labels)
    notes += _doubts(table, labels, targets)
    roles = choose_roles(table, replace(named, label=labels.column))
    layout = Layout(tuple(roles.text), tuple(roles.numbers), tuple(roles.categories))
    groups = [cell.strip() or None for cell in table.texts(roles.group)] if roles.group else None
    return Dataset(
        table.name,
        layout,
        labels,
        layout.rows(table),
        targets,
        table,
        _times(table, roles.time, is_named=bool(named.time)) if roles.time else None,
        None if groups is None else group_numbers(groups),
        _facts(table, roles, labels),
        notes,
        roles,
    )


def matching_data(path: Path, layout: Layout, labels: Labels, reading: Reading) -> Dataset:
    """The same columns from another file."""
    if layout.width:
        layout.check_format(path, reading)
        return _svmlight_data(input_file(path), layout, labels.task)
    table = read_table(input_file(path), **table_options(reading, layout.names))
    layout = layout.fitted_to(table)
    others = [name for name in table.names if name not in map(table.find, layout.names)]
    column = table.find(labels.column) if labels.column else evident_label(table, others)
    labels = Labels(column, labels.task, labels.separator or "|")
    table, targets, notes = _labelled(table, labels)
    return Dataset(table.name, layout, labels, layout.rows(table), targets, table, notes=notes)


def _rereadable(path: Path) -> Callable[[], File]:
    """Gives the input from its start. A pipe is kept, or telling its format would use it up."""
    if not is_pipe(path):
        return lambda: path
    file = input_file(path)
    content = path.read_bytes() if file is path else sys.stdin.buffer.read()

    def fresh() -> File:
        stream = io.BytesIO(content)
        stream.name = name_of(file)
        return stream

    return fresh


def _svmlight_data(file: File, layout: Layout, task: Task | None) -> Dataset:
    X, y = read_svmlight(
        file,
        n_features=layout.width or None,
        zero_based=layout.first_index == 0,
        multilabel=task and task == "multilabel",
    )
    return matrix_data(name_of(file), X, y, layout, task)


def matrix_data(name: str, X: Any, y: Any, layout: Layout, task: Task | None) -> Dataset:
    if min(X.shape) == 0:
        raise ValueError(f"{name} has no rows, or no features.")
    if isinstance(y, list):
        y = [[_whole(label) for label in labels] for labels in y]
    task = task_of(targets := read_targets(y, "the labels"), task)
    if task == "classification" and not (targets % 1).any() and np.abs(targets).max() < 2**53:
        targets = targets.astype(np.int64)
    facts = {"Label": task, "Features": f"svmlight indices up to {X.shape[1] - 1:,}, as they are"}
    layout = Layout(width=X.shape[1], first_index=layout.first_index)
    inputs = Rows([], matrix=Matrix.of(X))
    return Dataset(name, layout, Labels(None, task), inputs, targets, facts=facts)


def _whole(number: float) -> float:
    return int(number) if number.is_integer() else number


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


def _evident_separator(cells: set[str], task: Task | None) -> str | None:
    """One whose parts also occur as whole labels, unlike those of "Food, drink"."""
    for separator in SEPARATORS:
        parts = {
            part.strip() for cell in cells if separator in cell for part in cell.split(separator)
        }
        if parts and (task or len(parts & cells) > len(parts) / 2):
            return separator
    return None


def label_values(table: Table, labels: Labels) -> tuple[Any, Longs]:
    """What each row has for a label, and the rows in which that is one."""
    assert labels.column
    values: Any
    if labels.task == "regression":
        values = table.numbers(labels.column)
        rows = np.flatnonzero(~np.isnan(values))
    elif labels.task == "classification":
        values = list(map(_tidy, table.texts(labels.column)))
        rows = np.flatnonzero(np.fromiter(map(bool, values), bool))
    else:
        values, rows = _label_lists(table, labels.column, labels.separator)
    return values, rows


def unlabelled_note(count: int, total: int, first: str) -> str:
    return f"{count:,} of {total:,} rows have no label and are left out. The first is {first}."


def _labelled(table: Table, labels: Labels) -> tuple[Table, Targets, list[str]]:
    """The rows that have a label, their labels, and what is to be said of the others."""
    values, rows = label_values(table, labels)
    if len(rows) == 0:
        raise ValueError(f"No row of {table.name} has a label in {labels.column!r}.")
    notes = list(table.notes)
    if len(rows) < len(table):
        first = table.place(int(np.setdiff1d(np.arange(len(table)), rows)[0]))
        notes.append(unlabelled_note(len(table) - len(rows), len(table), first))
        table, values = table.take(rows), [values[row] for row in rows]
    return table, read_targets(values, "the labels"), notes


def _doubts(table: Table, labels: Labels, targets: Targets) -> Iterator[str]:
    """Of classes that are probably not meant to be such."""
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


def _tidy(label: str) -> str:
    """Labels that look the same are the same."""
    return unicodedata.normalize("NFC", label.strip())


def _label_lists(table: Table, column: str, separator: str | None) -> tuple[list[list[str]], Longs]:
    """An empty list is a row with no labels. An empty cell is one that nobody labelled."""
    cells, is_list = table.texts(column), table.kind(column) == "list"
    split: Callable[[str], list[str]] = re.compile(re.escape(separator or "|")).split
    lists = table.lists(column) if is_list else map(split, cells)
    values = [list(filter(None, map(_tidy, labels))) for labels in lists]
    return values, np.flatnonzero([is_list or bool(labels) for labels in values])


def _times(table: Table, column: str, *, is_named: bool) -> NDArray[Any]:
    try:
        return table.times(column)
    except ValueError as error:
        hint = "" if is_named else " To split at random, pass --no-time."
        raise ValueError(f"{error}{hint}") from None


def _facts(table: Table, roles: Roles, labels: Labels) -> dict[str, str]:
    used = {roles.label, roles.time, roles.group, *roles.text, *roles.numbers, *roles.categories}
    several = f"several labels, parted by {labels.separator!r}" if labels.separator else labels.task
    facts = {
        "Label": f"{roles.label} ({several})",
        "Text": listed(roles.text),
        "Numbers": listed(roles.numbers),
        "Categories": listed(roles.categories),
        "Time": roles.time,
        "Group": roles.group,
        "Not used": listed([name for name in table.names if name not in used]),
    }
    return {name: fact for name, fact in facts.items() if fact}


def listed(names: list[Any]) -> str:
    more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return ", ".join(map(str, names[:MOST_NAMED])) + more
