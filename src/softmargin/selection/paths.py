"""Running the trials of our own estimators along paths of C, on rows prepared once."""

import time
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from numbers import Number
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline

from softmargin.estimators import validation
from softmargin.estimators.base import Estimator
from softmargin.estimators.kernel import KernelEstimator
from softmargin.selection.folds import GridFold, take
from softmargin.selection.trials import Experiment, FoldRows, GridPoint, GridTrial
from softmargin.system import resources
from softmargin.training.data import TrainingRows
from softmargin.training.parallel import side_by_side
from softmargin.training.path import KernelPath, KernelTable, LinearPath
from softmargin.training.supervision import Supervisor

MEMORY_FRACTION = 1 / 4  # for the paths that run side by side

Place = tuple[int, int]  # the numbers of a candidate and of a fold


@dataclass(frozen=True, eq=False)
class Prepared:
    """A fold as our estimator gets it."""

    X: Any
    y: Any
    rows: TrainingRows
    table: KernelTable
    samples: list[FoldRows]
    pipeline: Pipeline | None = None  # the fitted earlier steps, if the scorer needs them
    seconds: float = 0  # each trial's part of the time that it took to fit those

    def whole(self, model: Estimator[Any]) -> Any:
        """What the scorer is given."""
        return model if self.pipeline is None else _ending_in(self.pipeline, model)


class Walk:
    """The fits of one path on one fold."""

    def __init__(
        self, experiment: Experiment, fold: Prepared, models: dict[Place, Estimator[Any]]
    ) -> None:
        self._experiment, self._fold, self.models_left = experiment, fold, models
        first: Any = next(iter(models.values()))
        self._data = first._label(fold.rows, fold.y)
        self._path: Any = (
            KernelPath(self._data, len(models), fold.table)
            if isinstance(first, KernelEstimator)
            else LinearPath(self._data)
        )
        # Settings draw their seed from a RandomState, whose next draw belongs to the fit.
        self.peak_bytes: float = self._path.peak_bytes(deepcopy(first)._settings())

    def fit_next(self, supervisor: Supervisor) -> GridTrial | float:
        """Returns the seconds that it took, or the trial if it failed."""
        model: Any = next(iter(self.models_left.values()))
        started = time.monotonic()
        supervisor = replace(supervisor, max_time=model.max_time, started=started)

        def train(supervisor: Supervisor) -> Any:
            return self._path.fit(model._settings(), supervisor)

        try:
            model._fit_rows(self._fold.X, self._data, supervisor, train)
        except Exception:
            return self._experiment.failure(time.monotonic() - started)
        return time.monotonic() - started + self._fold.seconds

    def score_next(self, outcome: GridTrial | float) -> tuple[Place, GridTrial]:
        place = next(iter(self.models_left))
        model = self._fold.whole(self.models_left.pop(place))
        if isinstance(outcome, GridTrial):
            return place, outcome
        return place, self._experiment.score(model, outcome, self._fold.samples)


@dataclass(frozen=True, eq=False)
class PathRunner:
    """Runs the trials that can reuse each other's work.

    It passes over the rest, and over those whose rows cannot be prepared: run on their own, these
    fail just where they would in any other search. Only our fits run on other threads, never the
    caller's transformers or scorers.
    """

    experiment: Experiment
    candidates: list[GridPoint]
    folds: list[GridFold]
    n_jobs: int | None
    scorer_only_predicts: bool
    # Whether to take each piece of work as it comes up. A cluster's workers take turns.
    turns: Iterator[bool] | None = None

    def trials(self) -> Iterator[tuple[Place, GridTrial]]:
        for paths in self._paths_by_preparation():
            model = self.experiment.model(self.candidates[paths[0][0]])
            threads = resources.thread_count(self.n_jobs or _last_step(model).n_jobs)
            walks = self._pipeline_walks if type(model) is Pipeline else self._plain_walks
            for batch in _batches(walks(paths, threads), threads):
                while batch:
                    outcomes = side_by_side([walk.fit_next for walk in batch], threads)
                    yield from map(Walk.score_next, batch, outcomes, strict=True)
                    batch[:] = [walk for walk in batch if walk.models_left]

    def _paths_by_preparation(self) -> list[list[list[int]]]:
        """Numbers of candidates: by their earlier steps, then by all else but C, then by C."""
        groups: dict[Hashable, dict[Hashable, list[tuple[float, int]]]] = defaultdict(dict)
        for number, candidate in enumerate(self.candidates):
            model = self.experiment.model(candidate)
            if not self._can_follow_a_path(model):
                continue
            stem = f"{model.steps[-1][0]}__" if type(model) is Pipeline else ""
            earlier = [name for name in candidate if not f"{name}__".startswith(stem)]
            paths = groups[_key(candidate, earlier)]
            path = paths.setdefault(_key(candidate, candidate.keys() - {f"{stem}C"}), [])
            path.append((getattr(_last_step(model), "C", 0), number))
        return [
            [[number for _, number in sorted(path)] for path in paths.values()]
            for paths in groups.values()
        ]

    def _can_follow_a_path(self, model: Any) -> bool:
        last, params = _last_step(model), self.experiment.fit_params
        if getattr(type(last), "fit", None) is not Estimator.fit:
            return False
        kernel = getattr(last, "kernel", None)
        try:
            last._check_parameters()
        except TypeError, ValueError:
            return False
        if callable(kernel) or kernel == "precomputed":
            return False
        if last is model:
            return params.keys() <= {"sample_weight"}
        stem = f"{model.steps[-1][0]}__"
        own = {name for name in params if name.startswith(stem)}
        has_metadata = params or self.experiment.score_params
        is_routed = has_metadata and get_config()["enable_metadata_routing"]
        return not is_routed and own <= {f"{stem}sample_weight"}

    def _plain_walks(self, paths: list[list[int]], threads: int) -> Iterator[Walk]:
        """All folds read the caller's X. They come in turn, so as to reuse each kernel's table."""
        X, y = self.experiment.X, self.experiment.y
        try:
            rows = _checked(X, self.experiment.fit_params.get("sample_weight"), threads)
        except Exception:
            return
        table, count = KernelTable(rows.x, len(self.folds), threads), rows.x.shape[0]
        for path in paths:
            for number, fold in enumerate(self.folds):
                if self.turns and not next(self.turns):
                    continue
                copies = np.bincount(fold.train, minlength=count)
                if not (weights := rows.sample_weights * copies).any():
                    continue
                # The rows left out borrow a label, so that the fit cannot learn of their classes.
                labels = take(y, np.where(copies, np.arange(count), fold.train[0]))
                own = replace(rows, sample_weights=weights)
                prepared = Prepared(X, labels, own, table, self.experiment.samples(fold))
                yield from self._walks([path], number, prepared)

    def _pipeline_walks(self, paths: list[list[int]], threads: int) -> Iterator[Walk]:
        for number, fold in enumerate(self.folds):
            if self.turns and not next(self.turns):
                continue
            pipeline = self.experiment.model(self.candidates[paths[0][0]])
            try:
                prepared = self._fit_earlier_steps(pipeline, fold, sum(map(len, paths)), threads)
            except Exception:
                continue
            yield from self._walks(paths, number, prepared)

    def _fit_earlier_steps(
        self, pipeline: Pipeline, fold: GridFold, trials: int, threads: int
    ) -> Prepared:
        started = time.monotonic()
        X, y, params = self.experiment.sample(fold.train, self.experiment.fit_params)
        weights = params.pop(f"{pipeline.steps[-1][0]}__sample_weight", None)
        earlier = _ending_in(pipeline, "passthrough")
        X = earlier.fit_transform(X, y, **params)
        rows = _checked(X, weights, threads)
        seconds = (time.monotonic() - started) / trials

        samples, table = self.experiment.samples(fold), KernelTable(rows.x, 1, threads)
        if not self.scorer_only_predicts:
            return Prepared(X, y, rows, table, samples, earlier, seconds)
        for _, step in earlier.steps:
            if step not in (None, "passthrough"):
                samples = [sample._replace(X=step.transform(sample.X)) for sample in samples]
        return Prepared(X, y, rows, table, samples, None, seconds)

    def _walks(self, paths: list[list[int]], fold: int, prepared: Prepared) -> Iterator[Walk]:
        for path in paths:
            models = {
                (number, fold): _last_step(self.experiment.model(self.candidates[number]))
                for number in path
            }
            try:
                walk = Walk(self.experiment, prepared, models)
            except Exception:
                continue
            yield walk


def _batches(walks: Iterable[Walk], threads: int) -> Iterator[list[Walk]]:
    """As many as there are threads for, and memory."""
    batch: list[Walk] = []
    for walk in walks:
        needed = sum(member.peak_bytes for member in (*batch, walk))
        if batch and needed > MEMORY_FRACTION * resources.memory_limit():
            yield batch
            batch = []
        batch.append(walk)
        del walk  # or it would hold its last fit while the next walk is prepared
        if len(batch) == threads:
            yield batch
            batch = []
    yield batch


def _checked(X: Any, sample_weight: Any, threads: int) -> TrainingRows:
    return validation.weighted_rows(validation.as_array(X), sample_weight, threads)


def _last_step(model: Any) -> Any:
    """A subclass of Pipeline may treat its steps in its own way."""
    return model.steps[-1][1] if type(model) is Pipeline else model


def _ending_in(pipeline: Pipeline, last: Any) -> Pipeline:
    pipeline = copy(pipeline)
    pipeline.steps = [*pipeline.steps[:-1], (pipeline.steps[-1][0], last)]
    return pipeline


def _key(candidate: GridPoint, names: Iterable[str]) -> Hashable:
    """Equal for candidates that agree on these parameters, whose values may be anything."""

    def identity(value: Any) -> Hashable:
        # To a vectorizer, min_df=1 and min_df=1.0 differ.
        return (type(value), value) if isinstance(value, Number | str) else id(value)

    return frozenset((name, identity(candidate[name])) for name in names)
