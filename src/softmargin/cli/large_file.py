"""A file that is too large for memory: telling that it is, sampling it, and streaming it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from softmargin._core.arguments import Floats, Longs, Matrix
from softmargin.cli import dataset
from softmargin.cli.labels import Labels, LabelSieve, labels_of, no_label_error
from softmargin.cli.layout import Layout, table_options
from softmargin.cli.options import Columns, Pins, Reading, Storage, UsageError
from softmargin.cli.paths import is_pipe
from softmargin.data.disk_matrix import DiskMatrix
from softmargin.data.labels import task_of
from softmargin.io import streams
from softmargin.io.svmlight import read_svmlight_batches
from softmargin.io.tables import Table, detect_format, read_batches
from softmargin.models.features import Inputs
from softmargin.system import resources
from softmargin.tuning.text_plan import MAX_CHARACTERS

# The bytes that training in memory takes, for each byte of a file.
SVMLIGHT_GROWTH, WORDS_GROWTH, CHARACTERS_GROWTH, GROWTH_PER_CLASS = 5, 25, 60, 1.2
PACKED_FORMATS, USUAL_PACKING, MAX_PACKING = ("parquet", "xlsx"), 4, 100
SAMPLE_MEMORY, DISK_MEMORY = 0.5, 0.6  # Training from disk follows tuning, and keeps its texts.
UNITS = {"k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}


class Batch(NamedTuple):
    """Labelled rows: a table's, or an svmlight file's matrix."""

    source: Any
    targets: Any  # a label, or a collection of them, for each row


class LargeFile:
    """`sample` is a seeded one that fits in memory, with a row of every class."""

    def __init__(
        self, path: Path, named: Columns, reading: Reading, storage: Storage, size: int, seed: int
    ) -> None:
        self.size, self._path, self._named, self._reading = size, path, named, reading
        memory = _memory_of(storage)
        # An unusable folder should be reported before the long work.
        self.matrix = DiskMatrix(folder=storage.scratch, memory=DISK_MEMORY * memory)
        self._is_svmlight = reading.input_format == "svmlight"
        self._labels: Labels | None = None
        self._notes: list[str] = []
        self.rows = 0
        self._draws: list[Floats] = []
        self._numbers: list[Longs] = []
        self._classes: set[Any] = set()

        growth = SVMLIGHT_GROWTH if self._is_svmlight else CHARACTERS_GROWTH
        batches = self._sampled(SAMPLE_MEMORY * memory / size / growth, seed)
        if self._is_svmlight:
            dataset.refuse_columns(path, named)
            self.sample = self._matrix_data(list(batches))
            kept = np.arange(len(self.sample.targets))
        else:
            table = Table.joined(batch.source for batch in batches)
            # Each class has weights for the sample's terms, and only now are they counted.
            share = SAMPLE_MEMORY * memory / size / (growth + GROWTH_PER_CLASS * len(self._classes))
            kept = np.flatnonzero(np.concatenate(self._draws) < share)
            assert self._labels
            if len(kept) == 0:
                raise no_label_error(table, self._labels)
            self.sample = dataset.table_data(table.take(kept), self._labels, named)
        self.sampled_rows: Longs = np.concatenate(self._numbers)[kept]  # among the labelled ones
        note = (
            f"The file is too large for {memory / 1e6:,.0f} MB of memory. The features, the "
            f"settings and the test come from a sample of {len(kept):,} rows, and the model "
            f"trains on all the rows, from a temporary matrix in {self.matrix.folder}."
        )
        self.sample = replace(self.sample, notes=[*self.sample.notes, *self._notes, note])

    def batches(self) -> Iterator[tuple[Table | None, Inputs, Any]]:
        """All the labelled rows, with their targets, laid out as the sample is."""
        layout = self.sample.layout
        for source, targets in self._labelled():
            if self._is_svmlight:
                source.resize(source.shape[0], layout.width)
                yield None, Inputs([], matrix=Matrix.of(source)), targets
            elif len(source):
                yield source, layout.rows(source), targets

    def _sampled(self, share: float, seed: int) -> Iterator[Batch]:
        random = np.random.default_rng(seed)
        for source, targets in self._labelled():
            draws = random.random(len(targets))
            for row in self._firsts_of_classes(targets):
                draws[row] = 0
            rows = np.flatnonzero(draws < share)
            self._draws.append(draws[rows])
            self._numbers.append(self.rows + rows)
            self.rows += len(targets)
            taken = source[rows] if self._is_svmlight else source.take(rows)
            yield Batch(taken, [targets[row] for row in rows])

    def _firsts_of_classes(self, targets: list[Any]) -> Iterator[int]:
        for target in dict.fromkeys(targets):
            labels = target if isinstance(target, frozenset) else {target}
            if not labels <= self._classes:
                self._classes |= labels
                yield targets.index(target)

    def _labelled(self) -> Iterator[Batch]:
        """The first batch shows what the labels are."""
        return self._labelled_matrices() if self._is_svmlight else self._labelled_tables()

    def _labelled_matrices(self) -> Iterator[Batch]:
        task = self._named.task
        for X, y in read_svmlight_batches(self._path, multilabel=task and task == "multilabel"):
            if isinstance(y, list):
                yield Batch(X, list(map(frozenset, y)))
                continue
            task = task or task_of(y)
            self._refuse_regression(task if not (y % 1).any() else "regression")
            yield Batch(X, y.tolist())

    def _labelled_tables(self) -> Iterator[Batch]:
        sieve = LabelSieve()
        for table in read_batches(self._path, **table_options(self._reading, self._named.names)):
            self._labels = self._labels or labels_of(table, self._named)
            self._refuse_regression(self._labels.task)
            kept, values = sieve.sift(table, self._labels)
            is_multilabel = self._labels.task == "multilabel"
            yield Batch(kept, list(map(frozenset, values)) if is_multilabel else values)
        self._notes = sieve.notes

    def _matrix_data(self, batches: list[Batch]) -> dataset.Dataset:
        if not batches:
            raise ValueError(f"{self._path} has no rows.")
        for X, _ in batches:
            X.resize(X.shape[0], batches[-1].source.shape[1])
        X = sparse.vstack([batch.source for batch in batches], "csr")
        y: Any = [target for batch in batches for target in batch.targets]
        if isinstance(y[0], frozenset):
            return dataset.matrix_data(str(self._path), X, y, Layout(), "multilabel")
        return dataset.matrix_data(str(self._path), X, np.array(y), Layout(), "classification")

    def _refuse_regression(self, task: str) -> None:
        if task == "regression":
            raise _refusal(self._path, "Regression")


def large_file(
    path: Path, named: Columns, pins: Pins, reading: Reading, storage: Storage, seed: int
) -> LargeFile | None:
    """None if it will fit in memory, or is a pipe, which can be neither measured nor read again."""
    memory = _memory_of(storage)
    if is_pipe(path):
        if storage.memory:
            raise UsageError("--memory needs a file, since a pipe cannot be read twice.")
        return None
    format = reading.input_format or detect_format(path, encoding=reading.encoding)
    size = _content_size(path, format, memory / CHARACTERS_GROWTH)
    need = max(WORDS_GROWTH * size, CHARACTERS_GROWTH * min(size, MAX_CHARACTERS))
    if (SVMLIGHT_GROWTH * size if format == "svmlight" else need) <= memory:
        return None
    if pins.gamma or pins.kernel not in (None, "linear"):
        raise _refusal(path, "A kernel")
    if pins.multi_class not in (None, "ovr"):
        raise _refusal(path, f"--multi-class {pins.multi_class}")
    if format == "svmlight":
        reading = replace(reading, input_format="svmlight")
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


def _memory_of(storage: Storage) -> float:
    if storage.memory is None:
        return resources.memory_limit()
    found = re.fullmatch(r"(\d+\.?\d*) ?([kmgt])b?", storage.memory.strip().lower())
    if not (found and float(found[1])):
        raise UsageError(f"--memory needs a size such as 4G or 500M, not {storage.memory!r}.")
    return float(found[1]) * UNITS[found[2]]


def _refusal(path: Path, what: str) -> UsageError:
    return UsageError(
        f"{what} needs the data in memory, and {path} looks too large for that. Only linear "
        "one-against-all classifiers train from disk. Use fewer rows, or a larger --memory."
    )
