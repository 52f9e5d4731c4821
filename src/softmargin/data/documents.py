"""Reading documents from whatever holds them."""

import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np

ROWS_AT_A_TIME = 4096


def documents_in(source: Any) -> Iterable[Any]:
    """The items of an iterable, or of a NumPy, pandas, Polars or Arrow column."""
    if type(source) is list:
        return source
    if isinstance(source, str | bytes):
        raise ValueError(
            "Iterable over raw text documents expected, string object received. "
            "Put a single text in a list."
        )
    # Iterating over a table gives its columns or their names, which would pass for documents.
    if len(shape := getattr(source, "shape", (0,))) != 1:
        raise ValueError(
            f"Expected one column of documents, but got a {type(source).__name__} of shape "
            f"{tuple(shape)}. Select the column that holds the text."
        )
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(source, method):
            return chain.from_iterable(_slices(getattr(source, "iloc", source), source, method))
    if not isinstance(source, Iterable) and not hasattr(source, "__getitem__"):
        raise TypeError(f"Expected an iterable of documents, but got {source!r:.50}.")
    items: Iterator[Any] = iter(source)
    return items


def _slices(by_position: Any, column: Any, method: str) -> Iterator[list[Any]]:
    for start in range(0, len(column), ROWS_AT_A_TIME):
        yield getattr(by_position[start : start + ROWS_AT_A_TIME], method)()


def is_missing(item: object) -> bool:
    if isinstance(item, float | np.floating):
        return math.isnan(item)
    pandas = sys.modules.get("pandas")
    return item is None or (pandas is not None and (item is pandas.NA or item is pandas.NaT))


def as_text(item: object, row: int | None = None) -> str:
    """A missing value is an empty document."""
    if isinstance(item, str):
        return item
    if is_missing(item):
        return ""
    name = "A document" if row is None else f"Document {row}"
    raise TypeError(
        f"{name} is {item!r:.50} of type {type(item).__name__}, but must be a string. "
        "Convert the column to text first."
    )


def columns_in(source: Any) -> dict[str, Any] | None:
    """A table's columns by name, or None if it is a single column."""
    if type(source) is list:
        return None
    if isinstance(source, Mapping):
        return {str(name): column for name, column in source.items()}
    if len(getattr(source, "shape", ())) != 2:
        return None
    if isinstance(source, np.ndarray):
        return {str(number): column for number, column in enumerate(source.T)}
    names = list(getattr(source, "column_names", getattr(source, "columns", ())))
    if not names or len(set(map(str, names))) < len(names):
        raise ValueError(f"Expected texts, or a table of distinctly named columns, not {names}.")
    return {str(name): source[name] for name in names}


def texts_in(column: Any) -> list[str]:
    items = documents_in(column)
    texts = items if type(items) is list else list(items)
    if set(map(type, texts)) <= {str}:
        return texts
    return [as_text(item, row) for row, item in enumerate(texts)]
