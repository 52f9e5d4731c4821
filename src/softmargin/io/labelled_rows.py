"""A file's labelled rows, for training or for testing."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Matrix
from softmargin.data.inputs import Inputs
from softmargin.data.labels import (
    Labelling,
    TaskName,
    are_classes,
    read_targets,
    task_of,
    translated,
)
from softmargin.io import label_columns as labels
from softmargin.io.label_columns import LabelFormat, LabelSieve
from softmargin.io.layout import Layout, ReadOptions
from softmargin.io.roles import ColumnChoice, Roles, choose_roles, label_columns
from softmargin.io.streams import File, name_of
from softmargin.io.svmlight import read_svmlight
from softmargin.io.tables import Table, detect_format, read_table
from softmargin.system.errors import OptionError

MAX_CELLS_IN_AN_EXCERPT = 8


@dataclass(frozen=True, eq=False)
class LabelledRows:
    name: str
    layout: Layout
    inputs: Inputs
    label_format: LabelFormat
    labelling: Labelling
    spellings: dict[Any, str] = field(default_factory=dict)  # of the labels
    table: Table | None = None  # of the same rows; none for svmlight
    roles: Roles | None = None
    times: NDArray[Any] | None = None
    groups: list[str | None] | None = None
    notes: list[str] = field(default_factory=list)

    def place(self, row: int) -> str:
        return f"row {row + 1}" if self.table is None else self.table.place(row)

    def excerpt(self, row: int) -> str:
        if self.inputs.fields:
            return self.inputs.fields[0][row][:1000]
        cells = list(self.inputs.cells.items())[:MAX_CELLS_IN_AN_EXCERPT]
        return ", ".join(f"{name} = {column[row]}" for name, column in cells)


def rows_to_train_on(file: File, named: ColumnChoice, reading: ReadOptions) -> LabelledRows:
    """A stream must be seekable."""
    format = reading.get("format") or detect_format(file, encoding=reading.get("encoding"))
    if hasattr(file, "seek"):
        file.seek(0)
    if format == "svmlight":
        refuse_columns(file, named)
        return _svmlight_rows(file, Layout(), named.task)
    table = read_table(file, expect=named.names, **reading)
    return table_rows(table, label_format_of(table, named), named)


def label_format_of(table: Table, named: ColumnChoice) -> LabelFormat:
    return labels.label_format(
        table, label_columns(table, named), named.task, named.label_separator
    )


def refuse_columns(file: File, named: ColumnChoice) -> None:
    if named.names or named.label_separator:
        raise OptionError(f"{name_of(file)} is an svmlight file, which has no named columns.")


def table_rows(table: Table, format: LabelFormat, named: ColumnChoice) -> LabelledRows:
    # A row of totals is left out, and must not decide what the other columns hold.
    table, values, notes = _sifted(table, format)
    if format.task == "classification":
        notes += labels.doubtful_classes(table, values)
    roles = choose_roles(table, replace(named, label=format.columns))
    layout = Layout.for_roles(roles)
    return LabelledRows(
        table.name,
        layout,
        layout.inputs(table),
        format,
        *labels.labelling_of(values, format),
        table,
        roles,
        times_in(table, roles, is_named=bool(named.time)),
        groups_in(table, roles),
        notes + roles.notes,
    )


def matching_rows(
    file: File, layout: Layout, like: LabelFormat, known: Iterable[Any], reading: ReadOptions
) -> LabelledRows:
    """The same columns from another file, which may write the `known` labels in another way."""
    if layout.width:
        layout.check_format(file, reading)
        return _svmlight_rows(file, layout, like.task)
    table = read_table(file, expect=layout.names, **reading)
    layout = layout.fitted_to(table)
    columns = label_columns(table, ColumnChoice(like.columns, features=layout.names))
    format = labels.label_format_like(table, replace(like, columns=columns), set(map(str, known)))
    table, values, notes = _sifted(table, format)
    labelling, _ = labels.labelling_of(values, format)
    if len(columns) > 1:  # Their names may differ in case.
        names = dict(zip(columns, like.columns, strict=True))
        labelling = labelling._replace(targets=translated(labelling.targets, names))
    return LabelledRows(
        table.name, layout, layout.inputs(table), format, labelling, table=table, notes=notes
    )


def matrix_rows(name: str, X: Any, y: Any, layout: Layout, task: TaskName | None) -> LabelledRows:
    if min(X.shape) == 0:
        raise ValueError(f"{name} has no rows, or no features.")
    if isinstance(y, list):
        y = [frozenset(int(n) if n.is_integer() else n for n in numbers) for numbers in y]
    task = task_of(targets := read_targets(y, "the labels"), task)
    if task == "classification" and are_classes(targets):
        targets = targets.astype(np.int64)
    layout = Layout(width=X.shape[1], first_index=layout.first_index)
    labelling = Labelling(targets, task == "regression", name=name)
    return LabelledRows(
        name, layout, Inputs([], matrix=Matrix.of(X)), LabelFormat((), task), labelling
    )


def times_in(table: Table, roles: Roles, *, is_named: bool) -> NDArray[Any] | None:
    try:
        return table.times(roles.time) if roles.time else None
    except ValueError as error:
        hint = "" if is_named else " To split at random, pass `time=False`."
        raise ValueError(f"{error}{hint}") from None


def groups_in(table: Table, roles: Roles) -> list[str | None] | None:
    return [cell.strip() or None for cell in table.texts(roles.group)] if roles.group else None


def no_label_error(table: Table, format: LabelFormat) -> ValueError:
    return ValueError(
        f"No row of {table.name} has a label in {', '.join(map(repr, format.columns))}."
    )


def _sifted(table: Table, format: LabelFormat) -> tuple[Table, list[Any], list[str]]:
    sieve = LabelSieve(format)
    kept, values = sieve.sift(table)
    if not values:
        raise no_label_error(table, format)
    notes = [*table.notes, *sieve.notes]
    if format.task == "regression" and labels.ends_in_total(values):
        notes.append(f"Left out {kept.place(-1)}, whose label is the total of the others.")
        return kept.take(np.arange(len(kept) - 1)), values[:-1], notes
    return kept, values, notes


def _svmlight_rows(file: File, layout: Layout, task: TaskName | None) -> LabelledRows:
    X, y = read_svmlight(
        file,
        n_features=layout.width or None,
        zero_based=layout.first_index == 0,
        multilabel=task and task == "multilabel",
    )
    return matrix_rows(name_of(file), X, y, layout, task)
