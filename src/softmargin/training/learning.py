"""From examples to a model: choose settings on validation rows, and then train on any rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from softmargin._core.arguments import Longs
from softmargin.models.decisions import Decision, Estimate, PrecisionCurve
from softmargin.models.machines import LinearMachines, Machines
from softmargin.models.model import Model
from softmargin.training.goals import NO_DOUBTS, Doubts, Estimation
from softmargin.training.kernel import fit_kernel
from softmargin.training.linear import LinearSettings, fit_linear
from softmargin.training.search import Search, Trial
from softmargin.training.supervision import Supervisor
from softmargin.training.tuning.corpus import TermChoice
from softmargin.training.tuning.design import Design
from softmargin.training.tuning.doubts import doubtful_rows
from softmargin.training.tuning.examples import Examples
from softmargin.training.tuning.folds import Fold, held_out_rows, sampled
from softmargin.training.tuning.machine_plan import MachinePlan
from softmargin.training.tuning.text_plan import Recipe, TextPlan
from softmargin.training.tuning.validation import PRUNING_LOSS, Choice, Validation, training_rows

FEWEST_ROWS_TO_CHOOSE = 20
SEARCH_TIME = 0.6  # of a time limit


class Suspect(NamedTuple):
    """A training row whose label the other rows contradict.

    Attributes
    ----------
    row : int
        Its position in training.
    label, suggested : object
        What it has, and what is likelier. With lists of labels, one of the two is None: a label
        is either spurious or lacking.
    margin : float
        By which its label wins without the row's own help. It is below zero.
    """

    row: int
    label: Any
    suggested: Any
    margin: float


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
            return Search(Validation(goal, folds, self._design, quiet, seed).run, quiet, on_trial)

        search, rows = search_on(folds), held_out_rows(folds)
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
        doubts, has_unit_rows = NO_DOUBTS, isinstance(self._choice, Recipe)
        if is_last:
            doubts = doubtful_rows(fit, data, self._goal, rows, has_unit_rows, supervisor.threads)
        return Learnt(
            Model(features, self._pruned(fit.machines), *self._answering),
            self._choice.shown(),
            self._trials,
            self._score,
            [*self._notes, *dict.fromkeys(self._design.corpus.notes)],
            doubts,
            None if fit.convergence.converged else fit.convergence.shortfall(),
        )

    def _pruned(self, machines: Machines) -> Machines:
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
