"""Running a search's trials on a cluster."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle, product

from softmargin._core.arguments import Supervision
from softmargin.selection.paths import PathRunner, Place
from softmargin.selection.trials import GridTrial
from softmargin.training.cluster import Cluster


def trials_on(cluster: Cluster, runner: PathRunner) -> Iterator[tuple[Place, GridTrial]]:
    """A path of C stays whole, on one worker, so that each fit starts where it would here."""
    places = list(product(range(len(runner.candidates)), range(len(runner.folds))))
    trials: dict[Place, GridTrial] = {}
    for share in cluster.run(_path_trials, runner, len(places), Supervision()):
        trials |= share
    if rest := [place for place in places if place not in trials]:
        for share in cluster.run(partial(_lone_trials, rest), runner, len(rest), Supervision()):
            trials |= share
    return iter(trials.items())


def _path_trials(runner: PathRunner, supervision: Supervision) -> dict[Place, GridTrial]:
    turns = cycle(share == supervision.share for share in range(supervision.shares))
    trials = replace(runner, n_jobs=supervision.threads, turns=turns).trials()
    return _collect(trials, supervision)


def _lone_trials(
    places: list[Place], runner: PathRunner, supervision: Supervision
) -> dict[Place, GridTrial]:
    trials = (
        ((candidate, fold), runner.experiment.run(runner.candidates[candidate], runner.folds[fold]))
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
