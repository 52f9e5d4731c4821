"""From a data set to a model: choose settings on validation rows, and then train on any rows."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from softmargin._core.arguments import Floats, Longs, Matrix
from softmargin.data.duplicates import sketch_of
from softmargin.data.spellings import ByValue
from softmargin.models.cascade import Gate
from softmargin.models.decisions import Decision, Estimate, OneLabel
from softmargin.models.features import Features
from softmargin.models.machines import KernelMachines
from softmargin.models.model import Model
from softmargin.models.operating_points import ClassCurves
from softmargin.models.trees import Machines
from softmargin.system.budget import memory_budget
from softmargin.system.errors import OptionError
from softmargin.training.kernel import KernelFit, fit_kernel
from softmargin.training.linear import fit_linear
from softmargin.training.linear_fit import LinearFit, LinearSettings
from softmargin.training.supervision import Supervisor
from softmargin.training.thinning import thinning_notes
from softmargin.tuning.aims import quality_notes, reason_for_macro_f1, times_too_few
from softmargin.tuning.cascade import choose_gate, closed_to_blanks
from softmargin.tuning.corpus import TermChoice
from softmargin.tuning.dataset import Dataset
from softmargin.tuning.encoder_plan import SETTINGS as ENCODER_SETTINGS
from softmargin.tuning.encoder_plan import Encoded, EncoderPlan, Encoding
from softmargin.tuning.feature_builder import FeatureBuilder
from softmargin.tuning.folds import ENOUGH_ROWS, Division, Fold, held_out_rows, sampled
from softmargin.tuning.label_issues import HeldOut, LabelCheck
from softmargin.tuning.machine_plan import MachinePlan
from softmargin.tuning.many_labels import method_note
from softmargin.tuning.pins import checked_pins, kernel_among
from softmargin.tuning.search import Search, Trial
from softmargin.tuning.tasks import NO_ISSUES, Classification, MultiLabel, Regression, Truth
from softmargin.tuning.text_plan import Recipe, TextPlan
from softmargin.tuning.tuned_model import TunedModel
from softmargin.tuning.validation import PRUNING_LOSS, Choice, Validation, training_rows

MIN_ROWS_TO_CHOOSE = 20
SEARCH_TIME = 0.6  # of a time limit
PRUNED = "Weights under"  # starts the note on dropped weights
Plan = TextPlan | MachinePlan | EncoderPlan


class Answering(NamedTuple):
    """How machines' outputs become answers, and what validation says of those."""

    decision: Decision
    curves: ClassCurves | None
    notes: list[str]
    gate: Gate | None = None

    def model(self, features: Features, machines: Machines, first: Model | None = None) -> Model:
        """The decision threshold goes into the intercepts, so that the highest score wins."""
        if isinstance(self.decision, OneLabel):
            machines = replace(machines, intercepts=self.decision.shifted(machines.intercepts))
        cascade = (first, closed_to_blanks(self.gate, first)) if first and self.gate else None
        return Model(features, machines, self.decision, self.curves, cascade)


class Tuner:
    """`pinned` holds the settings that are not to be chosen, of a Recipe or a MachineChoice.

    An `earlier` model's settings stand in for the others.
    """

    def __init__(
        self,
        data: Dataset,
        division: Division,
        pinned: dict[str, Any],
        supervisor: Supervisor,
        seed: int = 0,
        on_trial: Callable[[Trial], None] = lambda trial: None,
        earlier: TunedModel | None = None,
        encoding: Encoding | None = None,
    ) -> None:
        self._seed, self._encoding = seed, encoding
        self._builder = FeatureBuilder(
            data, supervisor.threads, encoding.encoder if encoding else None
        )
        self._quiet = replace(supervisor.for_stage(SEARCH_TIME), verbose=False)
        self.data, self._division, self._on_trial = data, division, on_trial
        self.task, self._notes = data.task, [*data.notes, *division.notes]
        if earlier:
            pinned = self._inherit(earlier, pinned)
        self.task.check(pinned)
        pinned = self._pin(checked_pins(pinned, has_text=bool(data.inputs.fields)))
        of_encoder = {name: pinned.pop(name) for name in ENCODER_SETTINGS if name in pinned}
        words = self._plan(data, division.folds, pinned)
        if isinstance(words, MachinePlan):
            words.fit_to_memory(self.task, len(held_out_rows(division.folds)))
        plan: Plan = words
        if encoding:
            plan = EncoderPlan(words, data, of_encoder, pinned)
            if of_encoder.get("encoder_share") != 0:
                self._notes += encoding.prepare(data, supervisor)
                self._quiet = replace(supervisor.for_stage(SEARCH_TIME), verbose=False)
        elif of_encoder:
            raise OptionError(f"{next(iter(of_encoder))} needs an `encoder`.")
        self._notes += plan.notes
        self._choice: Choice = plan.start
        self._trials: list[Trial] = []
        self._score: float | None = None
        self._least_weight = 0.0
        self._held_out: HeldOut | None = None
        outputs = self._search(plan)
        self.task = self.task.under(self._choice.machine(seed, is_trial=False).multi_class)
        self.answering = self._calibrated(outputs)

    def train(self, rows: Longs, supervisor: Supervisor, *, is_last: bool = True) -> TunedModel:
        """The last frees the counted texts before it trains, and looks for doubtful labels."""
        first = None
        if self.answering.gate and isinstance(self._choice, Encoded):
            stage = supervisor.for_stage(0.3)
            features, _, fit = self._fit(self._choice.words, rows, stage, is_last=False)
            first = self.answering.model(features, fit.machines)
        features, x, fit = self._fit(self._choice, rows, supervisor, is_last=is_last)
        dropped = fit.dropped if isinstance(fit, LinearFit) else 0
        machines: Any = self._pruned(fit.machines)
        label_issues, task = NO_ISSUES, self.task
        if is_last and not isinstance(task, Regression):
            words = self._choice.words if isinstance(self._choice, Encoded) else self._choice
            is_text = isinstance(words, Recipe) and isinstance(fit, LinearFit)
            check = LabelCheck(
                replace(fit, machines=machines),
                x,
                task,
                rows,
                is_text,
                self._held_out,
                supervisor.threads,
            )
            label_issues = check.issues()
        return TunedModel(
            self.answering.model(features, machines, first),
            self._choice.shown() | self._costs,
            [Trial(settings | self._costs, score) for settings, score in self._trials],
            self._score,
            [
                *self._notes,
                *self.answering.notes,
                *dict.fromkeys(self._builder.corpus.notes),
                *thinning_notes(dropped),
            ],
            label_issues._replace(rows=self.data.origins[label_issues.rows]),
            None if fit.convergence.converged else fit.convergence.shortfall(),
            None if self.data.repeats_by_nature else sketch_of(self.data.keys[rows]),
            self.task.aim,
        )

    def _fit(
        self, choice: Choice, rows: Longs, supervisor: Supervisor, *, is_last: bool
    ) -> tuple[Features, Matrix, LinearFit | KernelFit]:
        features = self._builder.fit(choice.terms, rows, choice.encoder_share)
        x = self._builder.matrix(features, rows)
        if is_last:
            self._builder.corpus.forget()
        labelled = training_rows(x, self.task, rows, choice.class_weight, supervisor.threads)
        settings = choice.machine(self._seed, is_trial=False)
        if not isinstance(settings, LinearSettings):
            return features, x, fit_kernel(labelled, settings, supervisor)
        least = max(settings.least_weight, self._least_weight)  # Trees drop weights as they go.
        settings = replace(settings, least_weight=least, budget=memory_budget())
        return features, x, fit_linear(labelled, settings, supervisor)

    def calibrate(self, outputs: Floats, truth: Truth) -> Answering:
        """From the outputs of rows that the machines were not trained on."""
        decision, curves = self.task.decision(outputs, truth, self._choice.class_weight)
        can_tell = len(outputs) >= MIN_ROWS_TO_CHOOSE
        notes = list(quality_notes(self.task, decision, outputs, truth)) if can_tell else []
        return Answering(decision, curves, notes)

    def _inherit(self, earlier: TunedModel, pinned: dict[str, Any]) -> dict[str, Any]:
        """Settings that were chosen for macro-F1 need a threshold that is tuned for it again."""
        is_open = self.task.aim == "auto" and not pinned.get("class_weight")
        if is_open and earlier.aim == "macro_f1" and isinstance(self.task, Classification):
            self.task = replace(self.task, aim="macro_f1")
            self._notes.append("The aim is macro-F1, with a tuned threshold, as it was before.")
        pins = earlier.pins_for(pinned, is_multilabel=isinstance(self.task, MultiLabel))
        # They hold for one encoder, and a kernel only while the rows are few.
        before, now = earlier.model.features.embedding, self._encoding
        is_same = before and now and before.encoder.key == now.encoder.key
        is_linear = not isinstance(earlier.model.machines, KernelMachines)
        is_spent = () if is_same and is_linear else set(ENCODER_SETTINGS) - pinned.keys()
        return {name: value for name, value in pins.items() if name not in is_spent}

    def _pin(self, pinned: dict[str, Any]) -> dict[str, Any]:
        """Move into the task what the user's class weights say of it. Returns the other pins."""
        class_weight, self._costs = pinned.get("class_weight"), {}
        if class_weight and self.task.aim == "auto":  # A tuned threshold would undo them.
            self.task = replace(self.task, aim="accuracy")
        if not isinstance(class_weight, Mapping):
            return pinned
        if class_weight and isinstance(self.task, Classification):
            names = ByValue({label: label for label in self.task.classes.tolist()})
            costs = {names.get(label, label): cost for label, cost in class_weight.items()}
            self.task, self._costs = self.task.costing(costs), {"class_weight": costs}
        return pinned | {"class_weight": None}

    def _search(self, plan: Plan) -> Floats | None:
        """Settle the aim and the settings. Returns their outputs on the held-out rows, if any."""
        folds = self._division.folds
        can_choose = (held_out := len(held_out_rows(folds))) >= MIN_ROWS_TO_CHOOSE
        is_on_samples = can_choose and bool(plan.free) and plan.fraction < 0.5
        if is_on_samples:
            folds = [sampled(fold, self.task, plan.fraction, self._seed) for fold in folds]
        validation = self._validation(folds)
        search = Search(validation.run, self._quiet, self._on_trial)
        self._trials = search.trials
        self._choose_aim(plan, validation, search, can_choose=can_choose)
        plan.free -= self.task.needless_settings
        if plan.free and can_choose:
            self._choice = plan.choose(search)
        elif plan.free:
            self._notes.append(
                f"The starting settings were kept, because {held_out} validation rows are too few "
                "to choose others."
            )
        if "encoder_share" in plan.free and not self._choice.encoder_share:
            self._notes.append("The encoder was dropped, since words alone validated better.")
        if "n_trees" in plan.free:
            self._notes.append(method_note(self._choice.n_trees, self.task.outputs))
        if is_on_samples:
            self._notes.append(
                f"The settings were tuned on {len(folds[0].train):,} "
                f"of {len(self.task.weights):,} rows."
            )
            # Probabilities and thresholds need machines that have seen nearly as much as the last.
            validation = self._validation(self._division.folds)
            search = Search(validation.run, self._quiet, self._on_trial)
        if not folds:
            return None
        outputs, (self._score, _), self._least_weight, _ = search.outcome_of(self._choice)
        if self._least_weight:
            self._notes.append(
                f"{PRUNED} {self._least_weight} were dropped, which cost the validation score "
                f"at most {PRUNING_LOSS}."
            )
        if self._quiet.is_out_of_time:
            self._notes.append("The time limit cut the tuning short.")
        return outputs

    def _choose_aim(
        self, plan: Plan, validation: Validation, search: Search, *, can_choose: bool
    ) -> None:
        """By the search's first trials, which are then judged again under that aim."""
        if self.task.aim != "auto":
            return
        reason, outcomes = None, {}
        will_search = plan.free - {"class_weight"} and not self._quiet.is_out_of_time
        probes = plan.probes if will_search else [plan.start]
        for probe in probes if can_choose else ():
            outcomes[probe], task = validation.run(probe), validation.task_of(probe)
            assert isinstance(task, Classification)
            if not (reason := reason_for_macro_f1(task, outcomes[probe].outputs, validation.truth)):
                break
        validation.task = self.task = replace(self.task, aim="macro_f1" if reason else "accuracy")
        if reason:
            self._notes.append(f"The aim is macro-F1, with a tuned threshold, because {reason}.")
        for probe, outcome in outcomes.items():
            verdict = validation.task_of(probe).judge(outcome.outputs, validation.truth)
            search.record(probe, outcome._replace(verdict=verdict))

    def _calibrated(self, outputs: Floats | None) -> Answering:
        """Where the search's held-out rows are too few for that, the other folds join them."""
        folds, task = self._division.folds, self.task
        if outputs is None:
            if not isinstance(task, Regression):
                self._notes.append(
                    "No row could be held out, so the probabilities are not calibrated."
                )
            outputs = np.zeros((0, task.outputs))
        elif not isinstance(task, Regression):
            times = max(ENOUGH_ROWS / len(outputs), times_too_few(task, len(outputs)))
            for fold in self._division.further_folds(times):
                if not self._quiet.is_out_of_time:
                    further = self._validation([fold]).run(self._choice).outputs
                    folds, outputs = [*folds, fold], np.concatenate([outputs, further])
            if not self.data.validation:
                self._held_out = HeldOut.sample_of(held_out_rows(folds), outputs)
        truth = self._division.truth(folds)
        return self._with_gate(self.calibrate(outputs, truth), outputs, truth, folds)

    def _with_gate(
        self, answering: Answering, outputs: Floats, truth: Truth, folds: list[Fold]
    ) -> Answering:
        """The thresholds for a precision are then set on what the two stages give together."""
        choice, decision = self._choice, answering.decision
        is_wanted = self._encoding and self._encoding.cascade and choice.encoder_share and folds
        if not (is_wanted and isinstance(choice, Encoded)) or isinstance(decision, Estimate):
            return answering
        first = np.concatenate(
            [self._validation([fold]).run(choice.words).outputs for fold in folds]
        )
        if isinstance(decision, OneLabel):
            first, outputs = decision.shifted(first), decision.shifted(outputs)
        if (gate := choose_gate(decision, first, outputs, truth)) is None:
            return answering
        assert not isinstance(self.task, Regression)
        curves = self.task.curves(decision, gate.blend(decision, first, outputs.__getitem__), truth)
        share = gate.passes(decision, first).mean()
        note = f"Words alone answered {share:.0%} of the validation rows, which spares the encoder."
        return Answering(decision, curves, [*answering.notes, note], gate)

    def _validation(self, folds: list[Fold]) -> Validation:
        truth = self._division.truth(folds)
        return Validation(self.task, folds, truth, self._builder, self._quiet, self._seed)

    def _pruned(self, machines: Machines) -> Machines:
        """As far as validation allowed."""
        if self._least_weight and not isinstance(machines, KernelMachines):
            return machines.pruned(self._least_weight)
        return machines

    def _plan(
        self, data: Dataset, folds: list[Fold], pinned: dict[str, Any]
    ) -> TextPlan | MachinePlan:
        of_terms = {name: pinned[name] for name in TermChoice._fields if name in pinned}
        of_machine = {name: value for name, value in pinned.items() if name not in of_terms}
        terms = None
        if data.inputs.fields:
            if of_machine.keys() <= {"loss", "C", "class_weight", "n_trees"}:
                plan = TextPlan(data, pinned)
                self._builder.corpus.is_for_trees = plan.start.n_trees > 0
                return plan
            method = {"n_trees": pinned["n_trees"]} if "n_trees" in pinned else {}
            if kernel_among(pinned) != "linear" or pinned.get("multi_class", "ovr") != "ovr":
                method = {"n_trees": 0}
            start = TextPlan(data, {"characters": None} | of_terms | method).start
            terms, self._builder.corpus.is_for_trees = start.terms, start.n_trees > 0
        elif of_terms:
            raise OptionError(f"`{next(iter(of_terms))}` is a setting for text, and there is none.")
        rows = folds[0].train if folds else np.arange(data.inputs.size)
        x = self._builder.matrix(self._builder.fit(terms, rows), rows)
        return MachinePlan(data.task, x, terms, of_machine)
