"""Finding the training rows that are likely to be mislabelled."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Floats, Longs, Matrix
from softmargin.models.outputs import evidence_of, scores_at_a_time
from softmargin.models.trees import TreeMachines
from softmargin.training.kernel import KernelFit
from softmargin.training.linear_fit import LinearFit
from softmargin.training.multiclass import NEVER
from softmargin.tuning.tasks import NO_ISSUES, Classification, LabelIssues, MultiLabel

MAX_ISSUES, MAX_SCORES_FOR_ISSUES = 1000, 50_000_000
CANDIDATE_SCORES = 50_000_000  # of the rows that are looked at, where not all can be
SAMPLED_ROWS, TREE_SCORES = 2000, 15_000
USUAL_INFLUENCE, INFLUENCES = 0.8, (0.2, 1.2)
RARER = 5  # times as few rows as the suggested class has
MIN_RARE_ROWS = 10  # A rare class with fewer cannot show what it looks like.
OUTSIDERS = 0.95  # the quantile of other rows' scores, above which a row does look like the class
CENTROID_ENTRIES, UNLIKENESS = 10_000_000, 3


class HeldOut(NamedTuple):
    """Some rows, and their outputs from machines that were not trained on them."""

    rows: Longs
    outputs: Floats

    @classmethod
    def sample_of(cls, rows: Longs, outputs: Floats) -> HeldOut:
        step = _sampling_step(len(rows), outputs.shape[1])
        return cls(rows[::step], outputs[::step].copy())


@dataclass(frozen=True, eq=False)
class LabelCheck:
    """`x` has the task's `rows`. Those of text are sparse, and have length 1."""

    fit: LinearFit | KernelFit
    x: Matrix
    task: Classification | MultiLabel
    rows: Longs
    is_text: bool
    held_out: HeldOut | None
    threads: int

    def issues(self) -> LabelIssues:
        """The rows whose labels lose by most. Those are numbered as the task's."""
        candidates, step = self._candidates(), max(1, scores_at_a_time() // self.task.outputs)
        parts = [self._losers(candidates[at : at + step]) for at in range(0, len(candidates), step)]
        issues = _worst(LabelIssues(*map(np.concatenate, zip(NO_ISSUES, *parts, strict=True))), 3)
        has_words = self.is_text and self.x.is_sparse
        if has_words and isinstance(self.task, Classification) and len(issues.rows):
            issues = issues._replace(margins=issues.margins + self._unlikeness(issues))
        issues = _worst(issues, 1)
        return issues._replace(rows=self.rows[issues.rows])

    def _candidates(self) -> Longs:
        places = np.arange(len(self.rows))
        outputs, is_linear = self.task.outputs, isinstance(self.fit, LinearFit)
        # A beam search takes about as long as so many scores.
        cost = max(outputs, TREE_SCORES) if isinstance(self.fit.machines, TreeMachines) else outputs
        if is_linear and len(places) * cost > MAX_SCORES_FOR_ISSUES:
            # A label that loses badly has its own machine and a rival's pulling hard on it.
            pulls = (self._duals.max(axis=1) - self._duals.min(axis=1)).toarray().ravel()
            count = np.clip(CANDIDATE_SCORES // cost, MAX_ISSUES, 20 * MAX_ISSUES)
            places = np.sort(np.argsort(-pulls, kind="stable")[:count])
        if not self.is_text or self.x.offsets is None:
            return places
        return places[np.diff(self.x.offsets)[places] > 0]  # An empty text contradicts nothing.

    def _losers(self, places: Longs) -> LabelIssues:
        """A rare label loses on most rows, so its row must also score as other classes' do."""
        outputs = self._outputs(places)
        alone = self._left_out(outputs, places, 1)
        issues = self.task.label_issues(alone, self.rows[places])._replace(rows=places)
        sizes = np.append(self._sizes, len(self.rows))  # for the −1 of no label
        is_rare = (issues.given >= 0) & (RARER * sizes[issues.given] < sizes[issues.suggested])
        is_issue = issues.margins < 0
        if len(doubted := np.flatnonzero(is_rare & is_issue)):
            given = issues.given[doubted]
            own = self._held_out_scores(outputs[doubted], places[doubted])[range(len(given)), given]
            is_issue[doubted] = (own <= self._outsiders[given]) & (sizes[given] >= MIN_RARE_ROWS)
        return LabelIssues._make(column[is_issue] for column in issues)

    def _left_out(self, outputs: Floats, places: Longs, influence: float) -> Floats:
        """Without the rows' own help, since a model of text nearly fits every row.

        A dual variable moves its row's output by the row's squared length, which is 1.
        """
        return outputs - influence * self._duals[places].toarray() if self.is_text else outputs

    @cached_property
    def _influence(self) -> float:
        """What is left of that 1 when similar rows can make up for a row, as held-out rows show."""
        if self.held_out is None or not self.is_text:
            return USUAL_INFLUENCE
        places = self.rows.searchsorted(self.held_out.rows)
        duals = self._duals[places].toarray() * (self.held_out.outputs > NEVER / 2)
        if not duals.any():
            return USUAL_INFLUENCE
        helped = ((self._outputs(places) - self.held_out.outputs) * duals).sum()
        return float(np.clip(helped / np.square(duals).sum(), *INFLUENCES))

    @cached_property
    def _outsiders(self) -> Floats:
        """For each class, a score that few rows without that label pass."""
        places = np.arange(0, len(self.rows), _sampling_step(len(self.rows), self.task.outputs))
        is_member = self.task.marks[self.rows[places]].toarray() > 0
        scores = np.where(is_member, -np.inf, self._held_out_scores(self._outputs(places), places))
        return np.asarray(np.quantile(scores, OUTSIDERS, axis=0, method="higher"))

    def _unlikeness(self, issues: LabelIssues) -> Floats:
        """The hinge scores all wrong classes alike, but a slip mostly gives an unrelated one.

        So compare the row's cosines with the centroids of its own class and of the suggested one.
        """
        labels, count = self.task.strata[self.rows], len(self.task.classes)
        members = np.argsort(labels, kind="stable")[:: 1 + self.x.values.size // CENTROID_ENTRIES]
        width = 1 + min(self.x.shape[1], scores_at_a_time() // count)  # Terms may share a column.
        words = self.x.head.array()
        x = words[members]
        cells = np.repeat(labels[members] * width, np.diff(x.indptr)) + x.indices % width
        centroids = np.bincount(cells, x.data, count * width).reshape(count, width)
        squares, x = np.einsum("kj,kj->k", centroids, centroids), words[issues.rows]
        sizes, columns = np.diff(x.indptr), x.indices % width
        own, other = (
            np.add.reduceat(centroids[classes.repeat(sizes), columns] * x.data, x.indptr[:-1])
            for classes in (issues.given, issues.suggested)
        )
        # Take the row itself out of its class's centroid.
        itself = np.isin(issues.rows, members) * np.add.reduceat(x.data**2, x.indptr[:-1])
        own_square = squares[issues.given] + (itself > 0) * (itself - 2 * own)
        own = (own - itself).clip(0) / np.sqrt(own_square.clip(1e-3))
        other = other / np.sqrt(squares[issues.suggested].clip(1e-3))
        weight = min(UNLIKENESS, (count - 1) / 2)  # Of few classes, none is unrelated.
        return np.asarray(weight * np.log(np.clip((own + 1e-3) / (other.clip(0) + 1e-3), 0, 1)))

    def _outputs(self, places: Longs) -> Floats:
        is_run = places[-1] - places[0] == len(places) - 1 and (np.diff(places) == 1).all()
        x = self.x.rows(places[0], places[-1] + 1) if is_run else self.x.take(places)
        return self.fit.machines.scores(x, self.threads)

    def _held_out_scores(self, outputs: Floats, places: Longs) -> Floats:
        """For each class, about as they would be had the rows not been trained on."""
        outputs = self._left_out(outputs, places, self._influence)
        if isinstance(self.task, MultiLabel):
            return outputs
        if len(self.task.classes) == 2:
            return np.hstack([-outputs, outputs])
        return evidence_of(outputs, len(self.task.classes), self.task.pairwise).margins

    @cached_property
    def _sizes(self) -> NDArray[Any]:
        return np.asarray(self.task.marks[self.rows].sum(axis=0))

    @cached_property
    def _duals(self) -> Any:
        return self.fit.duals.transposed().array()


def _worst(issues: LabelIssues, times: int) -> LabelIssues:
    order = np.argsort(issues.margins, kind="stable")[: times * MAX_ISSUES]
    return LabelIssues._make(column[order] for column in issues)


def _sampling_step(rows: int, outputs: int) -> int:
    return 1 + rows // max(1, min(SAMPLED_ROWS, scores_at_a_time() // outputs))
