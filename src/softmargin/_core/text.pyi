from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import (
    Analysis,
    Floats,
    Hashing,
    Longs,
    Matrix,
    Supervision,
    Weighting,
)

# Terms in UTF-8, each followed by the byte 0xFF.
_Joined = NDArray[np.uint8]

UNITS: tuple[str, ...]

def join_terms(terms: Iterable[str]) -> bytes: ...
def split_terms(joined: _Joined) -> list[str]: ...
def keep_terms(joined: _Joined, is_kept: NDArray[np.bool_]) -> _Joined: ...
def hash_terms(joined: _Joined) -> NDArray[np.uint64]: ...

class Index:
    def __init__(self, joined: _Joined, hashes: NDArray[np.uint64]) -> None: ...

class Family:
    """A document is a string, or joined terms if the units are "given_tokens"."""

    def __init__(
        self,
        analysis: Analysis,
        stop_words: Index | None,
        vocabulary: Index | None,
        hashing: Hashing | None,
    ) -> None: ...
    def normalize(self, document: str) -> str: ...
    def terms(self, document: str | bytes) -> list[str]: ...
    def count(
        self,
        documents: Iterable[Any],
        convert: Callable[[Any, int], str | bytes],
        takes_strings: bool,
        learns: bool,
        supervision: Supervision,
    ) -> tuple[Bags, _Joined]:
        """convert(item, row) makes a document of any item but a string that is taken as it is."""

class Bags:
    @property
    def shape(self) -> tuple[int, int]: ...
    def frequencies(
        self, of_rows: bool, supervision: Supervision, rows: Longs | None = None
    ) -> Floats: ...
    def divergences(
        self, members: Matrix, smoothing: float, supervision: Supervision
    ) -> Floats: ...
    def keep(self, is_kept: NDArray[np.bool_], supervision: Supervision) -> None: ...
    def renumber(
        self, places: NDArray[np.uint32], count: int, supervision: Supervision
    ) -> None: ...

def weigh(
    parts: Sequence[tuple[Bags, Weighting]],
    dtype: type,
    supervision: Supervision,
    rows: Longs | None = None,
) -> Matrix: ...

class Scorer:
    """Each block is a field's number, the family that reads it, and its weighting."""

    def __init__(
        self, blocks: Sequence[tuple[int, Family, Weighting]], weights: Matrix, intercepts: Floats
    ) -> None: ...
    def scores(self, fields: list[list[str]], supervision: Supervision) -> Floats: ...
