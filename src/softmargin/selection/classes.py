"""Each class's figures, and those that sum them up."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmargin._core.arguments import Floats
from softmargin.data.groups import Numbers
from softmargin.data.labels import Targets, encode, flatten, plain
from softmargin.data.weights import weighted_mean
from softmargin.models import metrics
from softmargin.selection.ordering import ranks_of
from softmargin.selection.report import ClassFigures, Confusion, Report

CONFUSIONS_KEPT = 100
RANKS = (1, 3, 5)  # the k of precision at k


class Tally:
    """`given` has the row of each label that was given, and those labels."""

    def __init__(
        self,
        truth: Targets,
        given: tuple[Numbers, Targets],
        weights: Floats | None,
        order: Sequence[Any] | None,
    ) -> None:
        true_rows, true_labels = flatten(truth)
        classes, codes = encode(np.concatenate([true_labels, given[1]]))
        self.names = [plain(name) for name in classes]
        ranks = ranks_of(self.names, order)
        self.is_ordered = ranks is not None
        if ranks is not None:
            self.names, codes = [self.names[at] for at in ranks.argsort()], ranks[codes]
        true_codes, given_codes = np.split(codes, [len(true_labels)])
        self.is_true, self.is_given = (
            sparse.csr_array((np.ones(len(rows)), (rows, columns)), (len(truth), len(classes)))
            for rows, columns in ((true_rows, true_codes), (given[0], given_codes))
        )
        marks = self.is_true, self.is_given, self.is_true * self.is_given
        self.rows, self.answers, self._right = (own.sum(axis=0).astype(int) for own in marks)
        self.actual, self.claimed, self.hits = (
            np.asarray(own.sum(axis=0) if weights is None else weights @ own) for own in marks
        )

    def figures(self) -> list[ClassFigures]:
        f1 = metrics.f1(self.hits, self.actual + self.claimed)
        errors = self.rows + self.answers - 2 * self._right
        columns = (self.rows, self.hits, self.claimed, self.actual, f1, errors)
        return [
            ClassFigures(name, rows, ratio(hits, claimed), ratio(hits, actual), own_f1, wrong)
            for name, rows, hits, claimed, actual, own_f1, wrong in zip(
                self.names, *(column.tolist() for column in columns), strict=True
            )
        ]


def with_classes(report: Report, tally: Tally) -> Report:
    figures, is_true, is_given = tally.figures(), tally.is_true, tally.is_given
    if report.task == "multilabel":
        micro_f1 = metrics.f1(tally.hits.sum(), tally.actual.sum() + tally.claimed.sum())
        overall = {"micro_f1": float(micro_f1), **report.metrics}
        # A label that a row missed is confused with each that it got wrongly.
        matrix = (is_true > is_given).T.astype(np.intp) @ (is_given > is_true)
    else:
        overall = {"accuracy": 1 - report.loss}
        matrix = (is_true.T @ is_given).astype(np.intp)
    cells = sparse.csr_array(matrix)
    macro_f1 = metrics.macro_f1(tally.hits, tally.actual + tally.claimed) if figures else None
    return replace(
        report,
        metrics=overall | {"macro_f1": macro_f1},
        classes=figures,
        confusions=_top_confusions(cells, tally.names),
        confusion_matrix=cells,
        is_ordered=tally.is_ordered,
    )


def precisions_at_k(
    truth: Targets, ranked: NDArray[Any], weights: Floats | None
) -> dict[str, float | None]:
    """The share of each row's k best labels that are true."""
    pairs = zip(truth, ranked[:, : max(RANKS)].tolist(), strict=True)
    hits = np.array([[label in own for label in best] for own, best in pairs], np.float64)
    return {
        f"precision_at_{k}": weighted_mean(hits[:, :k].mean(axis=1), weights)
        for k in RANKS
        if k <= hits.shape[1]
    }


def commonest_labels_metrics(
    truth: Targets, weights: Floats | None, known: Targets, known_weights: Floats | None
) -> dict[str, float | None]:
    """Of giving every row the labels that are commonest among the `known`."""
    rows, labels = flatten(known)
    if not len(rows):
        return {"micro_f1": 0.0}
    classes, codes = encode(labels)
    amounts = np.ones(len(known)) if known_weights is None else known_weights
    counts = np.bincount(codes, amounts[rows])
    constant = frozenset(classes[metrics.best_constant_labels(counts, amounts.sum())])
    best = classes[np.argsort(-counts, kind="stable")[: max(RANKS)]]
    return {
        "micro_f1": metrics.micro_f1(truth, np.full(len(truth), constant), weights),
        **precisions_at_k(truth, np.broadcast_to(best, (len(truth), len(best))), weights),
    }


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _top_confusions(matrix: sparse.csr_array[Any], names: list[Any]) -> list[Confusion]:
    cells = matrix.tocoo()
    order = np.lexsort((cells.col, cells.row, -cells.data))
    top = order[(cells.row != cells.col)[order]][:CONFUSIONS_KEPT]
    return [
        Confusion(names[cells.row[at]], names[cells.col[at]], int(cells.data[at])) for at in top
    ]
