"""Terms and their columns, without a Python object for each."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin._core import text

END_OF_TERM = 0xFF  # never part of UTF-8
# Of the rules and tables that turn text into terms. A saved model needs those it was fitted with.
TOKENIZER_VERSION = 1
LETTERS = ("L", "M", "N", "So")  # Unicode's categories, with digits and emoji


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The terms that it can name, and in the columns after them those that it only recognises."""

    joined: NDArray[np.uint8]  # the terms by column, in UTF-8, each followed by END_OF_TERM
    hashes: NDArray[np.uint64] = field(default_factory=lambda: np.zeros(0, np.uint64))  # rising

    @classmethod
    def of(cls, terms: Iterable[str]) -> Vocabulary:
        return cls(np.frombuffer(text.join_terms(terms), np.uint8))

    @cached_property
    def named(self) -> int:
        return int(np.count_nonzero(self.joined == END_OF_TERM))

    @property
    def size(self) -> int:
        return self.named + len(self.hashes)

    @cached_property
    def index(self) -> text.Index:
        return text.Index(self.joined, self.hashes)

    @cached_property
    def columns(self) -> dict[str, int]:
        return dict(zip(self.terms(), range(self.named), strict=True))

    @cached_property
    def has_letters(self) -> NDArray[np.bool_]:
        """For each term. A hashed one is taken to have some."""
        # Each END_OF_TERM becomes a surrogate, which is no letter.
        characters = self.joined.tobytes().decode(errors="surrogateescape")
        codes = np.array([characters]).view(np.uint32)
        is_letter = np.bincount(codes) > 0
        present = map(chr, np.flatnonzero(is_letter).tolist())
        is_letter[is_letter] = [unicodedata.category(c).startswith(LETTERS) for c in present]
        letters = is_letter[codes].cumsum(dtype=np.int64)[codes == 0xDC00 + END_OF_TERM]
        return np.append(np.diff(letters, prepend=0) > 0, np.ones(len(self.hashes), bool))

    def terms(self) -> list[str]:
        return text.split_terms(self.joined)

    def terms_at(self, columns: NDArray[np.integer], candidates: list[str]) -> list[str]:
        """Any hashed term that is asked for must be among the candidates."""
        hashes = text.hash_terms(Vocabulary.of(candidates).joined)
        by_hash = dict(zip(hashes.tolist(), candidates, strict=True))

        def term_at(column: int) -> str:
            if column >= self.named:
                return by_hash[int(self.hashes[column - self.named])]
            return text.split_terms(self.joined[self._starts[column] : self._starts[column + 1]])[0]

        return list(map(term_at, columns.tolist()))

    @cached_property
    def _starts(self) -> NDArray[np.intp]:
        return np.append(0, np.flatnonzero(self.joined == END_OF_TERM) + 1)

    def keeping(self, is_kept: NDArray[np.bool_]) -> Vocabulary:
        return Vocabulary(text.keep_terms(self.joined, is_kept))

    def hashing(self, is_hashed: NDArray[np.bool_]) -> tuple[Vocabulary, NDArray[np.uint32]]:
        """Replace these terms by their hashes. Also return each term's new column.

        They leave their places in the alphabet, which would tell how they begin.
        """
        named = self.keeping(~is_hashed)
        hashes = text.hash_terms(self.keeping(is_hashed).joined)
        hashes, ranks = np.unique(hashes, return_inverse=True)
        columns = np.empty(self.size, np.uint32)
        columns[~is_hashed], columns[is_hashed] = np.arange(named.size), named.size + ranks
        return Vocabulary(named.joined, hashes), columns

    def __reduce__(self) -> tuple[Any, ...]:
        # An index holds for one process only.
        return Vocabulary, (self.joined, self.hashes)
