"""Which rows of a large file are held out of the first fit from disk."""

import zlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Integers, Longs
from softmargin.data import duplicates
from softmargin.data.duplicates import BLANK, Hashes, Keys
from softmargin.tuning.dataset import Dataset
from softmargin.tuning.folds import Division
from softmargin.tuning.large_file import FileRows, LargeFile

Mask = NDArray[np.bool_]
DRAWS = 2**32
MAX_DRAWN = 0.5  # of the rows. A few large groups, or equal times, can draw far too many.


class DiskFold(NamedTuple):
    is_held_out: Mask
    is_validated: Mask  # of the held-out rows, those to calibrate on
    own_validation: Longs  # the user's validation rows of which the file has no copy


class HeldOutRows:
    """Those that the sample's division keeps from a tested model, and others to calibrate on.

    The first are later than every known row, or have a key or a group that only test rows have.
    The others are the latest of the rest, or are drawn by their group or key.
    """

    def __init__(
        self, file: LargeFile, data: Dataset, division: Division, known: Longs, threads: int
    ) -> None:
        sample, self._threads = file.sample, threads
        self._file, self._data, self._test = file, data, np.setdiff1d(division.test, known)
        self._of_test = [
            set(column[self._test]) - {*column[known], BLANK, None}
            for column in _ties(data.text_keys, data.own_copy_keys, sample.groups)
        ]
        self._fraction = 0.0 if data.validation else division.validation_fraction(file.rows)
        self._times = None  # after which validation and the test begin
        if division.is_by_time and sample.times is not None:
            times = np.sort(sample.times[known])
            self._times = times[int((1 - self._fraction) * (len(times) - 1))], times[-1]
        self._random = np.random.default_rng(0)
        self._parts: list[tuple[Mask, Mask, Hashes, NDArray[np.uint32]]] = []

    def add(self, rows: FileRows, keys: Keys) -> None:
        """The file's next rows."""
        copies = self._data.copy_keys(rows.inputs, keys)
        ties = _ties(keys[0], copies, rows.groups)
        if self._data.repeats_by_nature:
            copies = self._random.integers(2**64, size=len(copies), dtype=np.uint64)
        is_test = np.zeros(len(copies), bool)
        for column, of_test in zip(ties, self._of_test, strict=True):
            is_test |= np.fromiter(map(of_test.__contains__, column.tolist()), bool, len(column))
        draws = (copies % DRAWS).astype(np.uint32)
        if rows.groups:
            pairs = zip(rows.groups, draws.tolist(), strict=True)
            draws[:] = [zlib.crc32(ascii(group).encode()) if group else own for group, own in pairs]
        is_drawn = draws < self._fraction * DRAWS
        if self._times and rows.times is not None:
            is_drawn, is_late = (rows.times > time for time in self._times)
            is_test |= is_late
        self._parts.append((is_test, is_drawn & (copies != BLANK), copies, draws))

    def finish(self, labels: Integers) -> DiskFold:
        """The rows to calibrate on have no copy and no group in training.

        They also lie outside the sample, which shaped the features.
        """
        is_test, is_drawn, copies, draws = map(np.concatenate, zip(*self._parts, strict=True))
        self._parts.clear()
        is_test[self._file.sampled_rows[self._test]] = True
        is_drawn &= ~is_test
        if is_drawn.mean() > MAX_DRAWN or len(np.unique(labels[~(is_test | is_drawn)])) < 2:
            is_drawn[:] = False
        is_held_out = is_test | is_drawn
        is_drawn[self._file.sampled_rows] = False
        rows = np.flatnonzero(is_drawn)
        if self._file.sample.groups:
            rows = rows[~np.isin(draws[rows], draws[~is_held_out])]
        fresh, firsts = np.unique(copies[rows], return_index=True)
        is_validated = np.zeros(len(copies), bool)
        is_validated[rows[firsts[~np.isin(fresh, copies[~is_held_out])]]] = True
        return DiskFold(is_held_out, is_validated, self._fresh_validation(copies))

    def _fresh_validation(self, copies: Hashes) -> Longs:
        """Tuning could compare the user's rows only with the sample."""
        if not (validation := self._data.validation):
            return np.zeros(0, np.int64)
        keys = duplicates.row_keys(validation.inputs, self._threads)
        own = self._data.copy_keys(validation.inputs, keys)
        return np.flatnonzero((own == BLANK) | ~np.isin(own, copies))


def _ties(texts: Hashes, copies: Hashes, groups: list[str | None] | None) -> list[NDArray[Any]]:
    """The columns in which an equal value keeps two rows on one side of a split."""
    return [texts, copies, np.array(groups, object)] if groups else [texts, copies]
