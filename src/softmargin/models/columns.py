"""A table's numeric and categorical columns as features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmargin._core.arguments import Floats, Matrix
from softmargin.data.spellings import ByValue, tidy

# By column: numbers with NaN for none, or strings as objects.
Cells = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Number:
    """factor · (value − centre). A missing value gives 0, and `mark` in a feature of its own."""

    name: str
    centre: float
    factor: float
    mark: float  # 0 if training had no missing value, and then there is no such feature

    @property
    def feature_names(self) -> list[str]:
        return [self.name, f"{self.name} is missing"][: 1 + bool(self.mark)]

    def gaps(self, values: Floats) -> list[tuple[str, int]]:
        return [("missing", int(np.isnan(values).sum()))]

    def knows(self, values: Floats) -> NDArray[np.bool_]:
        return ~np.isnan(values)

    def encode(self, values: Floats) -> tuple[NDArray[np.intp], Floats]:
        """Each row's feature, counted from the column's first, and its value."""
        is_absent = np.isnan(values)
        scaled = np.where(is_absent, self.mark, self.factor * (values - self.centre))
        if not (np.abs(scaled) < 1e30).all():
            raise ValueError(f"The column {self.name!r} has a value that is infinite or too large.")
        return (is_absent & bool(self.mark)).astype(np.intp), scaled


@dataclass(frozen=True)
class Category:
    """`mark` in the feature of the row's category. An unknown one gives nothing."""

    name: str
    categories: tuple[str, ...]  # as `read` spells them
    mark: float

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name} = {category}" for category in self.categories]

    @staticmethod
    def read(cells: list[str]) -> NDArray[np.object_]:
        folded = {cell: tidy(cell.casefold()) for cell in set(cells)}
        return np.fromiter(map(folded.__getitem__, cells), object, len(cells))

    def gaps(self, values: NDArray[np.object_]) -> list[tuple[str, int]]:
        is_missing = values == ""
        is_unseen = (self._positions_of(values) < 0) & ~is_missing
        return [("missing", int(is_missing.sum())), ("unseen", int(is_unseen.sum()))]

    def knows(self, values: NDArray[np.object_]) -> NDArray[np.bool_]:
        return np.asarray((self._positions_of(values) >= 0) & (values != ""))

    def encode(self, values: NDArray[np.object_]) -> tuple[NDArray[np.intp], Floats]:
        found = self._positions_of(values)
        return np.maximum(found, 0), np.where(found >= 0, self.mark, 0.0)

    def _positions_of(self, values: NDArray[np.object_]) -> NDArray[np.intp]:
        found = {value: self._positions.get(value, -1) for value in set(values)}
        return np.fromiter(map(found.__getitem__, values), np.intp, len(values))

    @cached_property
    def _positions(self) -> ByValue[int]:
        return ByValue({category: at for at, category in enumerate(self.categories)})


Column = Number | Category


def encoded(columns: Sequence[Column], cells: Cells, *, as_sparse: bool) -> Matrix:
    """Each column gives each row one entry."""
    starts = np.cumsum([0, *(len(column.feature_names) for column in columns)])
    rows, width = len(cells[columns[0].name]), int(starts[-1])
    indices, values = np.empty((len(columns), rows), np.int32), np.empty((len(columns), rows))
    for at, column in enumerate(columns):
        places, values[at] = column.encode(cells[column.name])
        indices[at] = starts[at] + places
    if width == len(columns) and not as_sparse:
        return Matrix.of(values.T)
    offsets = np.arange(rows + 1) * len(columns)
    matrix = sparse.csr_array((values.T.ravel(), indices.T.ravel(), offsets), (rows, width))
    return Matrix.of(matrix if as_sparse or width > 4 * len(columns) + 64 else matrix.toarray())
