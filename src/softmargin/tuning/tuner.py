"""From a data set to a model: choose settings on validation rows, and then train on any rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Longs
from softmargin.data.duplicates import sketch_of
from softmargin.models.decisions import Decision, Estimate, ManyLabels, PrecisionCurve
from softmargin.models.machines import LinearMachines, Machines
from softmargin.models.model import Model
from softmargin.system.budget import memory_budget
from softmargin.training.kernel import fit_kernel
from softmargin.training.linear import LinearFit, LinearSettings, fit_linear
from softmargin.training.supervision import Supervisor
from softmargin.training.thinning import thinning_notes
from softmargin.tuning.corpus import TermChoice
from softmargin.tuning.dataset import Dataset
from softmargin.tuning.feature_builder import FeatureBuilder
from softmargin.tuning.folds import Division, Fold, held_out_rows, sampled
from softmargin.tuning.label_issues import find_label_issues
from softmargin.tuning.machine_plan import MachinePlan
from softmargin.tuning.pins import checked_pins, kernel_among
from softmargin.tuning.search import Search, Trial
from softmargin.tuning.tasks import NO_ISSUES, LabelIssues, MultiLabel, Regression, Task
from softmargin.tuning.text_plan import Recipe, TextPlan
from softmargin.tuning.validation import PRUNING_LOSS, Choice, Validation, training_rows

MIN_ROWS_TO_CHOOSE = 20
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
class TunedModel:
    model: Model
    settings: dict[str, Any]
    trials: list[Trial]
    score: float | None  # on validation rows
    notes: list[str]
    label_issues: LabelIssues  # the most doubtful first
    shortfall: str | None  # if the last fit did not converge
    sketch: NDArray[np.uint32] | None = None  # of the training rows, to recognise them by

    def pins_for(self, task: Task, pinned: dict[str, Any]) -> dict[str, Any]:
        """The settings that train a model like this without a search, but for those `pinned`."""
        pins = dict(self.settings)
        kernel = kernel_among(pins | pinned)
        if kernel != kernel_among(pins):
            return pinned
        if isinstance(task, MultiLabel) and not isinstance(self.model.decision, ManyLabels):
            # Ranking or balancing, chosen for one label a row, cannot serve several.
            pins |= {"loss": "squared_hinge", "class_weight": None}
        return pins | pinned

    def suspects(self, count: int) -> list[Suspect]:
        decision = self.model.decision
        labels = [] if isinstance(decision, Estimate) else [*decision.classes.tolist(), None]
        rows = zip(*(column[:count].tolist() for column in self.label_issues), strict=True)
        return [
            Suspect(row, labels[own], labels[other], margin) for row, own, other, margin in rows
        ]


class Tuner:
    """`pinned` holds the settings that are not to be chosen, of a Recipe or a MachineChoice."""

    def __init__(
        self,
        data: Dataset,
        division: Division,
        pinned: dict[str, Any],
        supervisor: Supervisor,
        seed: int = 0,
        on_trial: Callable[[Trial], None] = lambda trial: None,
    ) -> None:
        self._seed, self._builder = seed, FeatureBuilder(data, supervisor.threads)
        task, quiet = data.task, replace(supervisor.for_stage(SEARCH_TIME), verbose=False)
        self._data, folds = data, division.folds
        pinned = checked_pins(pinned, has_text=bool(data.inputs.fields))
        task.check(pinned)
        plan = self._plan(data, folds, pinned)
        if isinstance(plan, MachinePlan):
            plan.fit_to_memory(task, len(held_out_rows(folds)))
        self._notes = [*data.notes, *division.notes, *plan.notes]

        def search_on(folds: list[Fold]) -> Search:
            return Search(Validation(task, folds, self._builder, quiet, seed).run, quiet, on_trial)

        search, rows = search_on(folds), held_out_rows(folds)
        self._choice: Choice = plan.start
        self._trials = search.trials
        if plan.free and len(rows) < MIN_ROWS_TO_CHOOSE:
            self._notes.append(f"The settings are the usual ones: {len(rows)} rows cannot choose.")
        elif plan.free and plan.fraction < 0.5:
            samples = [sampled(fold, task, plan.fraction, seed) for fold in folds]
            on_samples = search_on(samples)
            self._choice, self._trials = plan.choose(on_samples), on_samples.trials
            del on_samples  # and its matrices
            self._notes.append(
                f"The settings were tuned on {len(samples[0].train):,} "
                f"of {len(task.weights):,} rows."
            )
        elif plan.free:
            self._choice = plan.choose(search)

        # Probabilities and thresholds need machines that have seen nearly as much as the last.
        self._task = task.under(self._choice.machine(seed, is_trial=False).multi_class)
        outputs, self._score, self._least_weight = np.zeros((0, self._task.outputs)), None, 0.0
        if folds:
            outputs, (self._score, _), self._least_weight = search.outcome_of(self._choice)
        elif not isinstance(task, Regression):
            self._notes.append("No row could be held out, so the probabilities are not calibrated.")
        if self._least_weight:
            self._notes.append(
                f"Weights under {self._least_weight} were dropped, which cost the validation score "
                f"at most {PRUNING_LOSS}."
            )
        if quiet.is_out_of_time:
            self._notes.append("The time limit cut the tuning short.")
        del search
        self._answering: tuple[Decision, PrecisionCurve | None] = self._task.decision(outputs, rows)

    def train(self, rows: Longs, supervisor: Supervisor, *, is_last: bool = True) -> TunedModel:
        """The last frees the counted texts before it trains, and looks for doubtful labels."""
        features = self._builder.fit(self._choice.terms, rows)
        x = self._builder.matrix(features, rows)
        if is_last:
            self._builder.corpus.forget()
        labelled = training_rows(x, self._task, rows, self._choice.class_weight, supervisor.threads)
        settings = self._choice.machine(self._seed, is_trial=False)
        fit = (
            fit_linear(labelled, replace(settings, budget=memory_budget()), supervisor)
            if isinstance(settings, LinearSettings)
            else fit_kernel(labelled, settings, supervisor)
        )
        dropped = fit.dropped if isinstance(fit, LinearFit) else 0
        label_issues, has_unit_rows = NO_ISSUES, isinstance(self._choice, Recipe)
        if is_last:
            label_issues = find_label_issues(
                fit, labelled, self._task, rows, has_unit_rows, supervisor.threads
            )
        return TunedModel(
            Model(features, self._pruned(fit.machines), *self._answering),
            self._choice.shown(),
            self._trials,
            self._score,
            [*self._notes, *dict.fromkeys(self._builder.corpus.notes), *thinning_notes(dropped)],
            label_issues._replace(rows=self._data.origins[label_issues.rows]),
            None if fit.convergence.converged else fit.convergence.shortfall(),
            None if self._data.repeats_by_nature else sketch_of(self._data.keys[rows]),
        )

    def _pruned(self, machines: Machines) -> Machines:
        """As far as validation allowed."""
        if self._least_weight and isinstance(machines, LinearMachines):
            return machines.pruned(self._least_weight)
        return machines

    def _plan(
        self, data: Dataset, folds: list[Fold], pinned: dict[str, Any]
    ) -> TextPlan | MachinePlan:
        of_terms = {name: pinned[name] for name in TermChoice._fields if name in pinned}
        of_machine = {name: value for name, value in pinned.items() if name not in of_terms}
        terms = None
        if data.inputs.fields:
            if of_machine.keys() <= {"loss", "C", "class_weight"}:
                return TextPlan(data, pinned)
            terms = TextPlan(data, {"characters": None} | of_terms).start.terms
        elif of_terms:
            raise ValueError(f"{next(iter(of_terms))} is a setting for text, and there is none.")
        rows = folds[0].train if folds else np.arange(data.inputs.size)
        x = self._builder.matrix(self._builder.fit(terms, rows), rows)
        return MachinePlan(data.task, x, terms, of_machine)
