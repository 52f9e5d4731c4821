"""Fitting features to some rows of a data set, and laying out any of them in those features."""

import math
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Longs, Matrix, Supervision
from softmargin.data.spellings import value_of
from softmargin.models.columns import Category, Number
from softmargin.models.features import Features
from softmargin.models.text_features import TextFeatures
from softmargin.tuning.corpus import Corpus, TermChoice
from softmargin.tuning.dataset import Dataset
from softmargin.tuning.folds import Fold

LENGTH_BESIDE_TEXT = 0.5  # of all other columns together; the text has 1


class FeatureBuilder:
    def __init__(self, data: Dataset, threads: int) -> None:
        self._inputs, self._text_columns = data.inputs, data.text_columns
        self._copies, self._validation, self._threads = data.copies, data.validation, threads
        self.corpus = Corpus(data.inputs.fields, data.text_keys.view(np.int64), data.task, threads)

    def fit(self, terms: TermChoice | None, rows: Longs) -> Features:
        if self._inputs.matrix:
            return Features(given=self._inputs.matrix.shape[1])
        text = terms and TextFeatures(self._text_columns, self.corpus.blocks(terms, rows))
        cells = self._inputs.cells
        size = LENGTH_BESIDE_TEXT / math.sqrt(len(cells) or 1) if text else 1
        distinct = rows[np.unique(self._copies[rows], return_index=True)[1]]
        columns = (
            _category(name, values[distinct], size)
            if values.dtype == object
            else _number(name, values[rows], size)
            for name, values in cells.items()
        )
        return Features(text, tuple(columns))

    def matrix(self, features: Features, rows: Longs) -> Matrix:
        others = self._inputs._replace(fields=[]).take(rows)
        text = self.corpus.matrix(features.text.blocks, rows) if features.text else None
        return others.matrix or features.beside(text, others.cells)

    def matrices(self, terms: TermChoice | None, fold: Fold) -> tuple[Matrix, Matrix]:
        features = self.fit(terms, fold.train)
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
