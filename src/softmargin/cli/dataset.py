"""A file's labelled rows, for training or for testing."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Longs, Matrix
from softmargin.cli.console import listed
from softmargin.cli.labels import Labels, doubtful_classes, labelled, labels_of
from softmargin.cli.layout import Layout, table_options
from softmargin.cli.options import Columns, Reading, UsageError
from softmargin.cli.paths import input_file, rereadable
from softmargin.cli.roles import Roles, choose_roles, evident_label
from softmargin.data.groups import group_numbers
from softmargin.data.labels import Targets, TaskName, read_targets, task_of
from softmargin.io.streams import File, name_of
from softmargin.io.svmlight import read_svmlight
from softmargin.io.tables import Table, detect_format, read_table
from softmargin.models.features import Inputs

MAX_CELLS_IN_AN_EXCERPT = 8


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    layout: Layout
    labels: Labels
    inputs: Inputs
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
        cells = list(self.inputs.cells.items())[:MAX_CELLS_IN_AN_EXCERPT]
        return ", ".join(f"{name} = {column[row]}" for name, column in cells)


def training_data(path: Path, named: Columns, reading: Reading) -> Dataset:
    fresh = rereadable(path)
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
    table, targets, notes = labelled(table, labels)
    notes += doubtful_classes(table, labels, targets)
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
    table, targets, notes = labelled(table, labels)
    return Dataset(table.name, layout, labels, layout.rows(table), targets, table, notes=notes)


def _svmlight_data(file: File, layout: Layout, task: TaskName | None) -> Dataset:
    X, y = read_svmlight(
        file,
        n_features=layout.width or None,
        zero_based=layout.first_index == 0,
        multilabel=task and task == "multilabel",
    )
    return matrix_data(name_of(file), X, y, layout, task)


def matrix_data(name: str, X: Any, y: Any, layout: Layout, task: TaskName | None) -> Dataset:
    if min(X.shape) == 0:
        raise ValueError(f"{name} has no rows, or no features.")
    if isinstance(y, list):
        y = [[_whole(label) for label in labels] for labels in y]
    task = task_of(targets := read_targets(y, "the labels"), task)
    if task == "classification" and not (targets % 1).any() and np.abs(targets).max() < 2**53:
        targets = targets.astype(np.int64)
    facts = {"Label": task, "Features": f"svmlight indices up to {X.shape[1] - 1:,}, as they are"}
    layout = Layout(width=X.shape[1], first_index=layout.first_index)
    inputs = Inputs([], matrix=Matrix.of(X))
    return Dataset(name, layout, Labels(None, task), inputs, targets, facts=facts)


def _whole(number: float) -> float:
    return int(number) if number.is_integer() else number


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
