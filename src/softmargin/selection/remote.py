"""Running a search's trials on a cluster."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle, product
from typing import Any

from softmargin._core.arguments import Supervision
from softmargin.selection.paths import PathRunner, Place
from softmargin.selection.trials import GridTrial
from softmargin.training.cluster import Cluster


def trials_on(cluster: Cluster, runner: PathRunner) -> Iterator[tuple[Place, GridTrial]]:
    """A path of C stays whole, on one worker, so that each fit starts where it would here."""
    places = list(product(range(len(runner.candidates)), range(len(runner.folds))))
    trials: dict[Place, GridTrial] = {}
    # X travels apart from the rest, so that it can stay on the workers for the next search.
    X, runner = runner.experiment.X, _with_rows(runner, None)
    for share in cluster.run(partial(_path_trials, runner), X, len(places), Supervision()):
        trials |= share
    if rest := [place for place in places if place not in trials]:
        for share in cluster.run(partial(_lone_trials, runner, rest), X, len(rest), Supervision()):
            trials |= share
    return iter(trials.items())


def _with_rows(runner: PathRunner, X: Any) -> PathRunner:
    return replace(runner, experiment=replace(runner.experiment, X=X))


def _path_trials(runner: PathRunner, X: Any, supervision: Supervision) -> dict[Place, GridTrial]:
    turns = cycle(share == supervision.share for share in range(supervision.shares))
    trials = replace(_with_rows(runner, X), n_jobs=supervision.threads, turns=turns).trials()
    return _collect(trials, supervision)


def _lone_trials(
    runner: PathRunner, places: list[Place], X: Any, supervision: Supervision
) -> dict[Place, GridTrial]:
    run = replace(runner.experiment, X=X).run
    trials = (
        ((candidate, fold), run(runner.candidates[candidate], runner.folds[fold]))
        for candidate, fold in places[supervision.share :: supervision.shares]
    )
    return _collect(trials, supervision)


def _collect(
    trials: Iterator[tuple[Place, GridTrial]], supervision: Supervision
) -> dict[Place, GridTrial]:
    """Between trials, a worker learns whether the search was abandoned."""
    done = {}
    for place, trial in trials:
        done[place] = trial
        if supervision.on_progress:
            supervision.on_progress(0)
    return done
