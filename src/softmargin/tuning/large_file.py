"""A file that is too large for memory: telling that it is, sampling it, and streaming it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from softmargin._core.arguments import Floats, Longs, Matrix
from softmargin.data.disk_matrix import DiskMatrix
from softmargin.data.inputs import Inputs
from softmargin.data.labels import TaskName, check_learnable, task_of
from softmargin.io import labelled_rows, streams
from softmargin.io.label_columns import LabelFormat, LabelSieve
from softmargin.io.labelled_rows import LabelledRows, label_format_of
from softmargin.io.layout import Layout, ReadOptions
from softmargin.io.roles import ColumnChoice
from softmargin.io.svmlight import read_svmlight_batches
from softmargin.io.tables import Table, detect_format, read_batches
from softmargin.system.errors import OptionError
from softmargin.tuning.pins import kernel_among
from softmargin.tuning.text_plan import MAX_CHARACTERS

# The bytes that training in memory takes, for each byte of a file.
SVMLIGHT_GROWTH, WORDS_GROWTH, CHARACTERS_GROWTH, GROWTH_PER_CLASS = 5, 25, 60, 1.2
PACKED_FORMATS, USUAL_PACKING, MAX_PACKING = ("parquet", "xlsx"), 4, 100
SAMPLE_MEMORY, DISK_MEMORY = 0.5, 0.6  # Training from disk follows tuning, and keeps its texts.


class Storage(NamedTuple):
    memory: float  # bytes
    scratch: Path | None  # the folder for the temporary matrix


class Batch(NamedTuple):
    """Labelled rows: a table's, or an svmlight file's matrix."""

    source: Any
    targets: list[Any]  # a label, or a tuple of them, for each row


class Sample:
    """A seeded choice of rows, with the first of every class."""

    def __init__(self, batches: Iterator[Batch], fraction: float, seed: int) -> None:
        self.batches: list[Batch] = []
        self.rows = 0  # of the whole file
        self.classes: Counter[Any] = Counter()
        draws: list[Floats] = [np.zeros(0)]
        numbers: list[Longs] = [np.zeros(0, np.int64)]
        random = np.random.default_rng(seed)
        for source, targets in batches:
            drawn = random.random(len(targets))
            drawn[self._count_classes(targets)] = 0
            rows = np.flatnonzero(drawn < fraction)
            draws.append(drawn[rows])
            numbers.append(self.rows + rows)
            self.rows += len(targets)
            taken = source.take(rows) if isinstance(source, Table) else source[rows]
            self.batches.append(Batch(_compact(taken), [targets[row] for row in rows]))
        self.draws, self.numbers = np.concatenate(draws), np.concatenate(numbers)

    def _count_classes(self, targets: list[Any]) -> list[int]:
        """Returns the rows that bring a new one."""
        firsts = dict(zip(reversed(targets), reversed(range(len(targets))), strict=True))
        new = []
        for target, count in Counter(targets).items():
            known = len(self.classes)
            self.classes.update(dict.fromkeys(target if type(target) is tuple else [target], count))
            new += [firsts[target]] * (len(self.classes) > known)
        return new


def _compact(rows: Any) -> Any:
    """A table's taken rows hold on to the whole batch."""
    return Table.joined([rows]) if isinstance(rows, Table) else rows


class LargeFile:
    """`sample` fits in memory."""

    def __init__(
        self,
        path: Path,
        named: ColumnChoice,
        reading: ReadOptions,
        storage: Storage,
        size: int,
        seed: int,
    ) -> None:
        self.size, self._path, self._named, self._reading = size, path, named, reading
        # An unusable folder should be reported before the long work.
        self.matrix = DiskMatrix(folder=storage.scratch, memory=DISK_MEMORY * storage.memory)
        self._is_svmlight = reading.get("format") == "svmlight"
        self._format: LabelFormat | None = None
        self._notes: list[str] = []

        budget = SAMPLE_MEMORY * storage.memory / size
        self.sample, self.sampled_rows, self.rows = (
            self._sample_of_matrix if self._is_svmlight else self._sample_of_table
        )(budget, seed)
        note = (
            f"The file is too large for {storage.memory / 1e6:,.0f} MB of memory. The features, "
            f"the settings and the test come from a sample of {len(self.sampled_rows):,} rows, and "
            f"the model trains on all the rows, from a temporary matrix in {self.matrix.folder}."
        )
        self.sample = replace(self.sample, notes=[*self.sample.notes, *self._notes, note])

    def batches(self) -> Iterator[tuple[Table | None, Inputs, list[Any]]]:
        """All the labelled rows, with their targets, laid out as the sample is."""
        layout = self.sample.layout
        if self._is_svmlight:
            for X, targets in self._labelled_matrices():
                X.resize(X.shape[0], layout.width)
                yield None, Inputs([], matrix=Matrix.of(X)), targets
        else:
            for table, targets in self._labelled_tables():
                if len(table):
                    yield table, layout.inputs(table), targets

    def _sample_of_matrix(self, budget: float, seed: int) -> tuple[LabelledRows, Longs, int]:
        labelled_rows.refuse_columns(self._path, self._named)
        sample = Sample(self._labelled_matrices(), budget / SVMLIGHT_GROWTH, seed)
        if not sample.batches:
            raise ValueError(f"{self._path} has no rows.")
        for X, _ in sample.batches:
            X.resize(X.shape[0], sample.batches[-1].source.shape[1])
        X = sparse.vstack([batch.source for batch in sample.batches], "csr")
        y: Any = [target for batch in sample.batches for target in batch.targets]
        y = y if type(y[0]) is tuple else np.array(y)
        task: TaskName = "multilabel" if isinstance(y, list) else "classification"
        rows = labelled_rows.matrix_rows(str(self._path), X, y, Layout(), task)
        return rows, sample.numbers, sample.rows

    def _sample_of_table(self, budget: float, seed: int) -> tuple[LabelledRows, Longs, int]:
        """The first batch suggests how the labels are written, and the sample has the last word."""
        for _ in range(2):
            sample = Sample(self._labelled_tables(), budget / CHARACTERS_GROWTH, seed)
            table, assumed = Table.joined(batch.source for batch in sample.batches), self._format
            assert assumed
            if not len(table):
                raise labelled_rows.no_label_error(table, assumed)
            if assumed.task == "multilabel":
                break
            self._format = label_format_of(table, replace(self._named, label=assumed.columns))
            if self._format == assumed:
                break
        assert assumed
        check_learnable(np.array(list(sample.classes.values())), assumed.name)
        # Each class has weights for the sample's terms, and only now are they counted.
        fraction = budget / (CHARACTERS_GROWTH + GROWTH_PER_CLASS * len(sample.classes))
        kept = np.flatnonzero(sample.draws < fraction)
        rows = labelled_rows.table_rows(table.take(kept), assumed, self._named)
        return rows, sample.numbers[kept], sample.rows

    def _labelled_matrices(self) -> Iterator[Batch]:
        task = self._named.task
        for X, y in read_svmlight_batches(self._path, multilabel=task and task == "multilabel"):
            if isinstance(y, list):
                yield Batch(X, list(map(tuple, y)))
                continue
            task = task or task_of(y)
            self._refuse_regression(task if not (y % 1).any() else "regression")
            yield Batch(X, y.tolist())

    def _labelled_tables(self) -> Iterator[Batch]:
        sieve = None
        for table in read_batches(self._path, expect=self._named.names, **self._reading):
            self._format = self._format or label_format_of(table, self._named)
            self._refuse_regression(self._format.task)
            sieve = sieve or LabelSieve(self._format)
            yield Batch(*sieve.sift(table))
            self._notes = sieve.notes

    def _refuse_regression(self, task: str) -> None:
        if task == "regression":
            raise _refusal(self._path, "Regression")


def large_file(
    path: Path,
    named: ColumnChoice,
    pins: dict[str, Any],
    reading: ReadOptions,
    storage: Storage,
    seed: int,
) -> LargeFile | None:
    """None if it will fit in memory."""
    format = reading.get("format") or detect_format(path, encoding=reading.get("encoding"))
    size = _content_size(path, format, storage.memory / CHARACTERS_GROWTH)
    need = max(WORDS_GROWTH * size, CHARACTERS_GROWTH * min(size, MAX_CHARACTERS))
    if (SVMLIGHT_GROWTH * size if format == "svmlight" else need) <= storage.memory:
        return None
    if kernel_among(pins) != "linear":
        raise _refusal(path, "A kernel")
    if (method := pins.get("multi_class", "ovr")) != "ovr":
        raise _refusal(path, f'`multi_class="{method}"`')
    if format == "svmlight":
        reading = {**reading, "format": "svmlight"}
    return LargeFile(path, named, reading, storage, size, seed)


def _content_size(path: Path, format: str, harmless: float) -> int:
    """Uncompressed, though a file that is sure to stay under `harmless` is not measured."""
    if path.is_dir():
        return sum(file.stat().st_size for file in path.rglob("*") if file.is_file())
    size = path.stat().st_size
    if format in PACKED_FORMATS:
        return USUAL_PACKING * size
    with path.open("rb") as file:
        head = file.read(streams.SIGNATURE_BYTES)
    is_packed = head.startswith(tuple(packing.signature for packing in streams.COMPRESSIONS))
    if is_packed and MAX_PACKING * size > harmless:
        return sum(map(len, streams.blocks_of(path)))
    return size


def _refusal(path: Path, what: str) -> OptionError:
    return OptionError(
        f"{what} needs the data in memory, and {path} looks too large for that. Only linear "
        "one-against-all classifiers train from disk. Use fewer rows, or a larger `memory`."
    )
