"""From examples to a model: choose settings on validation rows, and then train on any rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from softmargin._core.arguments import Longs, Matrix
from softmargin.models.classifier import SCORES_AT_A_TIME
from softmargin.models.decisions import Decision, Estimate, PrecisionCurve
from softmargin.models.machines import LinearMachines, Machines
from softmargin.models.model import Model
from softmargin.training.corpus import TermChoice
from softmargin.training.data import TrainingRows
from softmargin.training.design import Design
from softmargin.training.examples import Examples
from softmargin.training.goals import NO_DOUBTS, Doubts, Estimation, Goal
from softmargin.training.kernel import KernelFit, fit_kernel
from softmargin.training.linear import LinearFit, LinearSettings, fit_linear
from softmargin.training.machine_choice import MachinePlan
from softmargin.training.recipe import Recipe, TextPlan
from softmargin.training.search import Choice, Search, Trial
from softmargin.training.supervision import Supervisor
from softmargin.training.validation import PRUNING_LOSS, Fold, Validation, sampled, training_rows

FEWEST_ROWS_TO_CHOOSE = 20
MOST_DOUBTS, MOST_SCORES_FOR_DOUBTS = 1000, 50_000_000
SEARCH_TIME = 0.6  # of a time limit


class Suspect(NamedTuple):
    """With lists of labels, one of the two is None: a label is either spurious or lacking."""

    row: int
    label: Any
    suggested: Any
    margin: float  # by which the row's label wins without the row's own help; below zero


@dataclass(frozen=True, eq=False)
class Learnt:
    model: Model
    settings: dict[str, Any]
    trials: list[Trial]
    score: float | None  # on validation rows
    notes: list[str]
    doubts: Doubts  # the most doubtful first
    shortfall: str | None  # if the last fit did not converge

    def suspects(self, count: int) -> list[Suspect]:
        decision = self.model.decision
        labels = [] if isinstance(decision, Estimate) else [*decision.classes.tolist(), None]
        rows = zip(*(column[:count].tolist() for column in self.doubts), strict=True)
        return [
            Suspect(row, labels[own], labels[other], margin) for row, own, other, margin in rows
        ]


class Learner:
    """`pinned` holds the settings that are not to be chosen, of a Recipe or a MachineChoice."""

    def __init__(
        self,
        examples: Examples,
        folds: list[Fold],
        pinned: dict[str, Any],
        supervisor: Supervisor,
        seed: int = 0,
        on_trial: Callable[[Trial], None] = lambda trial: None,
    ) -> None:
        self._seed, self._design = seed, Design(examples, supervisor.threads)
        goal, quiet = examples.goal, replace(supervisor.share(SEARCH_TIME), verbose=False)
        goal.check(pinned)
        plan = self._plan(examples, folds, pinned)
        self._notes = [*examples.notes, *plan.notes]

        def search_on(folds: list[Fold]) -> Search:
            return Search(Validation(goal, folds, self._design.matrices, quiet), seed, on_trial)

        search = search_on(folds)
        rows = search.validation.rows
        self._choice: Choice = plan.start
        self._trials = search.trials
        if plan.free and len(rows) < FEWEST_ROWS_TO_CHOOSE:
            self._notes.append(f"The settings are the usual ones: {len(rows)} rows cannot choose.")
        elif plan.free and plan.share < 0.5:
            samples = [sampled(fold, goal, plan.share, seed) for fold in folds]
            on_samples = search_on(samples)
            self._choice, self._trials = plan.choose(on_samples), on_samples.trials
            del on_samples  # and its matrices
            self._notes.append(
                f"The settings were tuned on {len(samples[0].train):,} "
                f"of {len(goal.weights):,} rows."
            )
        elif plan.free:
            self._choice = plan.choose(search)

        # Probabilities and thresholds need machines that have seen nearly as much as the last.
        self._goal = goal.under(self._choice.machine(seed, is_trial=False).multi_class)
        outputs, self._score, self._least_weight = np.zeros((0, self._goal.outputs)), None, 0.0
        if folds:
            outputs, (self._score, _), self._least_weight = search.outcome_of(self._choice)
        elif not isinstance(goal, Estimation):
            self._notes.append("No row could be held out, so the probabilities are not calibrated.")
        if self._least_weight:
            self._notes.append(
                f"Weights under {self._least_weight} were dropped, which cost the validation score "
                f"at most {PRUNING_LOSS}."
            )
        if quiet.is_out_of_time:
            self._notes.append("The time limit cut the tuning short.")
        del search
        self._answering: tuple[Decision, PrecisionCurve | None] = self._goal.decision(outputs, rows)

    def train(self, rows: Longs, supervisor: Supervisor, *, is_last: bool = True) -> Learnt:
        """The last frees the counted texts before it trains, and looks for doubtful labels."""
        features = self._design.fit(self._choice.terms, rows)
        x = self._design.matrix(features, rows)
        if is_last:
            self._design.corpus.forget()
        data = training_rows(x, self._goal, rows, self._choice.class_weight, supervisor.threads)
        settings = self._choice.machine(self._seed, is_trial=False)
        fit = (
            fit_linear(data, settings, supervisor)
            if isinstance(settings, LinearSettings)
            else fit_kernel(data, settings, supervisor)
        )
        has_unit_rows = isinstance(self._choice, Recipe)
        return Learnt(
            Model(features, self.pruned(fit.machines), *self._answering),
            self._choice.shown(),
            self._trials,
            self._score,
            [*self._notes, *dict.fromkeys(self._design.corpus.notes)],
            _doubts(fit, data, self._goal, rows, has_unit_rows, supervisor.threads)
            if is_last
            else NO_DOUBTS,
            None if fit.convergence.converged else fit.convergence.shortfall(),
        )

    def pruned(self, machines: Machines) -> Machines:
        """As far as validation allowed."""
        if self._least_weight and isinstance(machines, LinearMachines):
            return machines.pruned(self._least_weight)
        return machines

    def _plan(
        self, examples: Examples, folds: list[Fold], pinned: dict[str, Any]
    ) -> TextPlan | MachinePlan:
        of_terms = {name: pinned[name] for name in TermChoice._fields if name in pinned}
        of_machine = {name: value for name, value in pinned.items() if name not in of_terms}
        terms = None
        if examples.inputs.fields:
            if of_machine.keys() <= {"loss", "C", "class_weight"}:
                return TextPlan(examples, pinned)
            terms = TextPlan(examples, {"characters": None} | of_terms).start.terms
        elif of_terms:
            raise ValueError(f"{next(iter(of_terms))} is a setting for text, and there is none.")
        rows = folds[0].train if folds else np.arange(examples.inputs.size)
        x = self._design.matrix(self._design.fit(terms, rows), rows)
        return MachinePlan(examples.goal, x, terms, of_machine)


def _doubts(
    fit: LinearFit | KernelFit,
    data: TrainingRows,
    goal: Goal,
    rows: Longs,
    has_unit_rows: bool,
    threads: int,
) -> Doubts:
    """The rows whose labels lose by most.

    A model of text nearly fits every row, so each row's own pull is taken away first. For a row
    of length 1, that is its dual variables.
    """
    if isinstance(goal, Estimation):
        return NO_DOUBTS
    x, duals = data.x, fit.duals.transposed().array() if has_unit_rows else None
    if duals is not None and len(rows) * goal.outputs > MOST_SCORES_FOR_DOUBTS:
        # A label that loses badly has its own machine and a rival's pulling hard on it.
        pulls = (duals.max(axis=1) - duals.min(axis=1)).toarray().ravel()
        kept = np.sort(np.argsort(-pulls, kind="stable")[: 20 * MOST_DOUBTS])
        x, duals, rows = Matrix.of(x.array()[kept]), duals[kept], rows[kept]
    step, parts = max(1, SCORES_AT_A_TIME // goal.outputs), []
    for start in range(0, len(rows), step):
        outputs = fit.machines.scores(x.rows(start, start + step), threads)
        if duals is not None:
            outputs -= duals[start : start + step].toarray()
        parts.append(goal.doubts(outputs, rows[start : start + step]))
    doubts = Doubts(*map(np.concatenate, zip(*parts, strict=True)))
    if has_unit_rows and x.offsets is not None:
        doubts.margins[np.diff(x.offsets) == 0] = np.inf  # An empty text contradicts nothing.
    worst = np.argsort(doubts.margins, kind="stable")[:MOST_DOUBTS]
    worst = worst[doubts.margins[worst] < 0]
    return Doubts._make(column[worst] for column in doubts)
