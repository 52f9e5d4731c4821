"""A grid search whose fits reuse each other's work."""

import time
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from numbers import Integral
from typing import Any, Self

from scipy import sparse
from sklearn.base import is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring, get_scorer
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.utils import indexable
from sklearn.utils.parallel import Parallel, delayed

from softmargin.data.matrices import as_csr
from softmargin.estimators import parameters as rules
from softmargin.selection.cv_results import cv_results
from softmargin.selection.folds import GridFold, folds_of
from softmargin.selection.paths import PathRunner, Place
from softmargin.selection.remote import trials_on
from softmargin.selection.trials import Experiment, GridPoint, GridTrial, arguments
from softmargin.training.cluster import CLUSTER

# scikit-learn's public functions check the others.
RULES = {
    "n_jobs": rules.THREADS,
    "refit": rules.BOOLEAN | rules.STRING | rules.CALLABLE,
    "verbose": rules.BOOLEAN | rules.integer(0),
    "error_score": rules.one_of("raise") | rules.number("a number", lambda value: True),
    "return_train_score": rules.BOOLEAN,
}


class PathSearchCV(GridSearchCV):
    """Search a grid of parameters by cross-validation, as ``GridSearchCV`` does, but faster.

    For softmargin's estimators, X is checked once and not copied for training on a fold, each fit
    starts from the one at the next smaller C, and kernel values are kept where that pays. The
    earlier steps of a ``Pipeline`` are fitted once for each fold and setting of theirs. Any other
    estimator is searched as usual.

    The attributes, and the parameters not listed here, are ``GridSearchCV``'s.

    Parameters
    ----------
    cv : int, splitter, iterable of splits, or one split, default=None
        One split is the indices ``(train, validation)`` or ``(train, validation, test)``. With the
        second, only the training and validation rows are used, for the refit too.
    n_jobs : int or None, default=None
        For softmargin's estimators, the threads that train on the folds; None is the estimator's
        own ``n_jobs``. For others, the number of processes. The results do not depend on it.
    """

    __module__ = "softmargin.selection"  # the public one, for pickles

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Score each candidate on each fold, and refit the best.

        ``groups`` goes to the splitter, ``sample_weight`` to the estimator and the scorer, and any
        other parameter to the estimator.
        """
        rules.check_parameters(self, RULES)
        scorer = check_scoring(self.estimator, self.scoring, raise_exc=self.error_score == "raise")
        if named := _named_scorers(self.estimator, self.scoring):
            self._check_refit_among(named)
        candidates = list(ParameterGrid(self.param_grid))
        # SciPy trusts a matrix whose rows it takes.
        X, y = indexable(as_csr(X) if sparse.issparse(X) else X, y)
        # The one private call: no public one tells whether a scorer takes weights.
        routed = self._get_routed_params_for_fit(params)
        folds, kept = folds_of(
            self.cv, X, y, routed.splitter.split, classifier=is_classifier(self.estimator)
        )
        if not candidates or not folds:
            raise ValueError("No fits were performed, because param_grid or cv is empty.")
        experiment = Experiment(
            self.estimator,
            X,
            y,
            routed.estimator.fit,
            routed.scorer.score,
            scorer,
            self.error_score,
            self.return_train_score,
        )
        if kept is not None:
            experiment = experiment.only_on(kept, candidates[0])

        trials = self._run_trials(experiment, candidates, folds)
        _report_failures(trials, self.error_score)
        metrics = _spread_error_scores(trials)
        if metrics:
            self._check_refit_among(metrics)
        results = cv_results(candidates, trials, metrics, self.return_train_score)

        if self.refit or not metrics:
            self._choose_best(results, self.refit if metrics else "score")
        if self.refit:
            self._refit_best(experiment)
        self.cv_results_, self.n_splits_, self.multimetric_ = results, len(folds), bool(metrics)
        self.scorer_ = named or scorer
        return self

    def _check_refit_among(self, metrics: Collection[str]) -> None:
        if self.refit and not callable(self.refit) and self.refit not in metrics:
            raise ValueError(
                f"With several metrics, refit must be set to one of {list(metrics)}, to a "
                f"function or to False. Got {self.refit!r} instead."
            )

    def _choose_best(self, results: dict[str, Any], metric: str) -> None:
        if callable(self.refit):
            best = self.refit(results)
            if not isinstance(best, Integral):
                raise TypeError(f"refit must return an integer, but returned {best!r}.")
            if best not in range(len(results["params"])):
                raise IndexError(f"refit returned {best}, which is the index of no candidate.")
        else:
            best = results[f"rank_test_{metric}"].argmin()
            self.best_score_ = results[f"mean_test_{metric}"][best]
        self.best_index_, self.best_params_ = best, results["params"][best]

    def _run_trials(
        self, experiment: Experiment, candidates: list[GridPoint], folds: list[GridFold]
    ) -> list[GridTrial]:
        """In order of candidate, and then of fold."""
        places = [(c, f) for c in range(len(candidates)) for f in range(len(folds))]
        trials: dict[Place, GridTrial] = {}

        def finished() -> Iterator[tuple[Place, GridTrial]]:
            only_predicts = _only_predicts(self.scoring)
            runner = PathRunner(experiment, candidates, folds, self.n_jobs, only_predicts)
            if cluster := CLUSTER.get():
                yield from trials_on(cluster, runner)
                return
            yield from runner.trials()
            if rest := [place for place in places if place not in trials]:
                parallel = Parallel(self.n_jobs, pre_dispatch=self.pre_dispatch)
                jobs = (delayed(experiment.run)(candidates[c], folds[f]) for c, f in rest)
                yield from zip(rest, parallel(jobs), strict=True)

        if self.verbose:
            print(f"Fitting {len(folds)} folds for each of {len(candidates)} candidates")
        for (candidate, fold), trial in finished():
            trials[candidate, fold] = trial
            if self.verbose > 1:
                print(f"[CV {fold + 1}/{len(folds)}] {candidates[candidate]}: {trial.test_scores}")
        return [trials[place] for place in places]

    def _refit_best(self, experiment: Experiment) -> None:
        # From scratch, so that it is the very model that these parameters give anywhere else.
        model, started = experiment.model(self.best_params_), time.perf_counter()
        model.fit(*arguments(experiment.X, experiment.y), **experiment.fit_params)
        self.best_estimator_, self.refit_time_ = model, time.perf_counter() - started
        if hasattr(model, "feature_names_in_"):
            self.feature_names_in_ = model.feature_names_in_


def _named_scorers(estimator: Any, scoring: Any) -> dict[str, Any]:
    """Empty unless `scoring` lists metrics."""
    if isinstance(scoring, list | tuple | set):
        scoring = {name: name for name in scoring}
    if not isinstance(scoring, dict):
        return {}
    return {name: check_scoring(estimator, metric) for name, metric in scoring.items()}


def _only_predicts(scoring: Any) -> bool:
    """Whether a pipeline's last step may stand in for it. A function may look at any step."""
    if isinstance(scoring, Mapping):
        return all(map(_only_predicts, scoring.values()))
    return not callable(scoring) or type(scoring) is type(get_scorer("accuracy"))


def _report_failures(trials: list[GridTrial], error_score: float) -> None:
    errors = Counter(trial.fit_error for trial in trials if trial.fit_error)
    details = "".join(f"\n{count} of them with:\n{error}" for error, count in errors.items())
    if errors.total() == len(trials):
        raise ValueError(f"All the {len(trials)} fits failed.{details}")
    if errors:
        warnings.warn(
            f"{errors.total()} fits failed out of a total of {len(trials)}, and score "
            f"{error_score}. To stop at the first, set error_score='raise'.{details}",
            FitFailedWarning,
            stacklevel=3,
        )


def _spread_error_scores(trials: list[GridTrial]) -> list[str]:
    """If there are several metrics, give a failed trial a score for each, and return them."""
    metrics = next((list(t.test_scores) for t in trials if isinstance(t.test_scores, dict)), [])

    def by_metric(scores: Any) -> Any:
        return (
            dict.fromkeys(metrics, scores) if metrics and not isinstance(scores, dict) else scores
        )

    for trial in trials:
        trial.test_scores = by_metric(trial.test_scores)
        trial.train_scores = by_metric(trial.train_scores)
    return metrics
