"""Small seeded problems: awkward ones that a fit must survive, and ordinary ones it must solve."""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse


@dataclass
class Problem:
    X: np.ndarray | sparse.csr_array = field(repr=False)
    labels: np.ndarray = field(repr=False)  # 0 to K - 1, each with a row of positive weight
    target: np.ndarray = field(repr=False)
    weights: np.ndarray | None = field(repr=False)
    C: float
    seed: int
    traits: list[str] = field(default_factory=list)

    @property
    def dense(self):
        """The values that X holds, as a float64 array."""
        return (self.X.toarray() if sparse.issparse(self.X) else self.X).astype(np.float64)


def ordinary(seed):
    """Overlapping classes, features of about unit size, and moderate C and weights."""
    rng = np.random.default_rng([seed, 0])
    return _stored(_plain(seed, rng, rows=rng.integers(20, 120)), rng)


def problem(seed):
    """An ordinary problem, perhaps tiny, with one to four of the twists below."""
    rng = np.random.default_rng([seed, 1])
    twisted = _plain(seed, rng, rows=rng.integers(4, rng.choice([12, 60])))
    for index in np.sort(rng.choice(len(TWISTS), rng.integers(1, 5), replace=False)):
        TWISTS[index](twisted, rng)
        twisted.traits.append(TWISTS[index].__name__)
    return _stored(twisted, rng)


def _plain(seed, rng, rows):
    columns, classes = rng.integers(1, rng.choice([6, 30])), rng.choice([2, 2, 3, 4])
    labels = np.r_[np.arange(classes), rng.integers(classes, size=rows - classes)]
    centres = rng.normal(size=(classes, columns)) * rng.uniform(0.3, 2)
    X = centres[labels] + rng.normal(size=(rows, columns))
    X *= rng.random(X.shape) < rng.choice([0.4, 1, 1])
    target = X @ rng.normal(size=columns) / np.sqrt(columns) + 0.3 * rng.normal(size=rows)
    weights = rng.uniform(0.2, 5, rows) if rng.random() < 0.3 else None
    return Problem(X, labels, target, weights, 10 ** rng.uniform(-2, 2), seed)


def _stored(problem, rng):
    problem.X = problem.X.astype(rng.choice([np.float32, np.float64]))
    problem.traits.append(problem.X.dtype.name)
    if rng.random() < 0.5:
        problem.X = sparse.csr_array(problem.X)
        problem.traits.append("csr")
    return problem


def _some(count, rng):
    return rng.random(count) < rng.choice([0.1, 0.5, 1], p=[0.5, 0.45, 0.05])


def _magnitude(rng, size=None, reach=12):
    return 10 ** rng.uniform(-reach, reach, size)


def opposite_duplicates(problem, rng):
    half = len(problem.X) // 2
    copies = np.flatnonzero(_some(half, rng))
    problem.X[half + copies] = problem.X[copies]
    classes = problem.labels.max() + 1
    relabelled = copies[half + copies >= classes]  # the first rows keep every class present
    problem.labels[half + relabelled] = (problem.labels[relabelled] + 1) % classes


def collinear_columns(problem, rng):
    problem.X[:, _some(problem.X.shape[1], rng)] = problem.X[:, :1]


def offset(problem, rng):
    columns = problem.X.shape[1]
    problem.X += _some(columns, rng) * rng.choice([-1, 1], columns) * 10 ** rng.uniform(1, 9)


def scale(problem, rng):
    problem.X *= _magnitude(rng)


def column_scales(problem, rng):
    problem.X *= _magnitude(rng, problem.X.shape[1], reach=rng.choice([3, 12]))


def outlier(problem, rng):
    problem.X[rng.integers(len(problem.X))] *= 10 ** rng.uniform(2, 9)


def zero_rows(problem, rng):
    problem.X[_some(len(problem.X), rng)] = 0


def zero_columns(problem, rng):
    problem.X[:, _some(problem.X.shape[1], rng)] = 0


def extreme_C(problem, rng):
    problem.C = _magnitude(rng)


def extreme_weights(problem, rng):
    problem.weights = _magnitude(rng, len(problem.X), reach=rng.choice([3, 12]))


def zero_weights(problem, rng):
    rows, classes = len(problem.X), problem.labels.max() + 1
    kept = ~_some(rows, rng) | (np.arange(rows) < classes)
    problem.weights = kept * (1.0 if problem.weights is None else problem.weights)


def extreme_target(problem, rng):
    shift = rng.choice([0, _magnitude(rng)])
    problem.target = problem.target * rng.choice([0, _magnitude(rng)], p=[0.1, 0.9]) + shift


TWISTS = [
    opposite_duplicates,
    collinear_columns,
    offset,
    scale,
    column_scales,
    outlier,
    zero_rows,
    zero_columns,
    extreme_C,
    extreme_weights,
    zero_weights,
    extreme_target,
]
