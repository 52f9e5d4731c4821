"""Validation and learning curves."""

from itertools import chain
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from softmargin._core.arguments import Floats
from softmargin.selection.plots.canvas import LABEL_WIDTH, LITERAL, axes_or_new
from softmargin.selection.rendering import label_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Curves = dict[str, tuple[Floats, Floats]]  # the mean and its spread over the folds


def plot_validation_curve(
    search: Any,
    validation_scores: ArrayLike | None = None,
    training_scores: ArrayLike | None = None,
    *,
    parameter: str = "C",
    metric: str = "score",
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the score at each value of a parameter on ``ax``, and mark the highest.

    A curve's band is one standard deviation over the folds.

    Parameters
    ----------
    search : fitted search, or sequence
        With ``cv_results_``, each value is shown with the other settings that do best at it.
        Otherwise it is the values themselves.
    validation_scores, training_scores : array-like, optional
        For such values: a score, or a row of the folds' scores, for each.
    parameter : str, default="C"
        Its name. A pipeline's prefix may be left out.
    metric : str, default="score"
        Labels the axis, and picks one of a search's several scorers.
    """
    if validation_scores is not None:
        values, curves = list(search), _curves(len(search), validation_scores, training_scores)
    elif hasattr(search, "cv_results_"):
        values, curves = _search_curves(search.cv_results_, parameter, metric)
    else:
        raise TypeError("Expected a fitted search, or values followed by their validation scores.")
    ax = axes_or_new(ax)
    if all(isinstance(value, Real) and np.isfinite(float(value)) for value in values):
        positions = np.array(values, np.float64)
        if positions.min() > 0 and positions.max() >= 10 * positions.min():
            ax.set_xscale("log")
    else:
        positions = np.arange(len(values), dtype=np.float64)
        ax.set_xticks(positions, [label_text(value, LABEL_WIDTH) for value in values], **LITERAL)
    _draw_curves(ax, positions, curves)
    best = np.nan_to_num(curves["validation"][0], nan=-np.inf).argmax()
    name = f"{values[best]:g}" if isinstance(values[best], Real) else label_text(values[best])
    ax.axvline(positions[best], color="grey", linestyle=":", label=f"best: {parameter} = {name}")
    ax.set_xlabel(parameter, **LITERAL)
    ax.set_ylabel(metric, **LITERAL)
    for text in ax.legend().get_texts():
        text.set(**LITERAL)
    return ax


def plot_learning_curve(
    sizes: ArrayLike,
    training_scores: ArrayLike | None,
    validation_scores: ArrayLike,
    *,
    metric: str = "score",
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the scores against the number of training rows on ``ax``.

    ``sizes``, ``training_scores`` and ``validation_scores`` are what scikit-learn's
    ``learning_curve`` returns. ``metric`` labels the axis.
    """
    positions = np.asarray(sizes, np.float64)
    curves = _curves(len(positions), validation_scores, training_scores)
    ax = axes_or_new(ax)
    _draw_curves(ax, positions, curves)
    ax.set_xlabel("training rows")
    ax.set_ylabel(metric, **LITERAL)
    ax.legend()
    return ax


def _curves(points: int, validation: ArrayLike, training: ArrayLike | None) -> Curves:
    curves = {}
    for name, scores in (("validation", validation), ("training", training)):
        if scores is not None:
            table = np.atleast_1d(np.asarray(scores, np.float64))
            if len(table) != points or table.ndim > 2:
                raise ValueError(f"Expected {points} rows of {name} scores, but got {table.shape}.")
            table = table.reshape(points, -1)
            curves[name] = table.mean(axis=1), table.std(axis=1)
    return curves


def _search_curves(
    results: dict[str, Any], parameter: str, metric: str
) -> tuple[list[Any], Curves]:
    searched = list(dict.fromkeys(chain.from_iterable(results["params"])))
    # A pipeline puts its step's name in front.
    matches = [name for name in searched if name.endswith(f"__{parameter}")]
    if parameter not in searched and len(matches) != 1:
        raise ValueError(f"parameter must be one of {searched}, but got {parameter!r}.")
    key = parameter if parameter in searched else matches[0]
    scorers = [name.removeprefix("mean_test_") for name in results if name.startswith("mean_test_")]
    if metric not in scorers and len(scorers) != 1:
        raise ValueError(f"metric must be one of {scorers}, but got {metric!r}.")
    scorer = metric if metric in scorers else scorers[0]
    means = np.nan_to_num(results[f"mean_test_{scorer}"], nan=-np.inf)
    best: dict[str, int] = {}  # by repr, since a value such as class_weight has no hash
    for row, settings in enumerate(results["params"]):
        if key in settings and means[row] >= means[best.get(repr(settings[key]), row)]:
            best[repr(settings[key])] = row
    rows = list(best.values())
    curves = {
        name: (
            np.take(results[f"mean_{part}_{scorer}"], rows),
            np.take(results[f"std_{part}_{scorer}"], rows),
        )
        for name, part in (("validation", "test"), ("training", "train"))
        if f"mean_{part}_{scorer}" in results
    }
    return [results["params"][row][key] for row in rows], curves


def _draw_curves(ax: "Axes", positions: Floats, curves: Curves) -> None:
    order = positions.argsort()
    for name, (means, spreads) in curves.items():
        (line,) = ax.plot(positions[order], means[order], "o-", label=name)
        band = (means - spreads)[order], (means + spreads)[order]
        ax.fill_between(positions[order], *band, color=line.get_color(), alpha=0.15, linewidth=0)
    ax.grid(alpha=0.3)
