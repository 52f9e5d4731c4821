"""Checking a precision or a recall that a model was asked for, on new rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Floats
from softmargin.data.labels import Targets, flatten, has_sets, plain, read_targets
from softmargin.data.spellings import ByValue
from softmargin.models.answering import Demands
from softmargin.selection.classes import Tally, ratio
from softmargin.selection.report import Promise, Report
from softmargin.selection.scoring import rate_interval


def with_promises(
    report: Report,
    truth: Targets,
    predicted: Targets,
    given: Any,
    demands: Demands,
    weights: Floats | None = None,
) -> Report:
    """`given` is what is left of the predictions when the unsure labels are withheld."""
    offered = flatten(predicted)
    if has_sets(truth):
        kept = flatten(read_targets(given, "the predictions"))
    else:
        rows = np.flatnonzero([label is not None for label in given])
        kept = rows, predicted[rows]
    order = [figures.label for figures in report.classes]
    tally = Tally(truth, kept, weights, order)
    metrics = dict(report.metrics)
    if demands.precision is not None:
        total = len(offered[0]) if weights is None else weights[offered[0]].sum()
        metrics["precision"] = ratio(tally.hits.sum(), tally.claimed.sum())
        metrics["coverage"] = ratio(tally.claimed.sum(), total)
    # A class that no row has, and whose every answer is withheld, keeps its place.
    found = {figures.label: figures for figures in tally.figures()}
    classes = [
        found.get(own.label) or replace(own, precision=None, errors=0) for own in report.classes
    ]
    promises = tuple(_promises(tally, demands, weights))
    return replace(report, metrics=metrics, classes=classes, promises=promises)


class _Counts(NamedTuple):
    """For each class: the weight of the right answers, and of the rows that a rate is over."""

    hits: Floats
    weights: Floats
    squared_weights: Floats
    rows: NDArray[np.integer]


def _promises(tally: Tally, demands: Demands, weights: Floats | None) -> Iterator[Promise]:
    squares = np.ones(tally.is_true.shape[0]) if weights is None else np.square(weights)
    actual = _Counts(tally.hits, tally.actual, squares @ tally.is_true, tally.rows)
    claimed = _Counts(tally.hits, tally.claimed, squares @ tally.is_given, tally.answers)
    places = ByValue({name: place for place, name in enumerate(tally.names)})
    recalled = np.zeros(len(tally.names), bool)
    for label, recall in (demands.recall or {}).items():
        own = np.arange(len(recalled)) == places.get(label, -1)
        yield _promise("recall", plain(label), recall, actual, own)
        recalled |= own
    if (precision := demands.precision) is not None:
        yield _promise("precision", None, precision, claimed, ~recalled)
        for at in np.flatnonzero(~recalled & (tally.answers > 0)):
            yield _promise("precision", tally.names[at], precision, claimed, [at])


def _promise(measure: str, label: Any, asked: float, counts: _Counts, classes: Any) -> Promise:
    hits, weight, squared_weights, rows = (column[classes].sum() for column in counts)
    delivered = ratio(hits, weight)
    # Unequal weights count as fewer rows, as they do in the interval of the loss.
    is_kept = delivered is None or rate_interval(delivered, weight**2 / squared_weights)[1] >= asked
    return Promise(measure, label, float(asked), delivered, int(rows), is_kept)
