"""A file that is too large for memory: telling that it is, sampling it, and streaming it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from softmargin._core.arguments import Longs, Matrix
from softmargin.data.disk_matrix import DiskMatrix
from softmargin.data.inputs import Inputs
from softmargin.data.labels import check_learnable
from softmargin.io import labelled_rows, streams
from softmargin.io.labelled_rows import LabelledRows
from softmargin.io.layout import Layout, ReadOptions
from softmargin.io.roles import ColumnChoice
from softmargin.io.tables import Table, detect_format
from softmargin.system import resources
from softmargin.system.budget import MemoryBudget, memory_budget, require
from softmargin.system.errors import OptionError
from softmargin.training.blockwise.disk_memory import least_memory
from softmargin.training.turns import LANES, solver_bytes
from softmargin.tuning.batches import Batch, MatrixBatches, TableBatches
from softmargin.tuning.pins import kernel_among
from softmargin.tuning.text_plan import MAX_CHARACTERS

# The bytes that training in memory takes, for each byte of a file.
SVMLIGHT_GROWTH, WORDS_GROWTH, CHARACTERS_GROWTH, GROWTH_PER_CLASS = 5, 25, 60, 1.2
PACKED_FORMATS, USUAL_PACKING, MAX_PACKING = ("parquet", "xlsx"), 4, 100
DISK_MEMORY = 0.7  # of the budget; the sample and the last fit's results stay beside it
SAMPLE_MEMORY = 0.7  # of what could be tuned on, since the test and the file's reader need room


class Sample:
    """A seeded choice of rows, with the first of every class."""

    def __init__(self, batches: Iterable[Batch], fraction: float, seed: int) -> None:
        self.batches: list[Batch] = []
        self.rows = 0  # of the whole file
        self.classes: Counter[Any] = Counter()
        numbers: list[Longs] = [np.zeros(0, np.int64)]
        random = np.random.default_rng(seed)
        for source, targets in batches:
            drawn = random.random(len(targets))
            drawn[self._count_classes(targets)] = 0
            rows = np.flatnonzero(drawn < fraction)
            numbers.append(self.rows + rows)
            self.rows += len(targets)
            taken = source.take(rows) if isinstance(source, Table) else source[rows]
            self.batches.append(Batch(_compact(taken), [targets[row] for row in rows]))
        self.numbers = np.concatenate(numbers)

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
    """`sample` has this `fraction` of the rows, and fits in memory."""

    def __init__(
        self,
        path: Path,
        named: ColumnChoice,
        batches: TableBatches | MatrixBatches,
        size: int,
        fraction: float,
        scratch: Path | None,
        seed: int,
    ) -> None:
        self.size, self.machines, self._batches = size, _machines(batches), batches
        # An unusable folder should be reported before the long work.
        self.matrix = DiskMatrix(folder=scratch, memory=DISK_MEMORY * memory_budget().total)
        sample = Sample(batches, fraction, seed)
        self.rows, self.sampled_rows = sample.rows, sample.numbers
        rows = _labelled(sample, batches, path, named)
        resources.check_width(rows.name, rows.layout.width, 16)
        require(
            least_memory(self.rows, rows.layout.width) / DISK_MEMORY,
            f"Even from disk, training on the {self.rows:,} rows of {path}",
        )
        note = (
            f"The file is too large for {resources.memory_limit() / 1e6:,.0f} MB of memory. The "
            f"features, the settings and the test come from a sample of {len(sample.numbers):,} "
            "rows, and the model trains on all the rows, from a temporary matrix in "
            f"{self.matrix.folder}."
        )
        self.sample = replace(rows, notes=[*rows.notes, *batches.notes, note])

    def batches(self) -> Iterator[tuple[Table | None, Inputs, list[Any]]]:
        """All the labelled rows, with their targets, laid out as the sample is."""
        for source, targets in self._batches:
            if not isinstance(source, Table):
                yield None, Inputs([], matrix=Matrix.of(source)), targets
                continue
            # The features of a whole batch could take more memory than the sample's.
            for start in range(0, len(source), step := 1 + len(self.sampled_rows) // 2):
                table = source.take(np.arange(start, min(start + step, len(source))))
                yield table, self.sample.layout.inputs(table), targets[start : start + step]


def _labelled(
    sample: Sample, batches: TableBatches | MatrixBatches, path: Path, named: ColumnChoice
) -> LabelledRows:
    sources = [batch.source for batch in sample.batches]
    if isinstance(batches, MatrixBatches):
        targets = [target for batch in sample.batches for target in batch.targets]
        y = targets if batches.task == "multilabel" else np.array(targets)
        X = sparse.vstack(sources, "csr")
        return labelled_rows.matrix_rows(str(path), X, y, Layout(), batches.task)
    if not len(table := Table.joined(sources)):
        raise labelled_rows.no_label_error(table, batches.format)
    check_learnable(np.array(list(sample.classes.values())), batches.format.name)
    return labelled_rows.table_rows(table, batches.format, named)


def large_file(
    path: Path,
    named: ColumnChoice,
    pins: dict[str, Any],
    reading: ReadOptions,
    scratch: Path | None,
    seed: int,
) -> LargeFile | None:
    """None if it will fit in memory."""
    budget = memory_budget()
    format = reading.get("format") or detect_format(path, encoding=reading.get("encoding"))
    harmless = budget.rows / CHARACTERS_GROWTH  # whatever its classes
    if (size := _content_size(path, format, harmless)) <= harmless:
        return None
    batches: TableBatches | MatrixBatches
    if format == "svmlight":
        batches = MatrixBatches(path, named)
        whole = part = min(
            _affordable(budget, size, SVMLIGHT_GROWTH, batches), _solvable(budget, batches)
        )
    else:
        batches = TableBatches(path, named, reading)
        growth = max(WORDS_GROWTH, CHARACTERS_GROWTH * min(1, MAX_CHARACTERS / size))
        whole, part = (_affordable(budget, size, g, batches) for g in (growth, CHARACTERS_GROWTH))
    if whole >= 1:
        return None
    if batches.task == "regression":
        raise _refusal(path, "Regression")
    if kernel_among(pins) != "linear":
        raise _refusal(path, "A kernel")
    if pins.get("n_trees"):
        raise _refusal(path, "A label tree")
    if (method := pins.get("multi_class", "ovr")) != "ovr":
        raise _refusal(path, f'`multi_class="{method}"`')
    return LargeFile(path, named, batches, size, SAMPLE_MEMORY * part, scratch, seed)


def _affordable(
    budget: MemoryBudget, size: int, growth: float, batches: TableBatches | MatrixBatches
) -> float:
    """The fraction of the file that fits. The classes take at most the rest of the budget."""
    for_classes = GROWTH_PER_CLASS * _machines(batches) * growth / CHARACTERS_GROWTH
    return max(budget.rows / growth, budget.total / (growth + for_classes)) / size


def _solvable(budget: MemoryBudget, batches: MatrixBatches) -> float:
    """The fraction of the rows on which the solver has room for one job."""
    rows, lanes = batches.rows, min(_machines(batches), LANES)
    beside_every_feature = budget.solver - solver_bytes(0, batches.width, lanes)
    # Its tables leave out the features that fewer than two rows have.
    return max(
        beside_every_feature / solver_bytes(rows, 0, lanes),
        budget.solver / solver_bytes(rows, batches.entries / 2, lanes),
    )


def _machines(batches: TableBatches | MatrixBatches) -> int:
    return 1 if batches.task == "regression" or batches.classes <= 2 else batches.classes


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
