"""Checking a precision or a recall that a model was asked for, on new rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Floats
from softmargin.data.labels import Targets, flatten, has_sets, read_targets
from softmargin.data.spellings import ByValue
from softmargin.models.answering import Demands
from softmargin.models.metrics import wilson_interval
from softmargin.selection.classes import Tally, ratio
from softmargin.selection.report import Promise, Report

DEVIATIONS = 1.96  # of a 95 % interval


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
    return replace(report, metrics=metrics, classes=classes, promises=(*_promises(tally, demands),))


def _promises(tally: Tally, demands: Demands) -> Iterator[Promise]:
    places = ByValue({name: place for place, name in enumerate(tally.names)})
    recalled = np.zeros(len(tally.names), bool)
    for label, recall in (demands.recall or {}).items():
        own = np.arange(len(recalled)) == places.get(label, -1)
        yield _promise("recall", label, recall, tally.hits[own], tally.actual[own], tally.rows[own])
        recalled |= own
    if (precision := demands.precision) is not None:
        columns = tally.hits, tally.claimed, tally.answers
        yield _promise("precision", None, precision, *(column[~recalled] for column in columns))
        for at in np.flatnonzero(~recalled & (tally.answers > 0)):
            yield _promise("precision", tally.names[at], precision, *(c[[at]] for c in columns))


def _promise(
    measure: str, label: Any, asked: float, hits: Floats, totals: Floats, counts: NDArray[Any]
) -> Promise:
    delivered, rows = ratio(hits.sum(), totals.sum()), int(counts.sum())
    is_kept = delivered is None or wilson_interval(delivered, rows, DEVIATIONS)[1] >= asked
    return Promise(measure, label, float(asked), delivered, rows, bool(is_kept))
