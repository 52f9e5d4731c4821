"""What lets a linear classifier take a matrix that stays on disk."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from softmargin.data.matrices import check_shape
from softmargin.data.stored_rows import StoredRows, stored_rows
from softmargin.data.weights import checked_sample_weights
from softmargin.estimators.base import Classifying, Scorer
from softmargin.estimators.linear import LinearEstimator
from softmargin.training.blockwise.disk_fit import fit_stored, outline_of
from softmargin.training.data import TrainingRows
from softmargin.training.linear_fit import LinearFit
from softmargin.training.supervision import Supervisor


class OutOfCoreClassifier(Classifying[LinearFit], LinearEstimator):
    warm_start: bool

    def _prepare(
        self, X: Any, y: ArrayLike | None, sample_weight: ArrayLike | None, threads: int
    ) -> tuple[TrainingRows, Callable[[Supervisor], LinearFit]]:
        if (x := stored_rows(X)) is None:
            return super()._prepare(X, y, sample_weight, threads)
        check_shape(x)
        if self.probability:
            raise ValueError("probability=True needs the matrix in memory, but X is on disk.")
        data = self._label(outline_of(x, checked_sample_weights(sample_weight, x.shape[0])), y)
        previous = getattr(self, "_fit", None) if self.warm_start else None
        return data, partial(fit_stored, x, data, self._settings(), previous=previous)

    def _score(self, X: Any, scorer: Scorer) -> NDArray[Any]:
        score = super()._score
        if not isinstance(X, StoredRows):
            return score(X, scorer)
        check_shape(X)
        return np.concatenate([score(batch, scorer) for batch in X.batches()])
