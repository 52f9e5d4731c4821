"""What the readers produce: a run of rows, held by column."""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

LIST_SEPARATOR = "|"


class ColumnChunk(NamedTuple):
    """A column of a part. Numbers and lists are there if the reader already knows them."""

    texts: Callable[[], list[str]]
    numbers: NDArray[Any] | None = None
    lists: Sequence[list[str] | None] | None = None  # None in it is a null, and not an empty list.
    is_text: bool = False  # By the file's own word, even if its cells look like numbers.


class Part(NamedTuple):
    columns: dict[str, ColumnChunk]
    places: Sequence[int] | Sequence[str]  # Of each row: its line, row or file.
    unit: str = "line"
    decimal: str | None = "."  # The mark to assume if no number shows which it is.
    index_names: tuple[str, ...] = ()


def text_cells(texts: list[str]) -> ColumnChunk:
    return ColumnChunk(lambda: texts)


def packed_cells(texts: Sequence[str]) -> ColumnChunk:
    """One string for all, as a wide table cannot afford an object for each cell."""
    packed = "\0".join(texts)
    if packed.count("\0") != len(texts) - 1:
        return text_cells(list(texts))
    return ColumnChunk(lambda: packed.split("\0"))


def list_cells(lists: Sequence[list[str] | None]) -> ColumnChunk:
    return ColumnChunk(lambda: [LIST_SEPARATOR.join(items or ()) for items in lists], lists=lists)


def number_cells(numbers: NDArray[Any]) -> ColumnChunk:
    """An array of any numeric type, in which missing values may be masked."""
    return ColumnChunk(
        lambda: [spelling(number) for number in _scalars(numbers)],
        np.ma.filled(numbers.astype(np.float64), np.nan) if np.ma.is_masked(numbers) else numbers,
    )


def typed_cells(values: Sequence[Any]) -> ColumnChunk:
    """The values of JSON, a spreadsheet or a database."""
    types = set(map(type, values)) - {type(None)}
    if types == {str}:
        return text_cells([value or "" for value in values])
    if list in types:
        return list_cells([_items(value) for value in values])
    if types == {float}:
        return number_cells(np.array(values, np.float64))
    texts = packed_cells([spelling(value) for value in values])
    if types and types <= {int, float}:
        with suppress(OverflowError):
            return texts._replace(numbers=np.array(values, dtype=np.float64))
    return texts


def spelling(value: Any) -> str:
    """A typed value as a CSV file would have it."""
    match value:
        case str():
            return value
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float() | np.floating():
            return "" if value != value else str(value).removesuffix(".0")
        case datetime():
            return str(value).removesuffix(" 00:00:00")
        case dict() | list():
            return json.dumps(value, ensure_ascii=False)
    return str(value)


def _scalars(numbers: NDArray[Any]) -> Iterable[Any]:
    if numbers.dtype == np.float32:  # As a Python float, 0.1 would gain false digits.
        return np.ma.filled(numbers, np.nan)
    return cast(list[Any], numbers.tolist())


def _items(value: Any) -> list[str] | None:
    if isinstance(value, list):
        return list(filter(None, map(spelling, value)))
    return [text] if (text := spelling(value)) else None
