"""Terms and their columns, without a Python object for each."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin._core import text

END_OF_TERM = 0xFF  # never part of UTF-8
# Of the rules and tables that turn text into terms. A saved model needs those it was fitted with.
TOKENIZER_VERSION = 1


@dataclass(frozen=True, eq=False)
class Vocabulary:
    joined: NDArray[np.uint8]  # the terms by column, in UTF-8, each followed by END_OF_TERM

    @classmethod
    def of(cls, terms: Iterable[str]) -> "Vocabulary":
        return cls(np.frombuffer(text.join_terms(terms), np.uint8))

    @cached_property
    def size(self) -> int:
        return int(np.count_nonzero(self.joined == END_OF_TERM))

    @cached_property
    def index(self) -> text.Index:
        return text.Index(self.joined)

    @cached_property
    def columns(self) -> dict[str, int]:
        return dict(zip(self.terms(), range(self.size), strict=True))

    def terms(self) -> list[str]:
        return text.split_terms(self.joined)

    def terms_at(self, columns: NDArray[np.integer]) -> list[str]:
        spans = zip(self._starts[columns], self._starts[columns + 1], strict=True)
        return [text.split_terms(self.joined[start:end])[0] for start, end in spans]

    @cached_property
    def _starts(self) -> NDArray[np.intp]:
        return np.append(0, np.flatnonzero(self.joined == END_OF_TERM) + 1)

    def keeping(self, is_kept: NDArray[np.bool_]) -> "Vocabulary":
        return Vocabulary(text.keep_terms(self.joined, is_kept))

    def __reduce__(self) -> tuple[Any, ...]:
        # An index holds for one process only.
        return Vocabulary, (self.joined,)
