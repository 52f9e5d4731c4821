"""From the forms that `cv` may take to lists of rows."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing

RowIndices = NDArray[np.intp]


class GridFold(NamedTuple):
    train: RowIndices
    validation: RowIndices


def folds_of(
    cv: Any, X: Any, y: Any, split_params: Mapping[str, Any], *, classifier: bool
) -> tuple[list[GridFold], RowIndices | None]:
    """The folds, and if `cv` sets test rows aside, the other rows, by which the folds count."""
    count = length(X)
    if isinstance(cv, Iterable) and not hasattr(cv, "split"):
        cv = list(cv)
        if len(cv) in (2, 3) and all(_is_flat(part) for part in cv):
            return _single_split([_positions(part, count) for part in cv])
    splits = check_cv(cv, y, classifier=classifier).split(X, y, **split_params)
    return [GridFold(*(_positions(part, count) for part in split)) for split in splits], None


def length(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def take(values: Any, rows: RowIndices) -> Any:
    return None if values is None else _safe_indexing(values, rows)


def take_params(params: Mapping[str, Any], rows: RowIndices, count: int) -> dict[str, Any]:
    """Take the rows of those parameters that have a value for each of `count` rows."""

    def is_by_row(value: Any) -> bool:
        if hasattr(value, "shape"):
            return tuple(value.shape[:1]) == (count,)
        return isinstance(value, list | tuple) and len(value) == count

    return {name: take(v, rows) if is_by_row(v) else v for name, v in params.items()}


def _is_flat(part: Any) -> bool:
    return hasattr(part, "__len__") and (len(part) == 0 or np.ndim(next(iter(part))) == 0)


def _single_split(parts: list[RowIndices]) -> tuple[list[GridFold], RowIndices | None]:
    for name, part in zip(("training", "validation"), parts, strict=False):
        if len(part) == 0:
            raise ValueError(f"The split given as cv has no {name} rows.")
    owners = np.bincount(np.concatenate([np.unique(part) for part in parts]))
    if owners.max() > 1:
        raise ValueError(f"The parts of the split given as cv overlap, in row {owners.argmax()}.")
    if len(parts) == 2:
        return [GridFold(*parts)], None
    kept = np.union1d(*parts[:2])
    return [GridFold(*(np.searchsorted(kept, part) for part in parts[:2]))], kept


def _positions(part: Any, count: int) -> RowIndices:
    """Takes a boolean mask and negative indices too."""
    try:
        return np.arange(count)[np.asarray(part) if len(part) else slice(0)]
    except IndexError as error:
        raise ValueError(f"cv does not fit the {count} rows of X: {error}") from None
