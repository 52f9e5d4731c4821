"""The part of a large file that is kept in memory, to choose the features and settings on."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from softmargin._core.arguments import Longs
from softmargin.data.labels import check_learnable, look_like_identifiers
from softmargin.io import labelled_rows
from softmargin.io.labelled_rows import LabelledRows
from softmargin.io.layout import Layout
from softmargin.io.roles import ColumnChoice
from softmargin.io.tables import Table
from softmargin.system.errors import OptionError
from softmargin.tuning.batches import MAX_DISTINCT, Batch, MatrixBatches
from softmargin.tuning.disk_sizes import Batches


class ClassCounts(Counter[Any]):
    def add(self, targets: list[Any]) -> list[int]:
        """Count the labels of more rows. Returns the rows that bring a new class."""
        firsts = dict(zip(reversed(targets), reversed(range(len(targets))), strict=True))
        new = []
        for target, count in Counter(targets).items():
            known = len(self)
            self.update(dict.fromkeys(target if type(target) is tuple else [target], count))
            new += [firsts[target]] * (len(self) > known)
        return new

    @property
    def sizes(self) -> Longs:
        return np.fromiter(self.values(), np.int64, len(self))


@dataclass(frozen=True, eq=False)
class SampledMatrixRows(LabelledRows):
    """Unlike a table, a matrix does not know where its rows were in the file."""

    numbers: Longs = field(kw_only=True)

    def place(self, row: int) -> str:
        return super().place(int(self.numbers[row]))


class Sample:
    """A seeded choice of rows, with the first of every class."""

    def __init__(self, path: Path, batches: Batches, fraction: float, seed: int) -> None:
        self._path, self._batches = path, batches
        if batches.classes > MAX_DISTINCT:  # If each row is a class, all of them would be kept.
            self._check_file(_classes_of(batches))
        self._kept: list[Batch] = []
        self.file_rows, self._file_classes = 0, ClassCounts()
        numbers: list[Longs] = [np.zeros(0, np.int64)]
        random = np.random.default_rng(seed)
        for source, targets in batches:
            drawn = random.random(len(targets))
            drawn[self._file_classes.add(targets)] = 0
            rows = np.flatnonzero(drawn < fraction)
            numbers.append(self.file_rows + rows)
            self.file_rows += len(targets)
            self._kept.append(Batch(_copied(source, rows), [targets[row] for row in rows]))
        self.numbers = np.concatenate(numbers)  # among the file's labelled rows

    def labelled(self, named: ColumnChoice) -> LabelledRows:
        batches, sources = self._batches, [batch.source for batch in self._kept]
        self._check_file(self._file_classes)
        self._check_size()
        if isinstance(batches, MatrixBatches):
            targets = [target for batch in self._kept for target in batch.targets]
            y = targets if batches.task == "multilabel" else np.array(targets)
            X = sparse.vstack(sources, "csr")
            rows = labelled_rows.matrix_rows(str(self._path), X, y, Layout(), batches.task)
            return SampledMatrixRows(**vars(rows), numbers=self.numbers)
        if not len(table := Table.joined(sources)):
            raise labelled_rows.no_label_error(table, batches.format)
        return labelled_rows.table_rows(table, batches.format, named)

    def _check_file(self, classes: ClassCounts) -> None:
        batches = self._batches
        name = str(self._path) if isinstance(batches, MatrixBatches) else batches.format.name
        check_learnable(classes.sizes, name)

    def _check_size(self) -> None:
        """Tuning would take the labels of too small a sample for identifiers."""
        if look_like_identifiers(_classes_of(self._kept).sizes):
            raise OptionError(
                f"{self._path} has {len(self._file_classes):,} classes, and the sample that fits "
                "in memory has only about one row of each. Use a larger `memory`."
            )


def _classes_of(batches: Batches | list[Batch]) -> ClassCounts:
    classes = ClassCounts()
    for batch in batches:
        classes.add(batch.targets)
    return classes


def _copied(source: Any, rows: Longs) -> Any:
    """A table's taken rows would hold on to the whole batch."""
    return Table.joined([source.take(rows)]) if isinstance(source, Table) else source[rows]
