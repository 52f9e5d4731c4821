"""Numbering the rows that share a key."""

from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmargin.data.documents import documents_in, is_missing

Numbers = NDArray[np.intp]


def group_numbers(*columns: Any) -> Numbers:
    """A number from 0 up for each row, in order of first appearance.

    Rows that share a key in any column, directly or through other rows, get the same number.
    A missing key links nothing.
    """
    links = [_first_rows(column) for column in columns]
    if len({len(link) for link in links}) != 1:
        lengths = " and ".join(f"{len(link):,}" for link in links)
        raise ValueError(f"Expected one group for each row, but the columns have {lengths} values.")
    firsts, rows = links[0], np.arange(len(links[0]))
    if len(links) == 1:
        return np.take(np.cumsum(firsts == rows) - 1, firsts)
    edges = np.tile(rows, len(links)), np.concatenate(links)
    graph = sparse.coo_array((np.ones(len(edges[0])), edges), shape=(len(rows), len(rows)))
    return sparse.csgraph.connected_components(graph, directed=False)[1].astype(np.intp)


def check_column(column: Any, name: str) -> None:
    if isinstance(column, str | bytes) or len(getattr(column, "shape", (0,))) != 1:
        found = f"shape {tuple(column.shape)}" if hasattr(column, "shape") else f"{column!r:.50}"
        raise ValueError(f"{name} must be a column with one value for each row, but got {found}.")


def _first_rows(column: Any) -> Numbers:
    """For each row, the first that has its key."""
    check_column(column, "groups")
    if isinstance(column, np.ndarray) and column.dtype.kind in "biufmM":
        if column.dtype.kind in "iu" and ((column >= 0) & (column < len(column))).all():
            firsts = np.full(len(column), len(column))
            np.minimum.at(firsts, column, np.arange(len(column)))
            return np.asarray(firsts.take(column))
        _, firsts, inverse = np.unique(
            column, return_index=True, return_inverse=True, equal_nan=False
        )
        return np.asarray(firsts.take(inverse))
    seen: dict[Any, int] = {}
    try:
        firsts = np.fromiter(map(seen.setdefault, documents_in(column), count()), np.intp)
    except TypeError as error:
        raise TypeError(f"Groups must be keys such as strings or numbers: {error}") from None
    if set(map(type, seen)) <= {str, int}:
        return firsts
    missing = [row for key, row in seen.items() if is_missing(key)]
    return np.where(np.isin(firsts, missing), np.arange(len(firsts)), firsts)
