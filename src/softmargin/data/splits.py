"""Dividing rows into parts, such as training and validation, or folds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmargin._core.arguments import Floats
from softmargin.data.groups import Numbers, group_numbers

LEFT_OUT = -1
# A group that would fill more than this share of the smallest part is placed with care.
LARGE_GROUP = 0.02


def assign_parts(
    labels: NDArray[np.integer[Any]] | None,
    shares: Sequence[float],
    *,
    times: NDArray[Any] | None = None,
    groups: NDArray[np.integer[Any]] | None = None,
    seed: int = 0,
) -> Numbers:
    """Each row's part: a position in `shares`, or LEFT_OUT. A group is never in two parts.

    With `times`, each part is strictly later than the one before, and a group's rows after the
    part in which it began are left out. Otherwise the parts are random and stratified, and part 0
    has a row of every class. A part is empty only if its share is 0 or these rules leave no row.
    """
    rows = _common_length(labels=labels, times=times, groups=groups)
    given = np.asarray(shares, np.float64)
    if given.ndim != 1 or not (len(given) and 0 <= given.min() <= given.max() < np.inf):
        raise ValueError(f"shares must be a sequence of numbers from 0 up, but got {shares!r}.")
    if given[0] == 0:
        raise ValueError("The first share, which is trained on, must be above 0.")
    if rows == 0:
        return np.zeros(0, np.intp)
    wanted = np.flatnonzero(given)
    fractions = given[wanted] / given.sum()
    members = np.arange(rows) if groups is None else group_numbers(groups)
    if times is None:
        classes = np.zeros(rows, np.intp) if labels is None else group_numbers(labels)
        return wanted[_Deal(members, classes, fractions, seed).parts_of_groups()[members]]
    parts = wanted[_parts_in_time(times, fractions)]
    first_parts = np.full(rows, len(given))
    np.minimum.at(first_parts, members, parts)
    return np.where(parts == first_parts[members], parts, LEFT_OUT)


def rarest_labels(rows: Numbers, codes: Numbers, row_count: int) -> Numbers:
    """What stratifies lists of labels: each row's rarest, as its rank by frequency."""
    ranks = np.bincount(codes).argsort(kind="stable").argsort()
    rarest = np.full(row_count, len(ranks))
    np.minimum.at(rarest, rows, ranks[codes])
    return rarest


def _common_length(**columns: NDArray[Any] | None) -> int:
    lengths = {name: len(column) for name, column in columns.items() if column is not None}
    if not lengths:
        raise ValueError("Give labels, times or groups, so that the number of rows is known.")
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{length:,} {name}" for name, length in lengths.items())
        raise ValueError(f"Expected one value for each row, but got {found}.")
    return max(lengths.values())


def _parts_in_time(times: NDArray[Any], shares: Floats) -> Numbers:
    ordered = np.sort(times)
    starts = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1  # where a cut may fall
    ideals = np.cumsum(shares[:-1]) * len(times)
    cuts: list[int] = []
    for number, ideal in enumerate(ideals[: len(starts)]):
        # Keep a distinct time for each later part.
        options = starts[: max(1, len(starts) - (len(ideals) - number - 1))]
        cuts.append(int(options[np.abs(options - ideal).argmin()]))
        starts = starts[starts > cuts[-1]]
    return np.searchsorted(ordered[cuts], times, side="right")


class _Deal:
    """Deals groups to parts, so that each part gets its share of every class and of all rows."""

    def __init__(self, groups: Numbers, classes: Numbers, shares: Floats, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.sizes = np.bincount(groups)
        # Renumbered at random, so that no later step can follow the order of the file.
        self.numbers = self.random.permutation(len(self.sizes))
        ones = np.ones(len(groups))
        if len(self.sizes) < len(groups):
            self.sizes[self.numbers] = self.sizes.copy()
            self.counts = sparse.csr_array((ones, (self.numbers[groups], classes)))
        else:  # Each row is a group, so there is nothing to add up.
            shuffled = np.empty_like(classes)
            shuffled[self.numbers] = classes
            self.counts = sparse.csr_array((ones, shuffled, np.arange(len(groups) + 1)))
        self.targets = np.outer(shares, np.bincount(classes))  # parts × classes, like `filled`
        self.filled = np.zeros_like(self.targets)
        self.parts = np.full(len(self.sizes), LEFT_OUT)

    def parts_of_groups(self) -> Numbers:
        self._anchor_classes()
        is_movable = self.parts == LEFT_OUT
        self._place_large_groups()
        self._place_small_groups()
        self._fill_empty_parts(is_movable)
        return self.parts[self.numbers]

    def _place(self, groups: Numbers, part: int) -> None:
        if len(groups):
            self.parts[groups] = part
            held = self.counts[groups]
            self.filled[part] += np.bincount(held.indices, held.data, self.filled.shape[1])

    def _anchor_classes(self) -> None:
        """Classes with one group go first, since those groups may bring other classes along."""
        by_class = self.counts.tocsc()
        first_groups = by_class.indices[by_class.indptr[:-1]].astype(np.intp)
        self._place(np.unique(first_groups[np.diff(by_class.indptr) == 1]), 0)
        self._place(np.unique(first_groups[self.filled[0] == 0]), 0)

    def _place_large_groups(self) -> None:
        """Largest first, each to the part with room where it adds least to Σ filled² / target."""
        totals = self.targets.sum(axis=1)
        is_large = self.sizes > max(1, LARGE_GROUP * totals.min())
        large = np.flatnonzero(is_large & (self.parts == LEFT_OUT))
        # Only roughly by size, so that the seed still matters.
        rough_sizes = self.sizes[large] * self.random.uniform(1, 2, len(large))
        for group in large[np.argsort(-rough_sizes)]:
            entries = slice(*self.counts.indptr[group : group + 2])
            classes, counts = self.counts.indices[entries], self.counts.data[entries]
            costs = ((self.filled[:, classes] + counts / 2) / self.targets[:, classes]) @ counts
            fullness = (self.filled.sum(axis=1) + self.sizes[group] / 2) / totals
            self.parts[group] = part = np.lexsort((costs, np.maximum(fullness, 1)))[0]
            self.filled[part, classes] += counts

    def _place_small_groups(self) -> None:
        """Each class's groups queue up, and each part takes its quota from every queue."""
        strata = self._main_classes()
        queue = np.flatnonzero(self.parts == LEFT_OUT)
        # NumPy has a radix sort for integers of up to 16 bits.
        narrow = strata.astype(np.min_scalar_type(strata.max()))
        queue = queue[np.argsort(narrow[queue], kind="stable")]
        tiny = 1e-9  # keeps the proportions defined once every need is met
        needs = np.maximum(self.targets - self.filled, tiny)
        total_needs = np.maximum((self.targets - self.filled).sum(axis=1), tiny)
        for part in range(len(needs) - 1):
            sizes, own = self.sizes[queue], strata[queue]
            waiting = np.bincount(own, sizes, needs.shape[1])
            quotas = waiting * needs[part] / needs[part:].sum(axis=0)
            ends = np.cumsum(waiting) - waiting + quotas
            fitting = (ends[own] - (np.cumsum(sizes) - sizes)) / sizes
            is_taken = fitting > 1 - tiny
            # Groups that only partly fit draw lots for the rows that the part still lacks.
            lacking = sizes.sum() * total_needs[part] / total_needs[part:].sum() - sizes @ is_taken
            partial = np.flatnonzero(~is_taken & (fitting > tiny))
            lots = self.random.random(len(partial))
            partial = partial[np.argsort(lots / (1 - lots) * (1 / fitting[partial] - 1))]
            is_taken[partial] = np.cumsum(sizes[partial]) - sizes[partial] / 2 <= lacking
            self.parts[queue[is_taken]] = part
            queue = queue[~is_taken]
        self.parts[queue] = len(needs) - 1

    def _main_classes(self) -> Numbers:
        """For each group, the class of which it holds the largest share."""
        counts, starts = self.counts, self.counts.indptr[:-1]
        if counts.nnz == len(starts):  # no group mixes classes
            return counts.indices.astype(np.intp)
        held = counts.data / self.targets[0, counts.indices]
        is_most = held == np.repeat(np.maximum.reduceat(held, starts), np.diff(counts.indptr))
        return np.maximum.reduceat(np.where(is_most, counts.indices, 0), starts).astype(np.intp)

    def _fill_empty_parts(self, is_movable: NDArray[np.bool_]) -> None:
        for part in range(len(self.targets)):
            group_counts = np.bincount(self.parts, minlength=len(self.targets))
            if group_counts[part] == 0:
                spare = np.flatnonzero(is_movable & (group_counts[self.parts] > 1))
                if len(spare):
                    self.parts[spare[self.sizes[spare].argmin()]] = part
