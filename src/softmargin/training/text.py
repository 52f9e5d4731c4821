"""From labelled texts to a model: choose a recipe on validation rows, then train on all."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from softmargin._core.arguments import Floats, Longs
from softmargin.models.classifier import SCORES_AT_A_TIME
from softmargin.models.decisions import Decision, PrecisionCurve
from softmargin.models.text_features import TextFeatures
from softmargin.models.text_machines import TextMachines
from softmargin.training.corpus import Corpus
from softmargin.training.data import TrainingRows
from softmargin.training.examples import Examples
from softmargin.training.goals import Doubts, Goal, MultiLabelling
from softmargin.training.linear import LinearFit, fit_linear
from softmargin.training.recipe import Recipe, Search, Trial
from softmargin.training.supervision import Supervisor
from softmargin.training.thresholds import precision_curve
from softmargin.training.validation import (
    Fold,
    Validation,
    sampled,
    training_rows,
    validation_folds,
)

FINAL_TOL = 0.01
# Work is the matrix's entries times its groups of 16 classes. Two cores do about 10⁸ a second.
MOST_WORK_WITH_CHARACTERS, MOST_WORK_IN_A_TRIAL = 2e9, 2e8
ENTRIES_PER_CHARACTER = {"words": 0.3, "characters": 2.5}
MOST_CHARACTERS = 150_000_000  # whose n-grams take about 8 GB
MOST_CLASSES_FOR_RANKING = 200
FEWEST_ROWS_TO_CHOOSE = 20
SHORT_TEXT = 300  # characters
MOST_DOUBTS = 1000
SYLLABIC = re.compile("[\u2e80-\u9fff\uac00-\ud7af]")


@dataclass(frozen=True, eq=False)
class TextFit:
    machines: TextMachines
    decision: Decision
    curve: PrecisionCurve
    recipe: Recipe
    trials: list[Trial]
    score: float | None  # on validation rows
    notes: list[str]
    doubts: Doubts  # the most doubtful first
    shortfall: str | None  # if the last fit did not converge


def fit_text(
    examples: Examples,
    pinned: dict[str, Any],
    supervisor: Supervisor,
    seed: int = 0,
    on_trial: Callable[[Trial], None] = lambda trial: None,
) -> TextFit:
    """`pinned` holds those fields of the recipe that are not to be chosen."""
    goal, corpus = examples.goal, Corpus(examples.fields, examples.goal, supervisor.threads)
    plan = _Plan(examples, pinned, seed)
    quiet = replace(supervisor.share(0.6), verbose=False)

    def search_on(folds: list[Fold]) -> Search:
        return Search(Validation(goal, folds, corpus.matrices, quiet), seed, on_trial)

    search = search_on(plan.tuning_folds)
    recipe = plan.start
    if plan.free:
        recipe = search.best(recipe, plan.free, crosses_words=plan.tries_crossing_words)
    outcomes, score = search.outcomes, None
    rows, outputs = np.zeros(0, np.int64), np.zeros((0, goal.outputs))
    if plan.folds:
        # Probabilities and thresholds need machines that have seen nearly as much as the last.
        search = search if plan.tuning_folds is plan.folds else search_on(plan.folds)
        outputs, (score, _) = search.run(recipe)
        rows = np.concatenate([fold.held_out for fold in plan.folds])
    trials = [Trial(tried, outcome.verdict.score) for tried, outcome in outcomes.items()]
    del search, outcomes
    decision = goal.decision(outputs, rows)

    every_row = np.arange(len(goal.weights))
    blocks = corpus.blocks(recipe.terms, every_row)
    x, notes = corpus.matrix(blocks, every_row), [*plan.notes, *dict.fromkeys(corpus.notes)]
    corpus.forget()
    data = training_rows(x, goal, every_row, recipe.is_balanced, supervisor.threads)
    fit = fit_linear(data, recipe.machine(FINAL_TOL, seed), supervisor)
    return TextFit(
        TextMachines(TextFeatures(examples.columns, blocks), fit.machines),
        decision,
        curve_of(decision, goal, outputs, rows),
        recipe,
        trials,
        score,
        notes,
        _doubts(fit, data, goal, supervisor.threads),
        None if fit.convergence.converged else fit.convergence.shortfall(),
    )


class _Plan:
    """Where the search starts, what it may vary and on which rows, given the size of the job."""

    def __init__(self, examples: Examples, pinned: dict[str, Any], seed: int) -> None:
        goal, texts = examples.goal, examples.fields[0]
        self.notes: list[str] = []
        self.free = {setting.name for setting in fields(Recipe)} - pinned.keys()
        self.folds = validation_folds(goal, examples.times, examples.groups, seed)
        self.tuning_folds = self.folds
        self._size, self._lanes = sum(map(len, texts)), math.ceil(goal.outputs / 16)

        sample = "".join(text[:200] for text in texts[:: 1 + len(texts) // 500])
        is_syllabic = len(SYLLABIC.findall(sample)) > len(sample) / 4
        self.start = replace(Recipe(char_ngrams=(1, 3) if is_syllabic else (2, 5)), **pinned)
        self.tries_crossing_words = not is_syllabic and self._size < SHORT_TEXT * len(texts)
        self._suit_goal(goal)
        self._suit_size(goal, seed)

    def _suit_goal(self, goal: Goal) -> None:
        self.free -= {"word_ngrams", "char_ngrams"}
        if isinstance(goal, MultiLabelling):
            if self.start.loss == "ranking" or self.start.is_balanced:
                raise ValueError(
                    "With lists of labels, loss cannot be 'ranking', nor class_weight 'balanced'."
                )
            self.free -= {"loss", "class_weight"}
        if goal.aim == "accuracy":
            self.free.discard("class_weight")
        if not 2 < goal.outputs <= MOST_CLASSES_FOR_RANKING:
            self.free.discard("loss")

    def _suit_size(self, goal: Goal, seed: int) -> None:
        is_costly = self._work() > MOST_WORK_WITH_CHARACTERS or self._size > MOST_CHARACTERS
        if is_costly and "characters" in self.free:
            self.start = replace(self.start, characters=None)
            self.free.remove("characters")
            self.notes.append(
                f"Character n-grams were left out, as too costly for {self._size:,} characters "
                f"and {len(goal.classes):,} classes."
            )
        held_out = sum(len(fold.held_out) for fold in self.folds)
        if held_out == 0:
            self.notes.append("No row could be held out, so the probabilities are not calibrated.")
        if self.free and held_out < FEWEST_ROWS_TO_CHOOSE:
            self.free.clear()
            self.notes.append(f"The settings are the usual ones: {held_out} rows cannot choose.")
        if self.free and (share := MOST_WORK_IN_A_TRIAL / self._work()) < 0.5:
            self.tuning_folds = [sampled(fold, goal, share, seed) for fold in self.folds]
            self.notes.append(
                f"The settings were tuned on {len(self.tuning_folds[0].train):,} of "
                f"{len(goal.weights):,} rows."
            )

    def _work(self) -> float:
        density = ENTRIES_PER_CHARACTER["characters" if self.start.characters else "words"]
        return density * self._size * self._lanes + 1


def curve_of(decision: Decision, goal: Goal, outputs: Floats, rows: Longs) -> PrecisionCurve:
    marks = decision.marks(outputs)
    weights = goal.weights[rows][marks.nonzero()[0]]
    chunks = np.array_split(outputs, 1 + outputs.size // SCORES_AT_A_TIME)
    probabilities = np.concatenate([decision.probabilities(chunk) for chunk in chunks])
    return precision_curve(probabilities[marks], goal.truth(rows)[marks], weights)


def _doubts(fit: LinearFit, data: TrainingRows, goal: Goal, threads: int) -> Doubts:
    """The rows whose labels lose once their own pull on the weights is taken away.

    A row of length 1 adds its dual variables to its own scores.
    """
    duals, step = fit.duals.transposed().array(), max(1, SCORES_AT_A_TIME // goal.outputs)
    parts = []
    for start in range(0, data.x.shape[0], step):
        outputs = fit.machines.scores(data.x.rows(start, start + step), threads)
        outputs -= duals[start : start + step].toarray()
        parts.append(goal.doubts(outputs, np.arange(start, start + len(outputs))))
    doubts = Doubts(*map(np.concatenate, zip(*parts, strict=True)))
    worst = np.argsort(doubts.margins, kind="stable")[:MOST_DOUBTS]
    worst = worst[doubts.margins[worst] < 0]
    return Doubts._make(column[worst] for column in doubts)
