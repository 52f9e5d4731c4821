"""A search's trials as the table that scikit-learn documents for `cv_results_`."""

import warnings
from numbers import Number
from typing import Any

import numpy as np
from scipy.stats import rankdata

from softmargin._core.arguments import Floats
from softmargin.selection.trials import GridPoint, GridTrial


def cv_results(
    candidates: list[GridPoint], trials: list[GridTrial], metrics: list[str], has_train_scores: bool
) -> dict[str, Any]:
    """The trials are in order of candidate, and then of fold. A lone metric has no name."""

    def by_candidate(field: str, metric: str = "") -> Floats:
        values = [getattr(trial, field) for trial in trials]
        numbers = [value[metric] if isinstance(value, dict) else value for value in values]
        return np.array(numbers, np.float64).reshape(len(candidates), -1)

    results: dict[str, Any] = {}
    for field in ("fit_time", "score_time"):
        results |= _mean_and_std(field, by_candidate(field))
    for name in dict.fromkeys(name for candidate in candidates for name in candidate):
        results[f"param_{name}"] = _parameter_column(candidates, name)
    results["params"] = candidates
    for name in metrics or ["score"]:
        results |= _score_columns(f"test_{name}", by_candidate("test_scores", name))
        results[f"rank_test_{name}"] = _ranks(results[f"mean_test_{name}"])
        if has_train_scores:
            results |= _score_columns(f"train_{name}", by_candidate("train_scores", name))
    return results


def _mean_and_std(name: str, values: Floats) -> dict[str, Floats]:
    return {f"mean_{name}": values.mean(axis=1), f"std_{name}": values.std(axis=1)}


def _score_columns(name: str, scores: Floats) -> dict[str, Floats]:
    if not np.isfinite(scores).all():
        message = f"Some of the scores are non-finite: mean_{name} is {scores.mean(axis=1)}."
        warnings.warn(message, UserWarning, stacklevel=4)
    folds = {f"split{fold}_{name}": column for fold, column in enumerate(scores.T)}
    return folds | _mean_and_std(name, scores)


def _ranks(means: Floats) -> Any:
    """From 1 for the best. Candidates without a score come last."""
    return rankdata(np.where(np.isnan(means), np.inf, -means), method="min").astype(np.int32)


def _parameter_column(candidates: list[GridPoint], name: str) -> Any:
    """Masked where a candidate lacks the parameter. Only numbers get a type other than object."""
    values = {row: point[name] for row, point in enumerate(candidates) if name in point}
    are_numbers = all(isinstance(value, Number | np.bool_) for value in values.values())
    dtype = np.array(list(values.values())).dtype if are_numbers else object
    column: Any = np.ma.MaskedArray(np.empty(len(candidates), dtype), mask=True)
    for row, value in values.items():
        column[row] = value
    return column
