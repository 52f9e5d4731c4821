"""Running a search's trials on a cluster."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle, product

from softmargin._core.arguments import Supervision
from softmargin.selection.sharing import Place, SharedSearch
from softmargin.selection.trials import Trial
from softmargin.training.cluster import Cluster


def trials_on(cluster: Cluster, search: SharedSearch) -> Iterator[tuple[Place, Trial]]:
    """A path of C stays whole, on one worker, so that each fit starts where it would here."""
    places = list(product(range(len(search.candidates)), range(len(search.folds))))
    trials: dict[Place, Trial] = {}
    for share in cluster.run(_shared_trials, search, len(places), Supervision()):
        trials |= share
    if rest := [place for place in places if place not in trials]:
        for share in cluster.run(partial(_lone_trials, rest), search, len(rest), Supervision()):
            trials |= share
    return iter(trials.items())


def _shared_trials(search: SharedSearch, supervision: Supervision) -> dict[Place, Trial]:
    turns = cycle(share == supervision.share for share in range(supervision.shares))
    trials = replace(search, n_jobs=supervision.threads, turns=turns).trials()
    return _collect(trials, supervision)


def _lone_trials(
    places: list[Place], search: SharedSearch, supervision: Supervision
) -> dict[Place, Trial]:
    trials = (
        ((candidate, fold), search.experiment.run(search.candidates[candidate], search.folds[fold]))
        for candidate, fold in places[supervision.share :: supervision.shares]
    )
    return _collect(trials, supervision)


def _collect(trials: Iterator[tuple[Place, Trial]], supervision: Supervision) -> dict[Place, Trial]:
    """Between trials, a worker learns whether the search was abandoned."""
    done = {}
    for place, trial in trials:
        done[place] = trial
        if supervision.on_progress:
            supervision.on_progress(0)
    return done
