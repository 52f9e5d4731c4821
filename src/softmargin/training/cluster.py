"""Training the machines of one fit in shares, on other computers.

Every worker makes the core's whole plan and runs its own share of the jobs, leaving the other
outputs zero. So the shares' results add up to the very result of a local call.
"""

from collections.abc import Callable
from contextvars import ContextVar
from copy import deepcopy
from functools import partial
from typing import Any, Protocol, cast

import numpy as np
from scipy import sparse

from softmargin._core import linear
from softmargin._core.arguments import Integers, Labels, Longs, Matrix, Outcomes, Supervision
from softmargin.training.multiclass import Strategy

FEATURES_AT_A_TIME = 256  # so that scattered columns are written within the cache


class Cluster(Protocol):
    def run[Data, Result](
        self,
        work: Callable[[Data, Supervision], Result],
        data: Data,
        max_shares: int,
        supervision: Supervision,
    ) -> list[Result]:
        """Call `work` once for each share, with a worker's copy of the data and its threads."""


CLUSTER: ContextVar[Cluster | None] = ContextVar("cluster", default=None)


def spread_over[**Arguments, Result](
    cluster: Cluster | None, train: Callable[Arguments, Result], strategy: Strategy
) -> Callable[Arguments, Result]:
    """A stand-in for the core's linear or kernel `train`. A lone machine stays here."""
    if cluster is None or strategy.is_crammer_singer or len(strategy.subproblems) == 1:
        return train
    is_linear = cast(object, train) is linear.train
    work: Callable[..., Any] = _linear_share if is_linear else train
    join: Callable[..., Any] = _join_linear if is_linear else _join_kernel

    def in_shares(
        x: Matrix, labels: Labels, subproblems: Integers, supervision: Supervision, **options: Any
    ) -> Any:
        share = partial(_aligned_share, work, ((labels, subproblems), options))
        return join(*zip(*cluster.run(share, x, len(subproblems), supervision), strict=True))

    return cast(Callable[Arguments, Result], in_shares)


def spread_trees(cluster: Cluster | None) -> Callable[..., Any]:
    """A stand-in for the core's `train_forest`. Every worker finds the same clusters."""
    if cluster is None:
        return linear.train_forest

    def in_shares(x: Matrix, labels: Labels, supervision: Supervision, **options: Any) -> Any:
        share = partial(_aligned_share, linear.train_forest, ((labels,), options))
        results = cluster.run(share, x, labels[1], supervision)
        weights, intercepts, duals, outcomes, used_newton, forests = zip(*results, strict=True)
        whole = Matrix.of(_add(list(weights)).array().sorted_indices())
        joined = _add(list(duals)), _add_outcomes(list(outcomes)), any(used_newton)
        return whole, sum(intercepts), *joined, forests[0]

    return in_shares


def _aligned_share[Result](
    work: Callable[..., Result], problem: tuple[Any, ...], x: Matrix, supervision: Supervision
) -> Result:
    """Arrays that arrive in a message may lie at any address, and the core needs them aligned."""
    arguments, options = deepcopy(problem)
    return work(x, *arguments, supervision, **options)


def _linear_share(*problem: Any, **options: Any) -> tuple[Any, ...]:
    weights, *others = linear.train(*problem, **options)
    if weights.is_sparse:
        return weights, None, *others
    # The other shares' zeros need not travel.
    outputs = np.flatnonzero(weights.values.any(axis=0))
    return Matrix.of(weights.values.take(outputs, axis=1)), outputs, *others


def _join_linear(
    weights: Any, outputs: Any, intercepts: Any, duals: Any, outcomes: Any, used_newton: Any
) -> tuple[Any, ...]:
    whole = _join_weights(weights, outputs, len(intercepts[0]))
    return whole, sum(intercepts), _add(duals), _add_outcomes(outcomes), any(used_newton)


def _join_weights(shares: list[Matrix], outputs: list[Longs | None], count: int) -> Matrix:
    """In the format that a local fit would choose."""
    shape, dtype = (shares[0].shape[0], count), shares[0].values.dtype
    nonzeros = sum(share.values.size for share in shares)
    is_smaller = linear.keeps_weights_sparse(nonzeros, *shape, dtype.itemsize)
    if is_smaller and all(share.is_sparse for share in shares):
        return _add(shares)
    whole = np.zeros(shape, dtype)
    for share, own in zip(shares, outputs, strict=True):
        if own is None:
            entries = share.array().tocoo()
            whole[entries.row, entries.col] = entries.data
            continue
        for start in range(0, shape[0], FEATURES_AT_A_TIME):
            features = slice(start, start + FEATURES_AT_A_TIME)
            whole[features, own] = share.values[features]
    return Matrix.of(whole)


def _join_kernel(
    duals: Any, intercepts: Any, origins: Any, squared_norms: Any, outcomes: Any
) -> tuple[Any, ...]:
    return _add(duals), sum(intercepts), origins[0], sum(squared_norms), _add_outcomes(outcomes)


def _add_outcomes(shares: list[Outcomes]) -> Outcomes:
    return Outcomes(*(np.sum(field, axis=0) for field in zip(*shares, strict=True)))


def _add(shares: list[Matrix]) -> Matrix:
    """Add sparse matrices with no entry in common, keeping the order of each one's entries."""
    if len(shares) == 1:
        return shares[0]
    rows, columns = shares[0].shape
    beside: Any = sparse.hstack([share.array() for share in shares], format="csr")
    return Matrix.of(
        sparse.csr_array((beside.data, beside.indices % columns, beside.indptr), (rows, columns))
    )
