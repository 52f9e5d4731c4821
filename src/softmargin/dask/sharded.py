"""Training a linear classifier on rows that no one worker can hold."""

import math
from collections import deque
from collections.abc import Iterator, Sized
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed
from distributed import Client
from scipy import sparse

from softmargin._core.arguments import Matrix, Outcomes, Stop
from softmargin.dask.connection import connected, current_client
from softmargin.dask.failures import explaining_deaths
from softmargin.dask.intake import Census, census_of, check_one_label, checked_shard
from softmargin.dask.partitions import is_frame, made_up_rows, partitions_of, row_counts
from softmargin.dask.rounds import Rounds
from softmargin.dask.shard import RoundRequest, RoundResult, ShardedProblem
from softmargin.estimators import LinearSVC, validation
from softmargin.models.machines import LinearMachines
from softmargin.system.resources import check_width
from softmargin.training.blockwise.quasi_newton import (
    PointEvaluation,
    QuasiNewton,
    penalty_gradient,
)
from softmargin.training.convergence import Convergence
from softmargin.training.data import TrainingRows
from softmargin.training.linear_fit import LinearFit, LinearSettings
from softmargin.training.multiclass import Strategy
from softmargin.training.supervision import Supervisor

# The machines of one round. The client holds about 25 vectors for each.
MAX_MACHINES, MAX_WEIGHTS = 16, 2**24


def fit(
    model: LinearSVC,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    client: Client | str | None = None,
) -> LinearSVC:
    """Fit a binary or one-against-all ``LinearSVC`` to rows that stay on their workers.

    Parameters
    ----------
    model : LinearSVC
        It is fitted in place, and returned. Its ``max_iter`` and ``n_iter_`` count rounds.
    X : Dask array of dense or CSR blocks, or Dask dataframe
        Each partition becomes a shard.
    y, sample_weight : Dask array, series or bag
        Partitioned as X is. If X's chunks have known sizes, any array will do.
    client : distributed.Client or str, default=None
        A client, or the address of a scheduler. By default, the current client.
    """
    _check_model(model)
    supervisor = Supervisor(1, model.max_time, bool(model.verbose))
    check_one_label(y)
    rows = partitions_of(X, "X")
    labels = _beside(X, len(rows), y, "y")
    weights = (
        [sample_weight] * len(rows)
        if sample_weight is None or np.isscalar(sample_weight)
        else _beside(X, len(rows), sample_weight, "sample_weight")
    )
    with connected(client or current_client()) as cluster, explaining_deaths():
        numbers = range(len(rows))
        shards = cluster.compute(
            list(map(delayed(checked_shard), numbers, rows, labels, weights, strict=True))
        )
        censuses = cluster.gather(cluster.map(census_of, shards))
        summary = _summary([census for census in censuses if census], model.class_weight)
        filled = [shard for shard, census in zip(shards, censuses, strict=True) if census]
        train = partial(_train, Rounds(cluster, filled), summary, model._settings())
        columns = made_up_rows(X) if is_frame(X) else summary.x.array()
        return model._fit_rows(columns, summary, supervisor, train)


def _check_model(model: Any) -> None:
    if not isinstance(model, LinearSVC):
        raise TypeError(
            f"Only LinearSVC trains on shards, not {type(model).__name__}. If X fits on a worker, "
            "use softmargin.dask.spread."
        )
    model._check_parameters()
    needs = {
        "multi_class='ovr'": model.multi_class == "ovr",
        "penalty='l2'": model.penalty == "l2",
        "a finite C": math.isfinite(model.C),
        "probability=False": not model.probability,
    }
    if unmet := [need for need, is_met in needs.items() if not is_met]:
        raise ValueError(f"Training on shards needs {' and '.join(unmet)}.")


def _beside(X: Any, count: int, column: Any, name: str) -> list[Any]:
    """The partitions of a column that has a value for each row of X."""
    counts = row_counts(X)
    if isinstance(column, Sized) and not hasattr(column, "to_delayed"):
        if not counts:
            raise TypeError(
                f"The sizes of X's partitions are not known, so {name} must be a Dask array, "
                f"series or bag with the same partitions, not {type(column).__name__}."
            )
        column = da.from_array(np.asarray(column), chunks=-1)
    if counts and (own := row_counts(column)):
        if sum(own) != sum(counts):
            raise ValueError(f"X has {sum(counts)} rows, but {name} has {sum(own)}.")
        column = column.rechunk({0: counts})
    partitions = partitions_of(column, name)
    if len(partitions) != count:
        raise ValueError(f"X has {count} partitions, but {name} has {len(partitions)}.")
    return partitions


def _summary(censuses: list[Census], class_weight: validation.ClassWeight) -> TrainingRows:
    """An empty row for each class of each shard, with all its weight, stands in for the data."""
    if not censuses:
        raise ValueError("X has no rows.")
    features, classes, weights = zip(*censuses, strict=True)
    if min(features) != max(features):
        raise ValueError(f"X's partitions have from {min(features)} to {max(features)} features.")
    labels = np.concatenate(classes)
    rows = sparse.csr_array((len(labels), features[0]))
    unlabelled = validation.weighted_rows(rows, np.concatenate(weights), 1)
    return validation.with_classes(unlabelled, labels, class_weight)


def _train(
    rounds: Rounds, summary: TrainingRows, settings: LinearSettings, supervisor: Supervisor
) -> LinearFit:
    strategy = Strategy("ovr", len(summary.classes))
    features, outputs = summary.x.shape[1], len(strategy.subproblems)
    check_width("X", features, 8 * outputs)
    points = np.zeros((features + 1, outputs))
    outcomes = Outcomes(np.zeros(outputs), np.zeros(outputs, np.int64), np.zeros(outputs, np.int64))
    positives = [int(p) for p in strategy.subproblems[:, 0] if summary.has_rows[p]]
    with supervisor.watching("Training linear machines") as supervision:
        solvers = _solve(rounds, summary, positives, settings, supervisor)
        for done, (positive, solver) in enumerate(solvers, 1):
            output = positive if outputs > 1 else 0
            points[:, output] = solver.best
            for column, value in zip(outcomes, solver.outcome, strict=True):
                column[output] = value
            if supervision.on_progress:
                supervision.on_progress(done / len(positives))
    intercepts = strategy.finish_intercepts(points[-1], summary)
    return LinearFit(
        LinearMachines(Matrix.of(points[:-1]), intercepts).compact(),
        strategy,
        duals=Matrix.of(sparse.csr_array((outputs, 0))),  # They are as many as the rows.
        convergence=Convergence(outcomes, "relative duality gap", settings.tol),
        used_newton=True,
    )


def _solve(
    rounds: Rounds,
    summary: TrainingRows,
    positives: list[int],
    settings: LinearSettings,
    supervisor: Supervisor,
) -> Iterator[tuple[int, QuasiNewton]]:
    """Yield each machine as it ends, which frees its place in the rounds for the next."""
    summary.costs(settings.C)  # refuses those that are out of range
    squared = settings.loss == "squared_hinge"
    problem = ShardedProblem(summary.classes, settings.C * summary.class_weights, squared)
    moments = rounds.moments(problem)
    mean_signs = 2 * summary.class_totals / summary.class_totals.sum() - 1
    places = min(MAX_MACHINES, math.ceil(MAX_WEIGHTS / summary.x.shape[1]))
    waiting, active = deque(positives), dict[int, QuasiNewton]()

    def lose_multipliers() -> None:
        for solver in active.values():
            solver.lose_multipliers()

    while waiting or active:
        while waiting and len(active) < places:
            positive = waiting.popleft()
            active[positive] = QuasiNewton(settings, moments, mean_signs[positive])
        if supervisor.is_out_of_time or not settings.max_iter:
            for solver in active.values():
                solver.stop = Stop.OUT_OF_TIME if settings.max_iter else Stop.OUT_OF_ITERATIONS
        else:
            points, sharpness, moves = zip(*(s.trial for s in active.values()), strict=True)
            request = RoundRequest(
                problem, list(active), np.column_stack(points), np.array(sharpness), list(moves)
            )
            evaluations = _evaluations(
                request, rounds.evaluate(request, lose_multipliers), settings
            )
            for solver, evaluation in zip(active.values(), evaluations, strict=True):
                solver.advance(evaluation)
        for positive in [p for p, solver in active.items() if solver.stop is not None]:
            yield positive, active.pop(positive)


def _evaluations(
    request: RoundRequest, result: RoundResult, settings: LinearSettings
) -> Iterator[PointEvaluation]:
    """Each machine's."""
    points, gap_sums = request.points, result.gap_sums
    residuals = penalty_gradient(points, settings) - result.negative_gradient
    # A penalised intercept is the weight of a constant feature. A free one has no weight.
    residuals[-1] *= settings.intercept_scaling if settings.intercept == "penalised" else 0
    gaps = gap_sums.gaps(points[:-1], points[-1], settings, np.linalg.norm(residuals, axis=0))
    slackness = gap_sums.loss - gap_sums.gain.sum(axis=0)
    return map(
        PointEvaluation,
        result.negative_gradient.T,
        result.smooth_loss,
        result.curvature,
        gap_sums.loss,
        slackness,
        gaps.values,
        strict=True,
    )
