"""The settings of a linear or kernel machine on fixed features, and how they are chosen."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from softmargin._core import kernel as core
from softmargin._core.arguments import Matrix
from softmargin.system.budget import memory_budget
from softmargin.training.kernel import KernelSettings
from softmargin.training.linear_fit import LinearSettings
from softmargin.training.size import too_many_classes
from softmargin.training.tree import MAX_DENSITY_TO_PRUNE
from softmargin.tuning import many_labels
from softmargin.tuning.corpus import TermChoice
from softmargin.tuning.pins import kernel_among
from softmargin.tuning.search import Search
from softmargin.tuning.tasks import REGRESSION_LOSS, MultiLabel, Regression, Task
from softmargin.tuning.validation import Settings

# Past these, an RBF machine is tried only on request.
MAX_WORK_FOR_RBF, MAX_FEATURES_FOR_RBF, MAX_CLASSES_FOR_RBF = 2e13, 2000, 100
RBF_OVERHEAD = 16  # Work is the pairs of rows times their features and this.
ROWS_IN_A_KERNEL_TRIAL, ENTRIES_IN_A_LINEAR_TRIAL = 8000, 2e7
STEP, HURDLE = 4, 0.3
PAIRWISE_ROOM = 4  # times the budget for scores, which then also take the solver's room


@dataclass(frozen=True)
class MachineChoice:
    kernel: str = "linear"
    C: float = 1.0
    multi_class: str = "ovr"
    loss: str = "squared_hinge"
    class_weight: str | None = None
    gamma: float = 0.0
    degree: int = 3
    coef0: float = 0.0
    spread: float = 0.0  # of the targets, which is the unit of a kernel's tube; 0 for classes
    terms: TermChoice | None = None
    n_trees: int = 0
    encoder_share: ClassVar[float] = 0

    def machine(self, seed: int, *, is_trial: bool) -> Settings:
        tol = 1e-2 if is_trial else 1e-3
        if self.kernel == "linear":
            settings = LinearSettings(self.C, self.loss, tol, self.multi_class, seed=seed)
            return many_labels.with_trees(settings, self.n_trees, is_trial=is_trial)
        return KernelSettings(
            "regression" if self.spread else "classification",
            self.kernel,
            self.gamma,
            self.coef0,
            self.degree,
            tol * (self.spread or 1),
            max_iter=-1,
            shrinking=True,
            cache_size=None,
            C=self.C,
            epsilon=self.spread / 10,
            multi_class=self.multi_class,
        )

    def shown(self) -> dict[str, Any]:
        own = {"linear": ["loss"], "rbf": ["gamma"], "sigmoid": ["gamma", "coef0"]}
        names = ["kernel", "C", *own.get(self.kernel, ["gamma", "degree", "coef0"])]
        names += [] if self.spread else ["multi_class", "class_weight"]
        names += ["n_trees"] if self.n_trees else []
        return (self.terms._asdict() if self.terms else {}) | {n: getattr(self, n) for n in names}


class MachinePlan:
    """Where the search starts, what it may vary, and the fraction of the rows that it can afford.

    `x` is the matrix of the rows that the search trains on.
    """

    def __init__(
        self, task: Task, x: Matrix, terms: TermChoice | None, pinned: dict[str, Any]
    ) -> None:
        self.notes: list[str] = []
        self.free = {"kernel", "C", "gamma", "class_weight"} - {*pinned, *task.needless_settings}
        rows, width = x.shape
        spread = task.spread if isinstance(task, Regression) else 0.0
        loss = REGRESSION_LOSS if spread else "squared_hinge"
        linear = replace(MachineChoice(loss=loss, spread=spread, terms=terms), **pinned)
        gamma = 1 / (width * (core.variance(x, np.ones(rows)) or 1))
        usual: dict[str, Any] = {
            "kernel": "rbf",
            "C": 4.0 * (spread or 1),
            "multi_class": "ovo",
            "gamma": gamma,
        }
        self._kernel = replace(linear, **usual | pinned)

        is_curved = kernel_among(pinned) != "linear"
        self._entries, self._labels = x.values.size, task.outputs
        # Dense rows cluster poorly, and one-against-all is fast on them.
        suits_trees = not is_curved and self._entries < MAX_DENSITY_TO_PRUNE * rows * width
        if suits_trees and many_labels.wants_trees(self._entries, task.outputs, pinned):
            linear = replace(linear, n_trees=1)
            self.free.add("n_trees")
        self.start = self._kernel if is_curved else linear
        if is_curved and isinstance(task, MultiLabel):
            raise ValueError("Several labels a row need the linear kernel.")
        if is_curved or "loss" in pinned or terms or linear.n_trees or isinstance(task, MultiLabel):
            self.free.discard("kernel")
        is_small = (
            width <= MAX_FEATURES_FOR_RBF and rows**2 * (width + RBF_OVERHEAD) <= MAX_WORK_FOR_RBF
        )
        if "kernel" in self.free and not (is_small and task.outputs <= MAX_CLASSES_FOR_RBF):
            self.free.remove("kernel")
            self.notes.append("An RBF kernel was not tried, as too costly for data of this size.")
        self.fraction = ENTRIES_IN_A_LINEAR_TRIAL / max(x.values.size, 1)
        if is_curved or "kernel" in self.free:
            self.fraction = ROWS_IN_A_KERNEL_TRIAL / rows
        elif linear.n_trees:
            self.fraction = max(self.fraction / 4, many_labels.least_fraction(rows, task.outputs))

    def fit_to_memory(self, task: Task, held_out: int) -> None:
        """The validation rows were counted for a score a class, and pairs have many more."""
        if held_out * task.under("ovo").outputs <= PAIRWISE_ROOM * memory_budget().score_count:
            return
        if self.start.multi_class == "ovo":
            raise too_many_classes("ovo", len(task.classes))
        if "kernel" in self.free and self._kernel.multi_class == "ovo":
            self.free.remove("kernel")
            self.notes.append("An RBF kernel was not tried, as its scores would not fit in memory.")

    @property
    def probes(self) -> list[MachineChoice]:
        """First trials, which show how well a model can do."""
        return [self.start, self._kernel][: 1 + ("kernel" in self.free)]

    def choose(self, search: Search) -> MachineChoice:
        best = self._tuned(self.start, search)
        if "n_trees" in self.free:
            best = many_labels.choose_method(search, best, self._entries, self._labels)
        if "kernel" in self.free:
            best = search.better(best, self._tuned(self._kernel, search))
        return best

    def _tuned(self, best: MachineChoice, search: Search) -> MachineChoice:
        if "class_weight" in self.free:
            best = search.better(best, replace(best, class_weight="balanced"))
        for name in ["C"] if best.kernel == "linear" else ["gamma", "C", "gamma"]:
            if name in self.free:
                best = search.climb(best, name, STEP, HURDLE)
        return best
