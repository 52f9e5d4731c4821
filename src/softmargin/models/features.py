"""All that a model reads: text, other columns, or a matrix as it is."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmargin._core.arguments import Floats, Matrix, Supervision
from softmargin.data.inputs import Inputs
from softmargin.data.matrices import checked_matrix
from softmargin.models.columns import Cells, Column, encoded
from softmargin.models.encoders.embedding import Embedding
from softmargin.models.text_features import TextFeatures, TextFields


class Term(NamedTuple):
    """A feature, and what it adds to a score.

    Attributes
    ----------
    text : str
        The words or characters, or the feature's name.
    weight : float
        Its part of one row's score or, among top terms, its weight in the model.
    kind : {"words", "characters", "feature", "embedding"}
        A "feature" is a number or a category. An encoder's whole embedding is one term.
    column : str or None
        For words that count within one of several columns of text, that column.
    """

    text: str
    weight: float
    kind: str
    column: str | None


@dataclass(frozen=True, eq=False)
class Features:
    """The text's features, the columns', and the embedding. Or else so many that are `given`."""

    text: TextFeatures | None = None
    columns: tuple[Column, ...] = ()
    given: int = 0
    embedding: Embedding | None = None

    @property
    def names(self) -> list[str]:
        """Of the table's columns that are read."""
        return [*(self.text.columns if self.text else ()), *(c.name for c in self.columns)]

    @property
    def text_width(self) -> int:
        return int(self.text.starts[-1]) if self.text else 0

    @property
    def width(self) -> int:
        return self.named_width + (self.embedding.encoder.width if self.embedding else 0)

    @property
    def named_width(self) -> int:
        """Without the embedding."""
        return self.given or self.text_width + len(self._feature_names)

    def rows(self, source: Any) -> Inputs:
        """From texts or a matrix. The cells of other columns need a `Layout` to read them."""
        if self.columns:
            raise ValueError(f"The model reads a table with the columns {self.names}.")
        if self.text:
            return Inputs(self.text.fields(source))
        array = source if sparse.issparse(source) else np.asarray(source)
        matrix, _ = checked_matrix(array, 1, distinct_columns=True)
        if matrix.shape[1] != self.given:
            raise ValueError(f"X has {matrix.shape[1]} features, not {self.given}.")
        return Inputs([], matrix=matrix)

    def gaps(self, rows: Inputs) -> Counter[tuple[str, str]]:
        """For each column, the rows whose value is "missing" or "unseen" in training."""
        gaps: Counter[tuple[str, str]] = Counter()
        names = (self.text.columns or ("text",)) if self.text else ()
        for name, texts in zip(names, rows.fields[len(names) > 1 :], strict=True):
            gaps[name, "missing"] = len(texts) - sum(map(bool, map(str.strip, texts)))
        for column in self.columns:
            gaps.update({(column.name, k): n for k, n in column.gaps(rows.cells[column.name])})
        return +gaps

    def blind_rows(self, rows: Inputs, supervision: Supervision) -> NDArray[np.intp]:
        """Those that have no term, value or entry that the model knows."""
        if rows.matrix:
            offsets = rows.matrix.offsets
            return np.flatnonzero([] if offsets is None else np.diff(offsets) == 0)
        is_known = np.zeros(rows.size, bool)
        for column in self.columns:
            is_known |= column.knows(rows.cells[column.name])
        if self.embedding:  # An encoder knows every word.
            is_known |= np.fromiter((any(map(str.isalnum, text)) for text in rows.fields[0]), bool)
        blind = np.flatnonzero(~is_known)
        for block in self.text.blocks if self.text else ():
            if len(blind):
                texts = rows.fields[block.field]
                blind = blind[~block.knows([texts[row] for row in blind], supervision)]
        return blind

    def matrix(self, rows: Inputs, supervision: Supervision) -> Matrix:
        text = (
            self.text.matrix(rows.fields, supervision) if self.text and self.text.blocks else None
        )
        return self.beside(text, rows, supervision.threads)

    def beside(self, text: Matrix | None, rows: Inputs, threads: int) -> Matrix:
        """The matrix of the rows' terms, with their other features after it."""
        if self.embedding is None:
            return rows.matrix or self._with_columns(text, rows.cells)
        vectors = self.embedding.matrix(rows.fields[0], threads)
        if text is None and not self.columns:
            return Matrix.of(vectors)
        return self._with_columns(text, rows.cells).beside(vectors)

    def _with_columns(self, text: Matrix | None, cells: Cells) -> Matrix:
        if text is None:
            return encoded(self.columns, cells, as_sparse=self.embedding is not None)
        if not self.columns:
            return text
        others = encoded(self.columns, cells, as_sparse=True).array().astype(np.float32)
        return Matrix.of(sparse.hstack([text.array(), others], "csr"))

    def terms(
        self, features: NDArray[np.integer], weights: Floats, row: TextFields | None = None
    ) -> list[Term]:
        """Name these features, in no particular order. Hashed terms need the row that has them."""
        terms = []
        for block, start, end in self.text.spans if self.text else ():
            is_own = (features >= start) & (features < end)
            texts = block.terms_at(features[is_own] - start, row)
            kind = "words" if block.has_words else "characters"
            column = self.names[block.field - 1] if block.field else None
            pairs = zip(texts, weights[is_own].tolist(), strict=True)
            terms += [Term(text, weight, kind, column) for text, weight in pairs]
        if (is_embedded := features >= self.named_width).any():
            terms.append(Term("embedding", float(weights[is_embedded].sum()), "embedding", None))
        is_other = (features >= self.text_width) & ~is_embedded
        for at, weight in zip(features[is_other], weights[is_other].tolist(), strict=True):
            name = str(at) if self.given else self._feature_names[at - self.text_width]
            terms.append(Term(name, weight, "feature", None))
        return terms

    @cached_property
    def _feature_names(self) -> list[str]:
        return [name for column in self.columns for name in column.feature_names]
