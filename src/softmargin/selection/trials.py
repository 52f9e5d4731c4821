"""Fitting and scoring one candidate on one fold, from scratch."""

import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from numbers import Number
from traceback import format_exc
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from softmargin.selection.folds import GridFold, RowIndices, length, take, take_params

GridPoint = Mapping[str, Any]


@dataclass
class GridTrial:
    """With several metrics, the scores are dicts."""

    test_scores: Any
    train_scores: Any
    fit_time: float = 0
    score_time: float = 0
    fit_error: str | None = None


class FoldRows(NamedTuple):
    """Rows to fit or to score."""

    X: Any
    y: Any
    params: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Experiment:
    """What all the trials of a search have in common."""

    estimator: Any
    X: Any
    y: Any
    fit_params: Mapping[str, Any]
    score_params: Mapping[str, Any]
    scorer: Callable[..., Any]
    error_score: float | str
    scores_training_rows: bool

    def model(self, candidate: GridPoint) -> Any:
        # A parameter may be an estimator itself.
        return clone(self.estimator).set_params(**clone(candidate, safe=False))

    def only_on(self, rows: RowIndices, candidate: GridPoint) -> Experiment:
        """Without the other rows. Any `candidate` shows whether X is a kernel matrix."""
        columns = _kernel_columns(self.model(candidate), rows)
        X, y, fit_params = self.sample(rows, self.fit_params, columns)
        score_params = take_params(self.score_params, rows, length(self.X))
        return replace(self, X=X, y=y, fit_params=fit_params, score_params=score_params)

    def run(self, candidate: GridPoint, fold: GridFold) -> GridTrial:
        model, started = self.model(candidate), time.perf_counter()
        columns = _kernel_columns(model, fold.train)
        X, y, params = self.sample(fold.train, self.fit_params, columns)
        try:
            model.fit(*arguments(X, y), **params)
        except Exception:
            return self.failure(time.perf_counter() - started)
        return self.score(model, time.perf_counter() - started, self.samples(fold, columns))

    def sample(
        self, rows: RowIndices, params: Mapping[str, Any], columns: RowIndices | None = None
    ) -> FoldRows:
        count = length(self.X)
        if columns is None:
            X = take(self.X, rows)
        elif np.shape(self.X) == (count, count):
            X = take(take(self.X, rows).T, columns).T
        else:
            raise ValueError(f"X should be a square kernel matrix, not {np.shape(self.X)}.")
        return FoldRows(X, take(self.y, rows), take_params(params, rows, count))

    def samples(self, fold: GridFold, columns: RowIndices | None = None) -> list[FoldRows]:
        """The validation rows, and then the training rows if they are scored."""
        parts = [fold.validation, fold.train] if self.scores_training_rows else [fold.validation]
        return [self.sample(rows, self.score_params, columns) for rows in parts]

    def score(self, model: Any, fit_time: float, samples: list[FoldRows]) -> GridTrial:
        started = time.perf_counter()
        scores = self._scores(model, samples[0])
        score_time = time.perf_counter() - started
        train_scores = self._scores(model, samples[1]) if self.scores_training_rows else None
        return GridTrial(scores, train_scores, fit_time, score_time)

    def failure(self, fit_time: float) -> GridTrial:
        """Call it while handling the fit's exception."""
        if self.error_score == "raise":
            raise
        return GridTrial(self.error_score, self.error_score, fit_time, fit_error=format_exc())

    def _scores(self, model: Any, sample: FoldRows) -> Any:
        try:
            scores = self.scorer(model, *arguments(sample.X, sample.y), **sample.params)
        except Exception:
            if self.error_score == "raise":
                raise
            return self._unscored(format_exc())
        if not isinstance(scores, dict):
            return _number(scores)
        # Among several metrics, one that fails leaves its traceback in place of a score.
        return {
            name: self._unscored(score) if isinstance(score, str) else _number(score)
            for name, score in scores.items()
        }

    def _unscored(self, traceback: str) -> float | str:
        message = f"Scoring failed, so this fold's score is {self.error_score}:\n{traceback}"
        warnings.warn(message, UserWarning, stacklevel=2)
        return self.error_score


def arguments(X: Any, y: Any) -> tuple[Any, ...]:
    """An unsupervised method need not take a y."""
    return (X,) if y is None else (X, y)


def _kernel_columns(model: Any, rows: RowIndices) -> RowIndices | None:
    """A precomputed kernel has a column for each training row. Other X keeps all its columns."""
    return rows if get_tags(model).input_tags.pairwise else None


def _number(score: Any) -> Number:
    number = score.item() if np.size(score) == 1 and hasattr(score, "item") else score
    if not isinstance(number, Number):
        raise ValueError(f"scoring must return a number, but returned {score!r}.")
    return number
