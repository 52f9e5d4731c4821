"""A table's labels: how they are written, which rows have one, and what each one is."""

import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin.data import joined_labels
from softmargin.data.labels import Labelling, TaskName, is_matrix_of_lists, task_of, translated
from softmargin.data.spellings import tidy, typed, value_of
from softmargin.io.column_traits import NUMBER
from softmargin.io.tables import Table
from softmargin.system.errors import OptionError

PLACEHOLDERS = ("?", "nan", "null", "n/a", "#n/a", "\\n")
CODE = re.compile(r"[A-Z]{2,5}")
MIN_SUMMED, ROUNDING = 10, 1e-3  # A sheet sums exact values, and shows rounded ones.
TAG_NUMBER = re.compile(r"0|[1-9][0-9]*")
MARKS = {"yes": True, "y": True, "x": True, "no": False, "n": False}  # besides 0, 1, true and false


@dataclass(frozen=True)
class LabelFormat:
    """Several `columns` mark a label each. So do the `positions` of a list such as [0, 1, 1]."""

    columns: tuple[str, ...]
    task: TaskName
    separator: str | None = None  # of the labels in a text, unless that is a printed list
    positions: int = 0

    @property
    def name(self) -> str:
        return f"The column {self.columns[0]!r}" if len(self.columns) == 1 else "The label columns"

    def __str__(self) -> str:
        several = f"several labels, parted by {self.separator!r}" if self.separator else self.task
        return f"{', '.join(self.columns)} ({several})"


def label_format(
    table: Table, columns: tuple[str, ...], task: TaskName | None, separator: str | None
) -> LabelFormat:
    """`task` and `separator` are the user's, if given."""
    if len(table) == 0:
        raise ValueError(f"{table.name} has no rows.")
    if task not in (None, "multilabel") and (separator or len(columns) > 1):
        option = "`label_separator`" if separator else "More than one `label`"
        raise OptionError(f"{option} is for several labels a row, not for {task}.")
    if len(columns) > 1 or separator or task not in (None, "multilabel"):
        return LabelFormat(columns, task or "multilabel", separator)

    (column,), kind = columns, table.kind(columns[0])
    if table.format == "fasttext" and not task and max(map(len, table.lists(column))) <= 1:
        return LabelFormat(columns, "classification")
    texts = set() if kind == "list" else set(map(str.strip, table.texts(column))) - {""}
    if kind != "list" and not joined_labels.are_printed_lists(texts):
        separator = _separator(table, column, texts, has_several=bool(task))
        if not separator and not task:
            numbers = table.numbers(column) if kind == "number" else np.zeros(1)
            return LabelFormat(columns, task_of(numbers[~np.isnan(numbers)]))
    format = LabelFormat(columns, "multilabel", separator)
    lists = [list(map(value_of, row)) for row in compress(*_lists(table, format))]
    return replace(format, positions=len(lists[0])) if is_matrix_of_lists(lists) else format


def label_format_like(table: Table, like: LabelFormat, known: set[str]) -> LabelFormat:
    """For a test file, whose few rows may not show what the training file did."""
    format = label_format(table, like.columns, like.task, None)
    if format.separator and any(format.separator in label for label in known):
        format = replace(format, separator=None)
    if like.separator and table.kind(like.columns[0]) != "list":
        texts = set(map(str.strip, table.texts(like.columns[0]))) - {""}
        other = joined_labels.joining_of(texts)
        differs = (other and other.is_evident) or joined_labels.are_printed_lists(texts)
        if not differs or any(like.separator in text for text in texts if format.separator):
            format = replace(format, separator=like.separator)
    return replace(format, positions=like.positions or format.positions)


def _separator(table: Table, column: str, texts: set[str], has_several: bool) -> str | None:
    is_number = table.kind(column) == "number"
    if not has_several and is_number and not all(map(_could_be_tags, texts)):
        return None
    if (joining := joined_labels.joining_of(texts, has_several=has_several)) is None:
        return None
    if has_several or (joining.is_evident and not is_number):
        return joining.mark
    one, task = ("number", "regression") if is_number else ("class", "classification")
    raise OptionError(
        f"In {table.name}, a label in {column!r} such as {joining.example[:60]!r} could be one "
        f'{one} or several labels. Pass `task="{task}"` or `label_separator="{joining.mark}"`.'
    )


def _could_be_tags(number: str) -> bool:
    """3,5 could be, but not 3.5, 5,5 or 3,05."""
    parts = number.split(",")
    return len(set(parts)) == len(parts) and all(map(TAG_NUMBER.fullmatch, parts))


class LabelSieve:
    """Keeps the labelled rows of one table after another, and counts the rest."""

    def __init__(self, format: LabelFormat) -> None:
        self.format = format
        self._rows = self._dropped = 0
        self._first_dropped = ""

    def sift(self, table: Table) -> tuple[Table, list[Any]]:
        """The rows that have a label. Each has a number, a text or a tuple of texts."""
        values, has_label = self._values(table)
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

    def _values(self, table: Table) -> tuple[list[Any], NDArray[np.bool_]]:
        format = self.format
        if format.task == "regression":
            numbers = table.numbers(format.columns[0])
            return numbers.tolist(), ~np.isnan(numbers)
        if format.task == "classification":
            cells = table.texts(format.columns[0])
            classes = list(map({cell: tidy(cell) for cell in set(cells)}.__getitem__, cells))
            return classes, np.fromiter(map(bool, classes), bool, len(classes))
        if len(format.columns) > 1:
            return _marked_columns(table, format.columns)
        lists, has_label = _lists(table, format)
        if format.positions:
            lists = [
                _marked_positions(table, row, marks, format.positions) if has_label[row] else ()
                for row, marks in enumerate(lists)
            ]
        return lists, has_label


def _lists(table: Table, format: LabelFormat) -> tuple[list[tuple[str, ...]], NDArray[np.bool_]]:
    """An empty list is a row with no labels. An empty cell is one that nobody labelled."""
    (column,), mark = format.columns, format.separator
    if table.kind(column) == "list":
        lists = [tuple(map(tidy, items)) for items in table.lists(column)]
        for item in next(filter(None, lists), ()):
            joined_labels.refuse_nested(item)
        return lists, ~table.is_null(column)
    texts = list(map(tidy, table.texts(column)))
    distinct = set(texts) - {""}
    if not mark and any(map(joined_labels.is_printed_list, distinct)):
        labelled = (text for text in distinct if text.lower() not in joined_labels.NO_LIST)
        items = {text: joined_labels.printed_items(text) for text in labelled}
    else:
        items = {text: joined_labels.split_at(mark or "|", text) for text in distinct}
    has_label = np.fromiter(map(items.__contains__, texts), bool, len(texts))
    return [tuple(items.get(text, ())) for text in texts], has_label


def _marked_positions(
    table: Table, row: int, marks: tuple[str, ...], width: int
) -> tuple[str, ...]:
    values = list(map(value_of, marks))
    if len(values) != width or not set(values) <= {0, 1}:
        raise ValueError(f"{table.name}, {table.place(row)}: expected {width} zeros and ones.")
    return tuple(map(str, compress(range(width), values)))


def _marked_columns(table: Table, names: tuple[str, ...]) -> tuple[list[Any], NDArray[np.bool_]]:
    marks = np.empty((len(table), len(names)))
    for at, name in enumerate(names):
        texts = table.texts(name)
        values: dict[str, Any] = {text: value_of(text.strip().lower()) for text in set(texts)}
        values = {text: MARKS.get(value, value) for text, value in values.items()}
        # Beside zeros, a blank or −1 is an unknown. Without any, it is an absent label.
        absent = np.nan if 0 in values.values() else 0
        values = {text: absent if value in ("", -1) else value for text, value in values.items()}
        if odd := [text for text, value in values.items() if value not in (0, 1, absent)]:
            row = min(map(texts.index, odd[:100]))
            raise ValueError(
                f"{table.name}, {table.place(row)}: {texts[row][:60]!r} in the label column "
                f"{name!r} is not 0 or 1."
            )
        marks[:, at] = [values[text] for text in texts]
    has_label = np.asarray(~np.isnan(marks).any(axis=1))
    return [tuple(compress(names, row)) for row in (marks == 1).tolist()], has_label


def ends_in_total(values: list[float]) -> bool:
    """Whether a regression's last label is the sum of the others, as under a spreadsheet."""
    *others, last = values
    stands_out = len(others) >= MIN_SUMMED and abs(last) > 2 * max(map(abs, others))
    return stands_out and math.isclose(last, sum(others), rel_tol=ROUNDING)


def labelling_of(values: list[Any], format: LabelFormat) -> tuple[Labelling, dict[Any, str]]:
    """From a sieve's values. Also returns how the file first spells each label."""
    if format.task == "regression":
        return Labelling(np.array(values), is_regression=True, name=format.name), {}
    texts = dict.fromkeys(chain.from_iterable(values) if format.task == "multilabel" else values)
    labels, columns = typed(texts), np.arange(format.positions) if format.positions else None
    if len(format.columns) > 1:
        labels, columns = {name: name for name in texts}, np.array(format.columns, object)
    spellings = {label: text for text, label in reversed(labels.items())}
    return Labelling(translated(values, labels), False, columns, format.name), spellings


def doubtful_classes(table: Table, values: list[str]) -> Iterator[str]:
    """Notes on classes that are probably not meant to be such."""
    classes = list(dict.fromkeys(map(str, typed(dict.fromkeys(values)).values())))
    spellings: dict[str, str] = {}
    for label in classes:
        bare = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
        if (first := spellings.setdefault(bare, label)) != label:
            yield f"The labels {first!r} and {label!r} look alike, but stay separate classes."
            break
    placeholders = [label for label in classes if label.lower() in PLACEHOLDERS]
    if list(filter(CODE.fullmatch, classes)) == ["NA"]:  # R's gap; beside EU, it is a region.
        placeholders.append("NA")
    if placeholders:
        yield f"{placeholders[0]!r} is a class. For a row without a label, empty the cell."
    words = [label for label in classes if not NUMBER.fullmatch(label)]
    if 0 < len(words) < len(classes) / 20:
        place = table.place(values.index(words[0]))
        yield f"The labels are read as classes, as {words[0]!r} on {place} is not a number."
