"""A file that is too large for memory: its sample, and all its rows a batch at a time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Matrix
from softmargin.data.disk_matrix import DiskMatrix
from softmargin.data.inputs import Inputs
from softmargin.io.labelled_rows import groups_in, times_in
from softmargin.io.layout import ReadOptions
from softmargin.io.roles import ColumnChoice
from softmargin.io.tables import Table, detect_format
from softmargin.system import resources
from softmargin.system.budget import memory_budget, require
from softmargin.system.errors import OptionError
from softmargin.training.blockwise.disk_memory import least_memory
from softmargin.tuning import disk_sizes
from softmargin.tuning.batches import MatrixBatches, TableBatches
from softmargin.tuning.disk_sample import Sample
from softmargin.tuning.disk_sizes import Batches
from softmargin.tuning.pins import kernel_among

DISK_MEMORY = 0.7  # of the budget; the sample and the last fit's results stay beside it
SAMPLE_MEMORY = 0.7  # of what could be tuned on, since the test and the file's reader need room


class FileRows(NamedTuple):
    """Some of the labelled rows, laid out as the sample is."""

    inputs: Inputs
    targets: list[Any]  # a label, or a tuple of them, for each row
    times: NDArray[Any] | None = None
    groups: list[str | None] | None = None


class LargeFile:
    """`sample` has this `fraction` of the rows, and fits in memory."""

    def __init__(
        self,
        path: Path,
        named: ColumnChoice,
        batches: Batches,
        size: int,
        fraction: float,
        scratch: Path | None,
        seed: int,
    ) -> None:
        self.size, self.machines = size, disk_sizes.machine_count(batches)
        self._batches, self._is_time_named = batches, bool(named.time)
        # An unusable folder should be reported before the long work.
        self.matrix = DiskMatrix(folder=scratch, memory=DISK_MEMORY * memory_budget().total)
        sample = Sample(path, batches, fraction, seed)
        self.rows, self.sampled_rows = sample.file_rows, sample.numbers
        rows = sample.labelled(named)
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

    def batches(self) -> Iterator[FileRows]:
        for source, targets in self._batches:
            if not isinstance(source, Table):
                yield FileRows(Inputs([], matrix=Matrix.of(source)), targets)
                continue
            # The features of a whole batch could take more memory than the sample's.
            for start in range(0, len(source), step := 1 + len(self.sampled_rows) // 2):
                table = source.take(np.arange(start, min(start + step, len(source))))
                yield self._read_as_the_sample(table, targets[start : start + step])

    def _read_as_the_sample(self, table: Table, targets: list[Any]) -> FileRows:
        """A batch may lack a key of JSON, or not show its date order and decimal mark.

        Joined with a row of the sample, it has the sample's.
        """
        roles = self.sample.roles
        assert roles is not None
        table = Table.joined([table, self._row_of_sample]).take(np.arange(len(table)))
        times = times_in(table, roles, is_named=self._is_time_named)
        return FileRows(self.sample.layout.inputs(table), targets, times, groups_in(table, roles))

    @cached_property
    def _row_of_sample(self) -> Table:
        assert self.sample.table is not None
        return Table.joined([self.sample.table.take([0])])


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
    harmless = disk_sizes.harmless_size(budget)
    if (size := disk_sizes.content_size(path, format, harmless)) <= harmless:
        return None
    batches = (
        MatrixBatches(path, named) if format == "svmlight" else TableBatches(path, named, reading)
    )
    whole, part = disk_sizes.fitting_fractions(budget, size, batches)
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


def _refusal(path: Path, what: str) -> OptionError:
    return OptionError(
        f"{what} needs the data in memory, and {path} looks too large for that. Only linear "
        "one-against-all classifiers train from disk. Use fewer rows, or a larger `memory`."
    )
