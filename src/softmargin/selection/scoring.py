"""From labels and predictions to a report."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from softmargin import losses
from softmargin._core.arguments import Floats
from softmargin.data.groups import Numbers, group_numbers
from softmargin.data.labels import (
    Targets,
    TaskName,
    as_numbers,
    check_rows,
    flatten,
    has_fractions,
    has_sets,
    plain,
    read_like,
    read_targets,
    task_of,
)
from softmargin.data.weights import given_weights, mean_square, weighted_mean
from softmargin.models import metrics
from softmargin.selection import classes
from softmargin.selection.ordering import declared_order
from softmargin.selection.report import Baseline, Repeats, Report

Loss = Literal["zero_one", "squared", "absolute"]
Weights = Floats | None

QUANTILE = 0.975  # of a two-sided 95 % interval


def evaluate_predictions(
    y: Any,
    predicted: Any,
    *,
    y_train: Any = None,
    predicted_train: Any = None,
    input_keys: tuple[Numbers, Numbers] | None = None,
    sample_weight: ArrayLike | None = None,
    sample_weight_train: ArrayLike | None = None,
    loss: Loss | None = None,
    task: TaskName | None = None,
    ranked: ArrayLike | None = None,
    order: Sequence[Any] | None = None,
) -> Report:
    """`evaluate` for predictions that are already made.

    It does not import scikit-learn. The other parameters are `evaluate`'s.

    Parameters
    ----------
    predicted : column
        A prediction for each row of y.
    predicted_train : column, optional
        Adds the training loss. It needs `y_train`.
    input_keys : pair of arrays of int, optional
        A number for each test row and each training row, equal for equal inputs. It adds the
        count of repeated rows, and needs `y_train`.
    task : "classification", "regression" or "multilabel", optional
        Settles whether whole numbers in y are classes.
    ranked : array of rows × labels, optional
        With lists of labels: each row's best labels, the best first. It adds precision at 1, 3
        and 5.
    order : sequence, optional
        The classes from lowest to highest. By default, that of y's ordered categories, or of a few
        labels such as 1 to 5, or "low" to "high".
    """
    truth = read_targets(y, "y")
    guesses = read_like(truth, predicted, "predicted")
    check_rows(truth, len(guesses), "predicted")
    weights = given_weights(sample_weight, len(truth))
    task, loss = _task_and_loss(truth, guesses, task, loss)
    row_losses = losses_by_row(loss, truth, guesses)

    training_loss, repeats = None, None
    if y_train is not None:
        known = read_like(truth, y_train, "y_train")
        if sample_weight_train is not None and np.ndim(sample_weight_train):
            count = np.shape(sample_weight_train)[0]
            check_rows(known, count, "sample_weight_train", own_name="y_train")
        known_weights = given_weights(sample_weight_train, len(known))
        if predicted_train is not None:
            fitted = read_like(known, predicted_train, "predicted_train")
            check_rows(known, len(fitted), "X_train, or predicted_train,", own_name="y_train")
            training_loss = weighted_mean(losses_by_row(loss, known, fitted), known_weights)
        if input_keys is not None:
            repeats = _repeats(input_keys, truth, known, row_losses, weights)
    elif any(given is not None for given in (predicted_train, input_keys, sample_weight_train)):
        raise ValueError("The training rows can be used only with their labels: pass y_train.")
    else:
        known, known_weights = truth, weights
    rule, constant = _best_constant(loss, known, known_weights)
    baseline_loss = weighted_mean(
        losses_by_row(loss, truth, np.broadcast_to(constant, len(truth))), weights
    )
    source: Literal["training", "test"] = "test" if y_train is None else "training"

    report = Report(
        task=task,
        rows=len(truth),
        loss_name=loss,
        loss=weighted_mean(row_losses, weights),
        interval=(_wilson_interval if loss == "zero_one" else _log_t_interval)(row_losses, weights),
        baseline=Baseline(rule, plain(constant[0]), source, baseline_loss),
        metrics={},
        training_loss=training_loss,
        repeats=repeats,
    )
    if task == "regression":
        return replace(report, metrics=_regression_metrics(truth, guesses, weights))
    if task == "multilabel":
        usual = classes.commonest_labels_metrics(truth, weights, known, known_weights)
        report = replace(report, baseline=replace(report.baseline, metrics=usual))
        if ranked is not None:
            if (best := np.asarray(ranked)).ndim != 2:
                raise ValueError(f"ranked must be rows × labels, but has shape {best.shape}.")
            check_rows(truth, len(best), "ranked")
            report = replace(report, metrics=classes.precisions_at_k(truth, best, weights))
    order = declared_order(y) if order is None else order
    return classes.with_classes(report, classes.Tally(truth, flatten(guesses), weights, order))


def _task_and_loss(
    truth: Targets, guesses: Targets, task: TaskName | None, loss: Loss | None
) -> tuple[TaskName, Loss]:
    if task is None and not has_sets(truth):
        if loss == "zero_one":
            task = "classification"
        elif loss in ("squared", "absolute") or (
            guesses.dtype.kind == "f" and has_fractions(guesses)
        ):
            task = "regression"
    task = task_of(truth, task)
    options: list[Loss] = ["squared", "absolute"] if task == "regression" else ["zero_one"]
    if loss is not None and loss not in options:
        raise ValueError(f"For {task}, loss must be one of {options}, but got {loss!r}.")
    return task, loss or options[0]


def losses_by_row(loss: Loss, truth: Targets, guesses: Any) -> Floats:
    return np.asarray(getattr(losses, loss)(truth, guesses, per_row=True))


def _best_constant(loss: Loss, targets: Targets, weights: Weights) -> tuple[str, Targets]:
    """The rule's name, and its prediction as an array of one."""
    if loss == "squared":
        return "mean", np.array([weighted_mean(as_numbers(targets, "y"), weights)])
    if loss == "absolute":
        numbers = as_numbers(targets, "y")
        # Both ends of the stretch on which the absolute loss is least.
        low, minus_high = (
            np.quantile(signed, 0.5, weights=weights, method="inverted_cdf")
            for signed in (numbers, -numbers)
        )
        return "median", np.array([(low - minus_high) / 2])
    groups = group_numbers(targets)
    row = np.argmax(groups == np.bincount(groups, weights).argmax())
    return f"commonest {'set of labels' if has_sets(targets) else 'class'}", targets[[row]]


def _effective_rows(rows: int, weights: Weights) -> float:
    """Kish's count: as many equal weights would give a mean of the same variance."""
    return rows if weights is None else float(1 / np.square(weights / weights.sum()).sum())


def rate_interval(rate: float, rows: float) -> tuple[float, float]:
    """Wilson's 95 % interval."""
    low, high = metrics.wilson_interval(rate, rows, float(special.ndtri(QUANTILE)))
    return min(rate, max(0.0, float(low))), max(rate, min(1.0, float(high)))


def _wilson_interval(errors: Floats, weights: Weights) -> tuple[float, float]:
    return rate_interval(weighted_mean(errors, weights), _effective_rows(len(errors), weights))


def _log_t_interval(row_losses: Floats, weights: Weights) -> tuple[float, float] | None:
    """Student's interval for the logarithm of the mean, since losses are positive and skewed."""
    mean, freedom = (
        weighted_mean(row_losses, weights),
        _effective_rows(len(row_losses), weights) - 1,
    )
    if freedom < 0.99:
        return None
    if mean == 0:
        return 0.0, 0.0
    relative_error = np.sqrt(mean_square(row_losses / mean - 1, weights) / freedom)
    with np.errstate(over="ignore"):
        factor = float(np.exp(special.stdtrit(freedom, QUANTILE) * relative_error))
    return (mean / factor, mean * factor) if np.isfinite(mean * factor) else None


def _repeats(
    keys: tuple[Numbers, Numbers],
    truth: Targets,
    known: Targets,
    row_losses: Floats,
    weights: Weights,
) -> Repeats:
    check_rows(truth, len(keys[0]), "X")
    check_rows(known, len(keys[1]), "X_train", own_name="y_train")
    answers = group_numbers(np.concatenate([truth, known]))
    pairs = np.concatenate(keys) * (answers.max() + 1) + answers
    is_new = ~np.isin(*keys)
    # Numbered by first appearance, so the training rows come first.
    pair_numbers = group_numbers(np.roll(pairs, len(known)))
    is_memorised = pair_numbers[len(known) :] <= pair_numbers[: len(known)].max()
    new_weights = is_new.astype(np.float64) if weights is None else weights * is_new
    new_loss = weighted_mean(row_losses, new_weights) if new_weights.any() else None
    return Repeats(int((~is_new).sum()), int(is_memorised.sum()), new_loss)


def _regression_metrics(
    truth: Targets, guesses: Targets, weights: Weights
) -> dict[str, float | None]:
    numbers, estimates = as_numbers(truth, "y"), as_numbers(guesses, "predicted")
    errors = numbers - estimates
    return {
        "root_mean_squared_error": mean_square(errors, weights) ** 0.5,
        "mean_absolute_error": weighted_mean(np.abs(errors, out=errors), weights),
        "r2": metrics.r_squared(numbers, estimates, weights),
    }
