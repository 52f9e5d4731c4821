"""Fitting features to some of the examples, and laying out any of them in those features."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Longs, Matrix
from softmargin.models.columns import Category, Column, Number
from softmargin.models.features import Features
from softmargin.models.text_features import TextFeatures
from softmargin.tuning.corpus import Corpus, TermChoice
from softmargin.tuning.dataset import Examples, text_keys
from softmargin.tuning.folds import Fold

LENGTH_BESIDE_TEXT = 0.5  # of all other columns together; the text has 1


class FeatureBuilder:
    def __init__(self, examples: Examples, threads: int) -> None:
        self._inputs, self._text_columns = examples.inputs, examples.text_columns
        fields = examples.inputs.fields
        self.corpus = Corpus(fields, text_keys(fields[0] if fields else []), examples.task, threads)

    def fit(self, terms: TermChoice | None, rows: Longs) -> Features:
        if self._inputs.matrix:
            return Features(given=self._inputs.matrix.shape[1])
        text = terms and TextFeatures(self._text_columns, self.corpus.blocks(terms, rows))
        cells = self._inputs.cells
        size = LENGTH_BESIDE_TEXT / math.sqrt(len(cells) or 1) if text else 1
        return Features(text, tuple(_column(name, cells[name][rows], size) for name in cells))

    def matrix(self, features: Features, rows: Longs) -> Matrix:
        others = self._inputs._replace(fields=[]).take(rows)
        text = self.corpus.matrix(features.text.blocks, rows) if features.text else None
        return others.matrix or features.beside(text, others.cells)

    def matrices(self, terms: TermChoice | None, fold: Fold) -> tuple[Matrix, Matrix]:
        features = self.fit(terms, fold.train)
        return self.matrix(features, fold.train), self.matrix(features, fold.held_out)


def _column(name: str, values: NDArray[Any], size: float) -> Column:
    """Numbers get mean 0 and standard deviation `size`."""
    if values.dtype == object:
        return Category(name, tuple(sorted(set(values))), size)
    present = values[~np.isnan(values)]
    mark = size * (len(present) < len(values))
    if not (np.abs(present) < 1e150).all():
        raise ValueError(f"The column {name!r} has a value that is infinite or too large.")
    if len(present) == 0 or not (np.ptp(present) and present.std()):
        return Number(name, 0.0, 0.0, mark)
    return Number(name, float(present.mean()), size / float(present.std()), mark)
