"""Judging settings on rows that their machines were not trained on."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol, TypeGuard

import numpy as np

from softmargin._core import base
from softmargin._core.arguments import Longs, Matrix, Supervision
from softmargin.models.machines import KernelMachines, LinearMachines
from softmargin.models.trees import Machines, TreeMachines
from softmargin.system.budget import memory_budget
from softmargin.training.data import TrainingRows
from softmargin.training.kernel import KernelSettings, fit_kernel
from softmargin.training.linear_fit import LinearSettings
from softmargin.training.parallel import side_by_side
from softmargin.training.path import LinearPath
from softmargin.training.supervision import Supervisor
from softmargin.training.turns import solver_bytes
from softmargin.tuning.corpus import TermChoice
from softmargin.tuning.feature_builder import FeatureBuilder
from softmargin.tuning.folds import Fold
from softmargin.tuning.many_labels import LEAST_WEIGHT, MIN_LABELS
from softmargin.tuning.search import Candidate, Outcome
from softmargin.tuning.tasks import Task, Truth

LARGE_MODEL = 150e6  # bytes of sparse weights, past which pruning is tried
LARGE_WITH_MANY_LABELS = 10e6  # bytes of any weights, of which nearly all are then tiny
LEAST_WEIGHTS = (0.12, 0.08, 0.04, 0.02, 0.01, 0.005)  # for rows of length 1
PRUNING_LOSS = 0.001  # of the score, at most
PRUNING_CHANGES = 0.1  # of the best labels, at most. The score is blind to classes of one row.
Settings = LinearSettings | KernelSettings


class Choice(Candidate, Protocol):
    """All the settings of a model: its terms, if it reads text, and its machines'."""

    @property
    def terms(self) -> TermChoice | None: ...
    @property
    def class_weight(self) -> str | None: ...
    @property
    def n_trees(self) -> int: ...
    @property
    def encoder_share(self) -> float: ...
    def machine(self, seed: int, *, is_trial: bool) -> Settings: ...


def training_rows(
    x: Matrix, task: Task, rows: Longs, class_weight: str | None, threads: int
) -> TrainingRows:
    survey = base.survey(x, False, Supervision(threads))
    unlabelled = TrainingRows(x, survey, np.ones(len(rows)), np.zeros(len(rows), np.int32))
    return task.label(unlabelled, rows, class_weight)


@dataclass(eq=False)
class Validation:
    """Each fold's features are fitted to its training rows alone."""

    task: Task
    folds: list[Fold]
    truth: Truth  # of their held-out rows
    builder: FeatureBuilder
    supervisor: Supervisor
    seed: int
    _prepared: dict[Hashable, list[tuple[TrainingRows, Matrix]]] = field(default_factory=dict)
    _paths: dict[Hashable, list[LinearPath]] = field(default_factory=dict)

    def task_of(self, choice: Choice) -> Task:
        return self.task.under(choice.machine(self.seed, is_trial=True).multi_class)

    def run(self, choice: Choice) -> Outcome:
        """A run that follows one with the same terms reuses its matrices and its solution."""
        threads, settings = self.supervisor.threads, choice.machine(self.seed, is_trial=True)
        if (key := (choice.terms, choice.class_weight, choice.encoder_share)) not in self._prepared:
            self._prepared, self._paths = {}, {}
            self._prepared[key] = [self._prepare(choice, fold) for fold in self.folds]
        prepared, budget = self._prepared[key], memory_budget().among(len(self.folds))
        if isinstance(settings, LinearSettings):
            settings = replace(settings, budget=budget)
        if (machine := replace(settings, C=1)) not in self._paths:
            self._paths = {machine: [LinearPath(data) for data, _ in prepared]}

        def train(fold: int, supervisor: Supervisor) -> Machines:
            if isinstance(settings, LinearSettings):
                return self._paths[machine][fold].fit(settings, supervisor).machines
            return fit_kernel(prepared[fold][0], settings, supervisor).machines

        room = int(budget.solver // solver_bytes(*prepared[0][0].x.shape, self.task.outputs))
        fits = [partial(train, fold) for fold in range(len(prepared))]
        trained = self._run_all(fits, together=max(1, min(room, threads)))
        held_out = [x for _, x in prepared]
        whole = self._judge(choice, trained, held_out)
        large = [machines for machines in trained if _is_large(machines)]
        if not choice.terms or choice.encoder_share or len(large) < len(trained):
            return whole
        return whole._replace(prune=partial(self._pruned, choice, large, held_out, whole))

    def _judge(
        self, choice: Choice, trained: Sequence[Machines], held_out: list[Matrix]
    ) -> Outcome:
        pairs, threads = zip(trained, held_out, strict=True), self.supervisor.threads
        outputs = np.concatenate([machines.scores(x, threads) for machines, x in pairs])
        return Outcome(outputs, self.task_of(choice).judge(outputs, self.truth))

    def _pruned(
        self,
        choice: Choice,
        trained: list[LinearMachines | TreeMachines],
        held_out: list[Matrix],
        whole: Outcome,
    ) -> Outcome:
        """As far as the score allows."""
        for least in LEAST_WEIGHTS:
            if choice.n_trees and least <= LEAST_WEIGHT:
                break
            pruned = self._judge(choice, [machines.pruned(least) for machines in trained], held_out)
            changes = np.mean(pruned.outputs.argmax(axis=1) != whole.outputs.argmax(axis=1))
            loss = whole.verdict.score - pruned.verdict.score
            if loss <= PRUNING_LOSS and changes <= PRUNING_CHANGES:
                return pruned._replace(least_weight=least)
        return whole

    def _run_all(
        self, fits: Sequence[Callable[[Supervisor], Machines]], together: int
    ) -> list[Machines]:
        if len(fits) == 1:
            return [fits[0](self.supervisor)]
        threads = self.supervisor.threads
        batches = (fits[at : at + together] for at in range(0, len(fits), together))
        return [one for batch in batches for one in side_by_side(batch, threads, self.supervisor)]

    def _prepare(self, choice: Choice, fold: Fold) -> tuple[TrainingRows, Matrix]:
        x, held_out = self.builder.matrices(choice.terms, fold, choice.encoder_share)
        data = training_rows(x, self.task, fold.train, choice.class_weight, self.supervisor.threads)
        return data, held_out


def _is_large(machines: Machines) -> TypeGuard[LinearMachines | TreeMachines]:
    if isinstance(machines, KernelMachines):
        return False
    weights = (machines.nodes if isinstance(machines, TreeMachines) else machines).weights
    if len(machines.intercepts) > MIN_LABELS and weights.nbytes > LARGE_WITH_MANY_LABELS:
        return True
    return weights.is_sparse and weights.nbytes > LARGE_MODEL
