"""Many columns of plain numbers, parsed by NumPy without a Python object for each cell."""

import csv
from functools import partial

import numpy as np

from softmargin.io.tables.cells import Cells, packed_cells, text_cells
from softmargin.io.tables.dialect import Dialect
from softmargin.io.tables.numbers import PLAIN

WIDE = 16  # Columns.
FEW = 4  # Columns whose text is worth picking out of the lines one at a time.


def numeric_columns(text: str, dialect: Dialect, width: int) -> list[Cells] | None:
    """The columns of a block in which each line is a row, or None if it is not that simple."""
    separator, lines = dialect.separator, text.split("\n")[:-1]
    codes = np.frombuffer(f"\n{text}\n".encode(), dtype=np.uint8)
    is_edge = (codes == ord(separator)) | (codes == ord("\n"))
    if np.count_nonzero(is_edge) != len(lines) * width + 2 or dialect.is_spaced:
        return None
    first = lines[0].split(separator)
    textual = {column for column, cell in enumerate(first) if cell and not PLAIN.fullmatch(cell)}
    is_code = is_edge[:-2] & (codes[1:-1] == ord("0")) & (codes[2:] - ord("0") < 10)  # As 007 is.
    if is_code.any():
        textual.update((np.flatnonzero(is_code[is_edge[:-2]]) % width).tolist())
    if 2 * len(textual) > width or len(first) != width:
        return None
    has_gaps = (is_edge[:-2] & is_edge[1:-1]).any()
    try:
        matrix = np.loadtxt(
            [_with_nans(line, separator) for line in lines] if has_gaps else lines,
            delimiter=separator,
            comments=None,
            converters=dict.fromkeys(textual, lambda _: np.nan),
            ndmin=2,
        )
    except ValueError:
        return None
    if len(matrix) != len(lines) or np.isnan(matrix).all(axis=1).any():
        return None
    texts = _Texts(lines, separator, width)
    columns = [
        Cells(partial(texts.column, column), numbers)
        for column, numbers in enumerate(matrix.T.copy())
    ]
    for column in textual:
        cells = texts.column(column)
        if dialect.is_quoted and '"' in text:
            try:
                rows = list(dialect.reader(cell or '""' for cell in cells))
            except csv.Error:
                return None
            if len(rows) != len(cells):
                return None
            cells = [row[0] for row in rows]
        columns[column] = text_cells(cells)
    return columns


def _with_nans(line: str, separator: str) -> str:
    gap, filled = separator * 2, f"{separator}nan{separator}"
    return f"{separator}{line}{separator}".replace(gap, filled).replace(gap, filled)[1:-1]


class _Texts:
    """The cells as typed, which are seldom wanted."""

    def __init__(self, lines: list[str], separator: str, width: int) -> None:
        self.lines, self.separator, self.width = lines, separator, width
        self.asked: set[int] = set()
        self.columns: list[Cells] = []

    def column(self, index: int) -> list[str]:
        self.asked.add(index)
        if len(self.asked) <= FEW:
            if 2 * index < self.width:
                return [line.split(self.separator, index + 1)[index] for line in self.lines]
            return [line.rsplit(self.separator, self.width - index)[1] for line in self.lines]
        if not self.columns:
            cells = self.separator.join(self.lines).split(self.separator)
            self.columns = [packed_cells(cells[i :: self.width]) for i in range(self.width)]
            self.lines = []
        return self.columns[index].texts()
