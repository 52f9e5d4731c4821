"""Rows as a tuned model reads them: texts, other cells, or a matrix as it is."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Matrix


class Inputs(NamedTuple):
    # A list of texts for each field. The first is all the text, and several columns each add one.
    fields: list[list[str]]
    # By column: numbers with NaN for none, or categories as objects.
    cells: Mapping[str, NDArray[Any]] = MappingProxyType({})
    matrix: Matrix | None = None

    @property
    def size(self) -> int:
        if self.fields:
            return len(self.fields[0])
        return self.matrix.shape[0] if self.matrix else len(next(iter(self.cells.values())))

    def take(self, rows: NDArray[np.integer] | slice) -> Inputs:
        return Inputs(
            [f[rows] if isinstance(rows, slice) else [f[row] for row in rows] for f in self.fields],
            {name: column[rows] for name, column in self.cells.items()},
            self.matrix and self.matrix.take(rows),
        )
