"""Objectives in NumPy and optima from Clarabel. Nothing here uses softmargin."""

import clarabel
import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import euclidean_distances


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X, dtype=float)


def solve_qp(P, q, below, limits, equal=None, totals=(), must_solve=True):
    """Minimise ½ zᵀPz + q·z subject to below @ z ≤ limits and equal @ z = totals."""
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-11
    blocks = [below] if equal is None else [equal, below]
    solution = clarabel.DefaultSolver(
        sparse.csc_matrix(sparse.triu(sparse.coo_array(P))),
        np.asarray(q, dtype=float),
        sparse.csc_matrix(sparse.vstack([sparse.csr_array(block) for block in blocks])),
        np.concatenate([totals, limits], dtype=float),
        [clarabel.ZeroConeT(len(totals)), clarabel.NonnegativeConeT(len(limits))],
        settings,
    ).solve()
    assert str(solution.status) in ("Solved", "AlmostSolved") or not must_solve, solution.status
    return np.array(solution.x), solution.obj_val


class Margins:
    """A linear machine's problem: each margin must reach 1, less the slack of its row.

    With `ranking`, y holds class numbers and there is a score for each class. Otherwise y
    holds signs. `intercept` is "free", None, or the scaling of a penalised one.
    """

    def __init__(self, X, y, costs, *, ranking=False, squared=False, intercept="free", l1=False):
        rows = len(y)
        self.costs = np.broadcast_to(np.asarray(costs, dtype=float), rows)
        self.squared, self.l1, self.features = squared, l1, X.shape[1]
        Z = sparse.hstack([sparse.csr_array(X), np.full((rows, 1), intercept is not None)]).tocsr()
        last = {"free": 0, None: 1}.get(intercept)
        ridge = np.append(np.ones(X.shape[1]), intercept**-2 if last is None else last)
        if ranking:
            classes = y.max() + 1
            self.owners, rivals = np.nonzero(np.arange(classes) != y[:, None])
            signs = np.eye(classes)[y[self.owners]] - np.eye(classes)[rivals]
        else:
            self.owners, signs = np.arange(rows), np.asarray(y)[:, None]
        self.levels = np.ones(len(self.owners))
        self.ridge = np.tile(ridge, signs.shape[1])
        self.margins = sparse.hstack([Z[self.owners].multiply(s[:, None]) for s in signs.T]).tocsr()

    def slacks(self, coef, intercept, precision=float):
        slacks = np.zeros(len(self.costs), precision)
        margins = self.margins @ self._unknowns(coef, intercept).astype(precision)
        np.maximum.at(slacks, self.owners, self.levels - margins)
        return slacks

    def objective(self, coef, intercept, precision=float):
        """For a hard margin, the caller checks the slacks."""
        losses = self.slacks(coef, intercept, precision) ** (2 if self.squared else 1)
        scaled = np.sqrt(self.ridge) * np.abs(self._unknowns(coef, intercept))
        penalty = scaled.sum() if self.l1 else scaled @ scaled / 2
        return penalty + np.where(np.isinf(self.costs), 0, self.costs) @ losses

    def optimum(self):
        constraints, unknowns = self.margins.shape
        if np.isinf(self.costs).all():
            P = sparse.diags(self.ridge)
            return solve_qp(P, np.zeros(unknowns), -self.margins, -np.ones(constraints))[1]
        # Clarabel's own figure can be too low, by its infeasibility times C.
        return self.objective(*self.best_guess(must_solve=True))

    def best_guess(self, must_solve=False):
        """Clarabel's weights and intercepts for a soft margin, even where it gives up."""
        unknowns = self.margins.shape[1]
        rows, none = len(self.costs), 0 * self.costs
        slack = sparse.eye(rows, format="csr")
        same = sparse.eye(unknowns)
        # The last unknowns bound the weights' sizes, which only the L1 penalty charges for.
        ridge, charges = (
            (0 * self.ridge, np.sqrt(self.ridge)) if self.l1 else (self.ridge, 0 * self.ridge)
        )
        blocks = [
            [self.margins, slack[self.owners], None],
            [None, slack, None],
            [same, None, same],
            [-same, None, same],
        ]
        size = unknowns + rows + (unknowns if self.l1 else 0)
        point, _ = solve_qp(
            sparse.diags(
                np.concatenate([ridge, 2 * self.costs if self.squared else none, 0 * ridge])[:size]
            ),
            np.concatenate([0 * ridge, none if self.squared else self.costs, charges])[:size],
            -sparse.bmat(blocks if self.l1 else [row[:2] for row in blocks[:2]]),
            np.append(-self.levels, np.zeros(rows + (2 * unknowns if self.l1 else 0))),
            must_solve=must_solve,
        )
        table = np.nan_to_num(point[:unknowns]).clip(-1e100, 1e100).reshape(-1, self.features + 1)
        return table[:, :-1], table[:, -1]

    @staticmethod
    def _unknowns(coef, intercept):
        return np.column_stack([np.atleast_2d(coef), np.atleast_1d(intercept)]).ravel()


class Tube(Margins):
    """A LinearSVR's problem. Each row has a margin on both sides of the tube."""

    def __init__(self, model, X, y, weights=1):
        squared = model.loss.startswith("squared")
        super().__init__(
            X, 0 * y + 1, model.C * weights, squared=squared, intercept=intercept_of(model)
        )
        self.margins = sparse.vstack([self.margins, -self.margins])
        self.owners = np.tile(self.owners, 2)
        self.levels = np.append(y, -y).astype(np.longdouble) - model.epsilon


def intercept_of(model):
    return (model.intercept_scaling or "free") if model.fit_intercept else None


def machines_of(model, X, y, sample_weight=None):
    """Yield (problem, coef, intercept) for each machine of a fitted LinearSVC."""
    classes, y = np.unique(y, return_inverse=True)
    costs = model.C * (np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight))
    intercept, l1 = intercept_of(model), model.penalty == "l1"
    coef, b, count = dense(model.coef_), model.intercept_, len(classes)
    if model.multi_class == "crammer_singer":
        if count == 2:
            coef, b = np.vstack([-coef, coef]) / 2, np.append(-b, b) / 2
        yield Margins(X, y, costs, ranking=True, intercept=intercept), coef, b
        return
    if count == 2:
        sides = [(y == 1, y == 0)]
    elif model.multi_class == "ovr":
        sides = [(y == k, y != k) for k in range(count)]
    else:
        sides = [(y == k, y == rival) for k in range(count) for rival in range(k + 1, count)]
    squared = model.loss == "squared_hinge"
    for machine, (positive, negative) in enumerate(sides):
        rows = np.flatnonzero(positive | negative)
        signs = np.where(positive[rows], 1, -1)
        problem = Margins(X[rows], signs, costs[rows], squared=squared, intercept=intercept, l1=l1)
        yield problem, coef[machine], b[machine]


def kernel_matrix(A, B, kernel="rbf", gamma=1.0, coef0=0.0, degree=3, **_):
    A, B = dense(A), dense(B)
    if kernel == "rbf":
        is_wide = A.shape[1] > 1000
        return np.exp(-gamma * (euclidean_distances(A, B) if is_wide else cdist(A, B)) ** 2)
    if kernel == "linear":
        return A @ B.T
    argument = gamma * A @ B.T + coef0
    return argument**degree if kernel == "poly" else np.tanh(argument)


def kernel_ranking_optimum(K, y, costs):
    """The linear ranking problem, on features whose products are K."""
    values, vectors = np.linalg.eigh(K)
    return Margins(vectors * np.sqrt(values.clip(0)), y, costs, ranking=True).optimum()


class KernelDual:
    """Maximise t·β − ½ βᵀKβ within bounds, with a fixed Σβ."""

    def __init__(self, K, targets, lower, upper, total=0.0):
        self.K, self.targets, self.lower, self.upper, self.total = K, targets, lower, upper, total

    @classmethod
    def classification(cls, K, signs, costs):
        return cls(K, signs, np.where(signs < 0, -costs, 0), np.where(signs > 0, costs, 0))

    def objective(self, beta):
        return self.targets @ beta - beta @ self.K @ beta / 2

    def violation(self, beta):
        assert (self.lower <= beta).all()
        assert (beta <= self.upper).all()
        assert abs(beta.sum() - self.total) <= 1e-10 * np.abs(beta).sum()
        gradient = self.targets - self.K @ beta
        return max(0, gradient[beta < self.upper].max() - gradient[beta > self.lower].min())

    def optimum(self):
        size = len(self.targets)
        limits = np.append(self.upper, -self.lower)
        finite = np.isfinite(limits)
        below = np.vstack([np.eye(size), -np.eye(size)])[finite]
        equal = np.ones((1, size))
        return -solve_qp(self.K, -self.targets, below, limits[finite], equal, [self.total])[1]
