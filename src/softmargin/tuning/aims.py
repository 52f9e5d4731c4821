"""Which score a classifier should be tuned for, and whether the result is of any use."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Floats
from softmargin.data.labels import named
from softmargin.models import metrics
from softmargin.models.decisions import Decision, ManyLabels, OneLabel
from softmargin.tuning.tasks import Classification, MultiLabel, Regression, Task, Truth, Verdict

NEARLY_AS_GOOD = 0.05  # of accuracy
UNEVEN = 1.5  # the commonest class over the rarest. Under that, the two aims agree.
WORTHWHILE_GAIN = 0.025  # of macro-F1
ENOUGH_FOR_MACRO_F1 = 800  # rows of equal classes, or 200 of a rare class beside a common one
CLEARLY = 2  # standard errors


def reason_for_macro_f1(task: Classification, outputs: Floats, truth: Truth) -> str | None:
    """Why accuracy would mislead, by the validation outputs of an untuned model."""
    is_known = truth.values < len(task.classes)
    most, fewest = len(task.strata) * task.shares.max(), len(task.strata) * task.shares.min()
    if most - CLEARLY * np.sqrt(most) < UNEVEN * fewest:
        return None
    outputs, truth, commonest = outputs[is_known], truth.take(is_known), task.shares.argmax()
    guesses = task.guesses(outputs)
    accuracy, baseline = (
        metrics.accuracy(truth.values, answers, truth.weights) for answers in (guesses, commonest)
    )
    if accuracy < baseline + NEARLY_AS_GOOD:
        label = named([task.classes[commonest]])
        return f"always answering {label} is {baseline:.1%} accurate, against {accuracy:.1%}"
    if len(task.classes) > 2:  # Beside several common classes, no constant shows the neglect.
        task = replace(task, aim="macro_f1")
        plain, shifted = task.verdict(guesses, truth), task.judge(outputs, truth)
        if shifted.score > plain.score + WORTHWHILE_GAIN and shifted.beats(plain, 1):
            return "the most accurate answers neglect the rare classes"
    return None


def times_too_few(task: Task, held_out: int) -> float:
    """How many times as many validation rows a decision threshold needs."""
    if not (isinstance(task, Classification) and task.aim == "macro_f1"):
        return 0
    counts = np.bincount(task.strata) * held_out / len(task.strata)
    return float(ENOUGH_FOR_MACRO_F1 * (1 / counts).mean() / len(counts))


def quality_notes(task: Task, decision: Decision, outputs: Floats, truth: Truth) -> Iterator[str]:
    """From the validation outputs."""
    if isinstance(task, Regression):
        constant = np.full_like(outputs, np.average(task.targets, weights=task.weights))
        yield from _no_better(task.judge(outputs, truth), task.judge(constant, truth), "the mean")
    elif isinstance(task, MultiLabel) and isinstance(decision, ManyLabels):
        task, marks = replace(task, aim="accuracy"), decision.marks(outputs)
        usual = metrics.best_constant_labels(task.weights @ task.marks, task.weights.sum())
        baseline = task.verdict(np.broadcast_to(usual, marks.shape), truth)
        yield from _no_better(task.verdict(marks, truth), baseline, "the commonest labels")
        yield from _never_given(task, truth.values.any(axis=0) & ~marks.any(axis=0))
    elif isinstance(task, Classification) and isinstance(decision, OneLabel):
        guesses, count = task.guesses(decision.shifted(outputs)), len(task.classes)
        commonest = task.shares.argmax()
        answer = named([task.classes[commonest]])
        if task.aim == "macro_f1" or task.costs is not None:
            # Any guess beats a constant's macro-F1, so compare with guesses that ignore the row.
            chance = np.bincount(guesses, minlength=count + 1) / len(guesses)
            labels = truth.values
            surplus, spread = (guesses == labels) - chance[labels], chance * (1 - chance)
            rarity = 1 / np.bincount(labels)[labels]
            if (rarity * surplus).sum() <= CLEARLY * np.sqrt((rarity**2 * spread[labels]).sum()):
                yield _no_better_note(answer)
        else:
            baseline = task.verdict(np.full_like(guesses, commonest), truth)
            yield from _no_better(task.verdict(guesses, truth), baseline, answer)
        is_missed = np.isin(range(count), truth.values) & ~np.isin(range(count), guesses)
        yield from _never_given(task, is_missed)


def _no_better(model: Verdict, baseline: Verdict, answer: str) -> Iterator[str]:
    if not model.beats(baseline, CLEARLY):
        yield _no_better_note(answer)


def _no_better_note(answer: str) -> str:
    return (
        "On the validation rows, the model is no better than the baseline, which always answers "
        f"{answer}."
    )


def _never_given(task: Task, is_missed: NDArray[np.bool_]) -> Iterator[str]:
    if is_missed.any():
        missed = np.flatnonzero(is_missed)
        missed = missed[np.argsort(-task.marks.sum(axis=0)[missed], kind="stable")]
        yield (
            f"On the validation rows, the model never predicts {len(missed):,} of the "
            f"{len(task.classes):,} labels: {named(task.classes[missed].tolist())}."
        )
