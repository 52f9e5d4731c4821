"""A file's labelled rows, read a batch at a time, after one pass that surveys its labels."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from softmargin.data.labels import TaskName, task_of
from softmargin.io import labelled_rows
from softmargin.io.label_columns import LabelFormat, LabelSieve
from softmargin.io.layout import ReadOptions
from softmargin.io.roles import ColumnChoice, label_columns
from softmargin.io.svmlight import read_svmlight_batches
from softmargin.io.tables import Table, read_batches

MAX_DISTINCT = 50_000  # cells of labels, at which a table's survey has seen enough
REPEATS = 10  # Labels that recur this often on average are classes to `task_of`.


class Batch(NamedTuple):
    """Labelled rows: a table's, or an svmlight file's matrix."""

    source: Any
    targets: list[Any]  # a label, or a tuple of them, for each row


class TableBatches:
    def __init__(self, path: Path, named: ColumnChoice, reading: ReadOptions) -> None:
        self._path, self._named, self._reading = path, named, reading
        self.notes: list[str] = []  # on the latest pass
        self.format, self.classes = self._survey()
        self.task = self.format.task

    def __iter__(self) -> Iterator[Batch]:
        sieve = LabelSieve(self.format)
        for table in self._tables():
            yield Batch(*sieve.sift(table))
        self.notes = sieve.notes

    def _tables(self) -> Iterator[Table]:
        return read_batches(self._path, expect=self._named.names, **self._reading)

    def _survey(self) -> tuple[LabelFormat, int]:
        """Each distinct cell is kept once, so one that comes late counts as it would in memory."""
        tables = self._tables()
        first = next(tables)
        columns = label_columns(first, self._named)
        named = replace(self._named, label=columns)
        if len(columns) > 1:
            return labelled_rows.label_format_of(first, named), len(columns)

        counts: Counter[str] = Counter()
        examples = []
        for table in chain([first], tables):
            cells = table.texts(columns[0])
            new = {cell: row for row, cell in enumerate(cells) if cell not in counts}
            counts.update(cells)
            examples.append(Table.joined([table.select(columns).take(list(new.values()))]))
            if len(counts) > MAX_DISTINCT:
                break
        distinct = Table.joined(examples)
        format = labelled_rows.label_format_of(distinct.take(_in_proportion(counts)), named)
        _, targets = LabelSieve(format).sift(distinct)
        return format, len({*(chain(*targets) if format.task == "multilabel" else targets)})


class MatrixBatches:
    def __init__(self, path: Path, named: ColumnChoice) -> None:
        labelled_rows.refuse_columns(path, named)
        self._path, self.notes = path, list[str]()
        self.rows = self.width = self.entries = 0
        counts: Counter[float] = Counter()
        task = named.task
        for X, y in read_svmlight_batches(path, multilabel=True):
            self.rows, self.entries = self.rows + X.shape[0], self.entries + X.nnz
            self.width = max(self.width, X.shape[1])
            if not task and max(map(len, y), default=0) > 1:
                task = "multilabel"
            if len(counts) <= MAX_DISTINCT:
                counts.update(chain(*y))
        if not self.rows:
            raise ValueError(f"{path} has no rows.")
        if not counts:
            raise ValueError(f"No row of {path} has a label.")
        self.classes = len(counts)
        self.task: TaskName = task or task_of(np.array(list(counts))[_in_proportion(counts)])

    def __iter__(self) -> Iterator[Batch]:
        for X, y in read_svmlight_batches(self._path, multilabel=self.task == "multilabel"):
            X.resize(X.shape[0], self.width)
            yield Batch(X, list(map(tuple, y)) if isinstance(y, list) else y.tolist())


def _in_proportion(counts: Counter[Any]) -> list[int]:
    """The positions of the distinct labels, repeated enough to show how often they recur."""
    scale = min(1, REPEATS * len(counts) / max(counts.total(), 1))
    return [at for at, count in enumerate(counts.values()) for _ in range(math.ceil(scale * count))]
