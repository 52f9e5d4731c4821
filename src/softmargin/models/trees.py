"""Trained label trees. csrc/linear/tree/beam.hpp says how they score a label."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmargin._core import linear
from softmargin._core.arguments import Floats, Integers, Matrix, Supervision
from softmargin.data.matrices import by_rows
from softmargin.models.machines import KernelMachines, LinearMachines
from softmargin.models.outputs import ranked

INNER = -1  # as a node's label
MAX_TREES = 100


@dataclass(frozen=True, eq=False)
class TreeMachines:
    """An output for each label. The nodes of all trees are numbered level by level."""

    nodes: LinearMachines  # with sparse weights, sorted by node
    first_child: Integers  # Node n's children end where those of n + 1 begin.
    node_labels: Integers
    intercepts: Floats  # by label: added to its score, to move a decision threshold
    beam_width: int

    @property
    def features(self) -> int:
        return self.nodes.features

    @property
    def trees(self) -> int:
        return int(self.first_child[0])

    def scores(self, x: Matrix, threads: int) -> Floats:
        scores = linear.beam_scores(by_rows(x, threads), self, Supervision(threads))
        if self.is_shifted:
            scores += self.intercepts
        return scores

    def top(self, x: Matrix, threads: int, count: int) -> NDArray[np.void]:
        """The `highest` scores, if they are not shifted, without a score for every label."""
        count = min(count, len(self.intercepts))
        return ranked(*linear.beam_top(by_rows(x, threads), self, count, Supervision(threads)))

    @cached_property
    def is_shifted(self) -> bool:
        return bool(self.intercepts.any())

    def pruned(self, least_weight: float) -> TreeMachines:
        return replace(self, nodes=self.nodes.pruned(least_weight))

    def leaf_weights(self) -> Matrix:
        """Features × labels: what tells each label from the others in its cluster."""
        leaves = np.flatnonzero(self.node_labels != INNER)
        shares = np.full(len(leaves), 1 / self.trees, self.nodes.weights.values.dtype)
        shape = len(self.node_labels), len(self.intercepts)
        means = sparse.csr_array((shares, (leaves, self.node_labels[leaves])), shape)
        return Matrix.of(self.nodes.weights.array() @ means)

    def slopes(self, x: Matrix, label: int) -> Floats:
        """By node: how a label's score on one row follows the node's, if the beam reaches it."""
        paths = [self._path_to(leaf) for leaf in np.flatnonzero(self.node_labels == label).tolist()]
        scores, slopes = self.nodes.scores(x, 1)[0], np.zeros(len(self.node_labels))
        if not paths:
            return slopes
        shortfalls = (1 - scores).clip(0, 100)
        losses = np.array([np.sum(shortfalls[path] ** 3) for path in paths])
        chances = np.exp(losses.min() - losses)
        loss = losses.min() - np.log(chances.mean())
        for path, share in zip(paths, chances / chances.sum(), strict=True):
            if loss > 0:
                slopes[path] = share * np.square(shortfalls[path] / np.cbrt(loss))
            else:
                slopes[path[scores[path].argmin()]] = share
        return slopes

    def _path_to(self, node: int) -> list[int]:
        """Without the root, which has no machine."""
        if node < self.trees:
            return []
        return [*self._path_to(int(self.first_child.searchsorted(node, "right")) - 1), node]


Machines = LinearMachines | KernelMachines | TreeMachines
