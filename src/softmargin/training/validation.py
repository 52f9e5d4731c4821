"""Judging settings on rows that their machines were not trained on."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, NamedTuple, TypeGuard, TypeVar

import numpy as np
from numpy.typing import NDArray

from softmargin._core import base
from softmargin._core.arguments import Floats, Longs, Matrix, Supervision
from softmargin.models.machines import LinearMachines, Machines
from softmargin.training.data import TrainingRows
from softmargin.training.goals import Goal, Verdict
from softmargin.training.kernel import KernelSettings, fit_kernel
from softmargin.training.linear import LinearSettings
from softmargin.training.path import LinearPath, side_by_side
from softmargin.training.splits import assign_parts
from softmargin.training.supervision import Supervisor

FOLDS = 5
ENOUGH_ROWS = 3000  # held out; further folds are not worth their time
MOST_ROWS, MOST_SCORES = 20_000, 20_000_000
LARGE_MODEL = 150e6  # bytes of sparse weights, past which pruning is tried
LEAST_WEIGHTS = (0.08, 0.04, 0.02, 0.01, 0.005)  # for rows of length 1
PRUNING_LOSS = 0.001  # of the score, at most
Settings = LinearSettings | KernelSettings
Features = TypeVar("Features", bound=Hashable)


class Fold(NamedTuple):
    train: Longs
    held_out: Longs


def validation_folds(
    goal: Goal, copies: Longs, groups: Longs | None, times: NDArray[Any] | None, seed: int
) -> tuple[list[Fold], list[str]]:
    """A fifth of the rows, the latest if there are times, and else more fifths while they are few.

    Rows with the same number in `copies` are no new evidence. Only one of them is held out, and
    none if training has one. Also returns what the user should know.
    """
    notes: list[str] = []
    rows = len(copies)
    share = min(1 / FOLDS, min(MOST_ROWS, MOST_SCORES // goal.outputs) / rows)
    if times is not None:
        parts = assign_parts(None, [1 - share, share], times=times, groups=groups)
        early, late = np.count_nonzero(parts == 0), np.count_nonzero(parts == 1)
        if early >= rows / 4 and late >= share * rows / 4:
            return _folds(parts, 1, goal, copies), notes
        notes.append(
            f"Validation is at random, since time would leave {early:,} rows to train on "
            f"and {late:,} to validate on."
        )
    count = min(FOLDS - 1, int(np.ceil(ENOUGH_ROWS / (share * rows))))
    # Lone examples take their turns too. Their misses stand for the classes that are still to come.
    strata = np.where(np.bincount(goal.strata)[goal.strata] > 1, goal.strata, -1)
    shares = [1 - count * share, *[share] * count]
    parts = assign_parts(strata, shares, groups=copies if groups is None else groups, seed=seed)
    return _folds(parts, count, goal, copies), notes


def _folds(parts: Longs, count: int, goal: Goal, copies: Longs) -> list[Fold]:
    folds = []
    for part in range(1, count + 1):
        train, held_out = (
            np.flatnonzero((parts != part) & (parts >= 0)),
            np.flatnonzero(parts == part),
        )
        firsts = np.sort(held_out[np.unique(copies[held_out], return_index=True)[1]])
        folds.append(Fold(train, firsts[~np.isin(copies[firsts], copies[train])]))
    return [fold for fold in folds if len(fold.held_out) and goal.can_train(fold.train)]


def sampled(fold: Fold, goal: Goal, share: float, seed: int) -> Fold:
    """With a stratified share of its training rows."""
    parts = assign_parts(goal.strata[fold.train], [share, 1 - share], seed=seed)
    return fold._replace(train=fold.train[parts == 0])


def training_rows(
    x: Matrix, goal: Goal, rows: Longs, class_weight: str | None, threads: int
) -> TrainingRows:
    survey = base.survey(x, False, Supervision(threads))
    unlabelled = TrainingRows(x, survey, np.ones(len(rows)), np.zeros(len(rows), np.int32))
    return goal.label(unlabelled, rows, balanced=class_weight == "balanced")


class Outcome(NamedTuple):
    outputs: Floats  # of the held-out rows
    verdict: Verdict
    least_weight: float = 0  # of the machines, if they were pruned

    def beats(self, other: "Outcome", standard_errors: float) -> bool:
        differences = self.verdict.credits - other.verdict.credits
        noise = differences.std() / np.sqrt(len(differences))
        return bool(self.verdict.score > other.verdict.score + standard_errors * noise)


@dataclass(eq=False)
class Validation(Generic[Features]):
    """`matrices` gives a fold's two matrices, with features fitted to its training rows alone."""

    goal: Goal
    folds: list[Fold]
    matrices: Callable[[Features, Fold], tuple[Matrix, Matrix]]
    supervisor: Supervisor
    _prepared: dict[Hashable, list[tuple[TrainingRows, Matrix]]] = field(default_factory=dict)
    _paths: dict[Hashable, list[LinearPath]] = field(default_factory=dict)

    @property
    def rows(self) -> Longs:
        return np.concatenate([np.zeros(0, np.int64), *(fold.held_out for fold in self.folds)])

    def run(self, features: Features, settings: Settings, class_weight: str | None) -> Outcome:
        """A run that follows one with the same features reuses its matrices and its solution."""
        threads = self.supervisor.threads
        if (key := (features, class_weight)) not in self._prepared:
            self._prepared, self._paths = {}, {}
            self._prepared[key] = [
                self._prepare(features, fold, class_weight) for fold in self.folds
            ]
        prepared = self._prepared[key]
        if (machine := replace(settings, C=1)) not in self._paths:
            self._paths = {machine: [LinearPath(data) for data, _ in prepared]}

        def train(fold: int, supervisor: Supervisor) -> Machines:
            if isinstance(settings, LinearSettings):
                return self._paths[machine][fold].fit(settings, supervisor).machines
            return fit_kernel(prepared[fold][0], settings, supervisor).machines

        def judge(trained: list[Machines]) -> Outcome:
            pairs = zip(trained, prepared, strict=True)
            outputs = np.concatenate(
                [own.scores(held_out, threads) for own, (_, held_out) in pairs]
            )
            return Outcome(outputs, self.goal.under(settings.multi_class).judge(outputs, self.rows))

        trained = self._run_all([partial(train, fold) for fold in range(len(prepared))])
        whole = judge(trained)
        large = [machines for machines in trained if _is_large(machines)]
        for least in LEAST_WEIGHTS if features and len(large) == len(trained) else ():
            pruned = judge([machines.pruned(least) for machines in large])
            if pruned.verdict.score >= whole.verdict.score - PRUNING_LOSS:
                return pruned._replace(least_weight=least)
        return whole

    def _run_all(self, fits: Sequence[Callable[[Supervisor], Machines]]) -> list[Machines]:
        if len(fits) == 1:
            return [fits[0](self.supervisor)]
        threads = self.supervisor.threads
        batches = (fits[at : at + threads] for at in range(0, len(fits), threads))
        return [one for batch in batches for one in side_by_side(batch, threads, self.supervisor)]

    def _prepare(
        self, features: Features, fold: Fold, class_weight: str | None
    ) -> tuple[TrainingRows, Matrix]:
        x, held_out = self.matrices(features, fold)
        return training_rows(
            x, self.goal, fold.train, class_weight, self.supervisor.threads
        ), held_out


def _is_large(machines: Machines) -> TypeGuard[LinearMachines]:
    return (
        isinstance(machines, LinearMachines)
        and machines.weights.is_sparse
        and machines.weights.nbytes > LARGE_MODEL
    )
