"""Which rows of a large file are held out of the first fit from disk."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin.data import duplicates
from softmargin.data.duplicates import Keys
from softmargin.io.labelled_rows import groups_in
from softmargin.io.tables import Table
from softmargin.tuning.dataset import Dataset
from softmargin.tuning.folds import Division
from softmargin.tuning.large_file import LargeFile

Mask = NDArray[np.bool_]


class HeldOutRows:
    """Those that the sample's division keeps from a tested model, and others to calibrate on.

    The first are later than every known row, or have a key or a group that only test rows have.
    The others are the latest of the rest, or are drawn by their group or key.
    """

    def __init__(self, file: LargeFile, data: Dataset, division: Division, threads: int) -> None:
        sample, known = file.sample, division.known
        self._file, self._data, self._roles, self._test = file, data, sample.roles, division.test
        columns = self._columns(sample.table, duplicates.row_keys(sample.inputs, threads))
        self._of_test = [
            set(column[division.test]) - {*column[known], duplicates.BLANK, None}
            for column in columns
        ]
        self._fraction = 0.0 if data.validation else division.validation_fraction(file.rows)
        self._times = None  # after which validation and the test begin
        if division.is_by_time and sample.times is not None:
            times = np.sort(sample.times[known])
            self._times = times[int((1 - self._fraction) * (len(times) - 1))], times[-1]
        self._random = np.random.default_rng(0)
        self._parts: list[tuple[Mask, Mask, duplicates.Hashes]] = []

    def add(self, table: Table | None, keys: Keys) -> None:
        """The file's next rows."""
        columns, copies = self._columns(table, keys), self._data.copy_keys(keys)
        if self._data.repeats_by_nature:
            copies = self._random.integers(2**64, size=len(copies), dtype=np.uint64)
        is_test = np.zeros(len(copies), bool)
        for column, of_test in zip(columns, self._of_test, strict=True):
            is_test |= np.fromiter(map(of_test.__contains__, column.tolist()), bool, len(column))
        draws = copies % 2**32
        for groups in columns[len(keys) :]:
            pairs = zip(groups, draws.tolist(), strict=True)
            draws = np.array([zlib.crc32(ascii(g).encode()) if g else own for g, own in pairs])
        is_drawn = draws < self._fraction * 2**32
        if table and self._roles and self._roles.time and self._times:
            is_drawn, is_late = (table.times(self._roles.time) > time for time in self._times)
            is_test |= is_late
        self._parts.append((is_test, is_drawn, copies))

    def finish(self) -> tuple[Mask, Mask]:
        """The held-out rows, and those of them to calibrate on.

        Those have no copy in training, and lie outside the sample, which shaped the features.
        """
        is_test, is_drawn, copies = map(np.concatenate, zip(*self._parts, strict=True))
        self._parts.clear()
        is_test[self._file.sampled_rows[self._test]] = True
        is_held_out = is_test | is_drawn
        is_drawn[self._file.sampled_rows] = False
        rows = np.flatnonzero(is_drawn & ~is_test)
        fresh, firsts = np.unique(copies[rows], return_index=True)
        is_validated = np.zeros(len(copies), bool)
        is_validated[rows[firsts[~np.isin(fresh, copies[~is_held_out])]]] = True
        return is_held_out, is_validated

    def _columns(self, table: Table | None, keys: Keys) -> list[NDArray[Any]]:
        groups = groups_in(table, self._roles) if table and self._roles else None
        return [*keys, np.array(groups, object)] if groups else [*keys]
