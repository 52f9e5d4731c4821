"""The linear support vector classifier."""

import math
from typing import ClassVar

import numpy as np

from softmargin._core.arguments import Floats
from softmargin.estimators import parameters as rules
from softmargin.estimators.base import margins_of
from softmargin.estimators.multilabel import MultiLabelClassifier
from softmargin.estimators.validation import ClassWeight
from softmargin.models.trees import MAX_TREES


class LinearSVC(MultiLabelClassifier):
    """Linear support vector classifier, for dense or sparse rows.

    Each machine minimises ½‖w‖² + C Σ sᵢ ξᵢ, with ξᵢ² for the squared hinge, where
    yᵢ (w·xᵢ + b) ≥ 1 − ξᵢ and sᵢ is the row's weight. X may be a
    `softmargin.io.DiskMatrix`, which is read in blocks. For several labels a row, y is a 0/1 matrix
    of rows × labels, dense or sparse.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        "l1" puts ‖w‖₁ in place of ½‖w‖², which sets most weights to zero. It needs the
        squared hinge and a finite C.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        Ignored by the ranking machine, which has a hinge of its own.
    dual : "auto" or bool, default="auto"
        Has no effect: the solver is chosen from the data.
    tol : float, default=1e-3
        The relative duality gap (P − D) / P that each machine must reach.
    C : float, default=1.0
        The cost of slack. ``inf`` is the hard margin.
    multi_class : {"ovr", "ovo", "crammer_singer", "tree"}, default="ovr"
        One-against-all, pairwise voting, one ranking machine, or a tree of labels. A tree is far
        faster with hundreds of labels or more. It scores −3 for a label that its search skips.
    n_trees : int, default=1
        With "tree": how many to average. Three are about 1.5 points more precise than one.
    beam_width : int, default=10
        With "tree": how many clusters the search follows in each level. It is set by `fit`.
    least_weight : float, default=0.12
        With "tree" and sparse rows: smaller weights are dropped after training. This is for rows
        of length 1 and a C of 0.5 or more, and is scaled for others. 0 keeps them all.
    fit_intercept : bool, default=True
        Whether there is an intercept b.
    intercept_scaling : float or None, default=None
        None leaves b free. A number s adds ½ (b / s)² to the objective, as in LIBLINEAR, or
        |b| / s with "l1".
    class_weight : dict, "balanced" or None, default=None
        Multiplies the weight of each row of a class.
    verbose : bool or int, default=0
        Show the solver's plan and a progress bar on standard error.
    random_state : int, RandomState or None, default=None
        Seeds the order of the rows. None is a fixed seed.
    max_iter : int, default=1000
        The most passes over the rows, plus Newton steps, for one machine.
    warm_start : bool, default=False
        Start from the last fit, if that had the same shape of X and the same machines.
    probability : bool, default=False
        Also fit a calibration, on held-out rows, for ``predict_proba``.
    n_jobs : int or None, default=None
        Threads. None is every allowed core. The model does not depend on it.
    max_time : float or None, default=None
        Seconds after which the model so far is returned, with a warning.

    Attributes
    ----------
    classes_, class_weight_ : ndarray of shape (n_classes,)
        The sorted labels, or the numbers of y's columns, and
        the factor on the weights of each one's rows.
    coef_ : ndarray or sparse matrix of shape (n_outputs, n_features)
        One row for two classes; otherwise one for each class, or for each pair. A tree has none,
        nor the next three attributes.
    intercept_ : ndarray of shape (n_outputs,)
        Each machine's b. Like `coef_`, it can be assigned.
    support_ : ndarray
        The rows with a non-zero dual variable in any machine, in rising order.
    margin_ : float or ndarray
        The width 2 / ‖w‖ of the one machine, or of each.
    dual_gap_ : float
        The worst machine's relative duality gap.
    converged_ : bool
        Whether every machine reached `tol`.
    n_iter_ : int
        The most iterations that a machine took.
    n_features_in_ : int
        The width of X.
    feature_names_in_ : ndarray
        Only if X had column names.
    """

    _rules: ClassVar = (
        rules.LINEAR
        | rules.CLASSIFIER
        | {
            "penalty": rules.one_of("l2", "l1"),
            "loss": rules.one_of("squared_hinge", "hinge"),
            "C": rules.POSITIVE_OR_INFINITE,
            "multi_class": rules.MULTICLASS_METHOD | rules.one_of("tree"),
            "n_trees": rules.integer(1, MAX_TREES),
            "beam_width": rules.integer(1, 1_000_000),
            "least_weight": rules.NON_NEGATIVE,
            "warm_start": rules.BOOLEAN,
        }
    )

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: str | bool = "auto",
        tol: float = 1e-3,
        C: float = 1.0,
        multi_class: str = "ovr",
        n_trees: int = 1,
        beam_width: int = 10,
        least_weight: float = 0.12,
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        class_weight: ClassWeight = None,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
        max_iter: int = 1000,
        warm_start: bool = False,
        probability: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.n_trees = n_trees
        self.beam_width = beam_width
        self.least_weight = least_weight
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.probability = probability
        self.n_jobs = n_jobs
        self.max_time = max_time

    @property
    def margin_(self) -> float | Floats:
        squared_norms = self._fitted.flat.squared_norms()
        is_one_machine = self._fit.strategy.is_crammer_singer
        return margins_of(squared_norms.sum(keepdims=True) if is_one_machine else squared_norms)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.multi_class == "tree" and (self.penalty == "l1" or math.isinf(self.C)):
            raise ValueError(
                "Unsupported set of arguments: multi_class='tree' needs penalty='l2' and a finite "
                "C. For fewer weights, raise least_weight."
            )
        has_hinge = self.loss == "hinge" or self.multi_class == "crammer_singer"
        if self.penalty == "l1" and (has_hinge or math.isinf(self.C)):
            raise ValueError(
                "Unsupported set of arguments: penalty='l1' needs the squared hinge, a finite C "
                f"and no ranking. Got loss={self.loss!r}, C={self.C} and "
                f"multi_class={self.multi_class!r}."
            )
