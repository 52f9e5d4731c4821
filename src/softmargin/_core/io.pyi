import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import BadLine, Floats, Longs, Matrix, ParsedRows

def parse_svmlight(
    text: bytes, *, first_index: int, single_precision: bool, needs_query_ids: bool
) -> ParsedRows | BadLine: ...
def format_svmlight(
    matrix: Matrix,
    labels: Floats,
    label_offsets: Longs,
    query_ids: Longs | None,
    *,
    first_index: int,
    marks_width: bool,
) -> bytes: ...
def crc_remainder(message: NDArray[np.uint8]) -> bytes: ...

class Grid:
    """See csrc/io/grid.hpp."""

    def split(
        self, text: str, separator: str, is_spaced: bool, is_quoted: bool, width: int
    ) -> bool: ...
    def __len__(self) -> int: ...
    def texts(self, column: int) -> list[str]: ...
    def holds(self, column: int, text: str) -> bool: ...
    def numbers(self, column: int) -> tuple[Floats, int] | None: ...
