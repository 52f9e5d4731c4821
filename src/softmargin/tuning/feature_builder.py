"""Fitting features to some rows of a data set, and laying out any of them in those features."""

import math
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Longs, Matrix, Supervision
from softmargin.data.spellings import value_of
from softmargin.models.columns import Category, Number
from softmargin.models.encoders.embedding import Embedding
from softmargin.models.encoders.encoder import Encoder
from softmargin.models.features import Features
from softmargin.models.text_features import Block, TextFeatures
from softmargin.tuning.corpus import Corpus, TermChoice
from softmargin.tuning.dataset import Dataset
from softmargin.tuning.folds import Fold

LENGTH_BESIDE_TEXT = 0.5  # of all other columns together; the text has 1
MIN_ROWS_TO_CENTRE = 10


class FeatureBuilder:
    def __init__(self, data: Dataset, threads: int, encoder: Encoder | None = None) -> None:
        self._encoder = encoder
        self._inputs, self._text_columns = data.inputs, data.text_columns
        self._copies, self._validation, self._threads = data.copies, data.validation, threads
        self.corpus = Corpus(data.inputs.fields, data.text_keys.view(np.int64), data.task, threads)

    def fit(self, terms: TermChoice | None, rows: Longs, share: float = 0) -> Features:
        """The embedding gets a `share` of the text's squared length."""
        if self._inputs.matrix:
            return Features(given=self._inputs.matrix.shape[1])
        text = terms and TextFeatures(self._text_columns, self._blocks(terms, rows, 1 - share))
        cells = self._inputs.cells
        size = LENGTH_BESIDE_TEXT / math.sqrt(len(cells) or 1) if text else 1
        distinct = rows[np.unique(self._copies[rows], return_index=True)[1]]
        columns = (
            _category(name, values[distinct], size)
            if values.dtype == object
            else _number(name, values[rows], size)
            for name, values in cells.items()
        )
        return Features(text, tuple(columns), embedding=self._embedding(distinct, share))

    def _blocks(self, terms: TermChoice, rows: Longs, share: float) -> tuple[Block, ...]:
        return self.corpus.blocks(terms, rows, math.sqrt(share)) if share else ()

    def _embedding(self, rows: Longs, share: float) -> Embedding | None:
        if not (share and self._encoder):
            return None
        texts = self._inputs.fields[0]
        vectors = self._encoder.embed([texts[row] for row in rows], self._threads)
        # The mean of a few would give them away, and leave them no room to differ.
        centre = vectors.mean(axis=0) * (len(rows) >= MIN_ROWS_TO_CENTRE)
        return Embedding(self._encoder, centre, math.sqrt(share))

    def matrix(self, features: Features, rows: Longs) -> Matrix:
        fields = self._inputs.fields[:1] if features.embedding else []
        blocks = features.text.blocks if features.text else ()
        text = self.corpus.matrix(blocks, rows) if blocks else None
        return features.beside(text, self._inputs._replace(fields=fields).take(rows), self._threads)

    def matrices(self, terms: TermChoice | None, fold: Fold, share: float) -> tuple[Matrix, Matrix]:
        features = self.fit(terms, fold.train, share)
        x = self.matrix(features, fold.train)
        if self._validation:
            return x, features.matrix(self._validation.inputs, Supervision(self._threads))
        return x, self.matrix(features, fold.held_out)


def _category(name: str, values: NDArray[Any], size: float) -> Category:
    """A value that only one row has teaches little, and the model would give it away."""
    counts: Counter[str] = Counter()
    for text, count in Counter(values).items():
        counts[str(value_of(text)).casefold()] += count
    common = {category for category, count in counts.items() if count > 1}
    return Category(name, tuple(sorted(common or {""})), size)


def _number(name: str, values: NDArray[Any], size: float) -> Number:
    """It gets mean 0 and standard deviation `size`."""
    present = values[~np.isnan(values)]
    mark = size * (len(present) < len(values))
    if not (np.abs(present) < 1e150).all():
        raise ValueError(f"The column {name!r} has a value that is infinite or too large.")
    if len(present) == 0 or not (np.ptp(present) and present.std()):
        return Number(name, 0.0, 0.0, mark)
    return Number(name, float(present.mean()), size / float(present.std()), mark)
