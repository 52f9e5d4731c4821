"""A data frame as a `Table`, so that its columns are read as a file's are."""

from collections.abc import Mapping
from datetime import timedelta
from itertools import filterfalse
from typing import Any

import numpy as np

from softmargin.data.documents import documents_in, is_missing
from softmargin.io.tables import Table
from softmargin.io.tables.cells import ColumnChunk, Part, number_cells, typed_cells
from softmargin.io.tables.conventions import Convention

TEXT_TYPES = ("str", "large_string")  # how their names start, in pandas, Polars and Arrow
CATEGORICAL_TYPES = ("categor", "enum", "dictionary")


def frame_table(columns: Mapping[str, Any], index_names: tuple[str, ...] = ()) -> Table:
    if len(lengths := {len(column) for column in columns.values()}) != 1:
        raise ValueError(f"The columns must be equally long, but have {sorted(lengths)} rows.")
    cells = {name: _cells(column) for name, column in columns.items()}
    part = Part(cells, range(lengths.pop()), "row", index_names=index_names)
    return Table("X", "frame", [part], [], Convention.of_numbers(None), Convention.of_dates(None))


def index_names_of(frame: Any) -> tuple[str, ...]:
    """Arrow keeps a pandas index as columns."""
    metadata = getattr(getattr(frame, "schema", None), "pandas_metadata", None) or {}
    return tuple(name for name in metadata.get("index_columns", ()) if isinstance(name, str))


def categorical_names(table: Table, columns: Mapping[str, Any]) -> set[str]:
    """The columns of a categorical type, and those of codes that were kept as strings."""

    def holds_codes(name: str) -> bool:
        cells = set(table.texts(name)) - {""}
        is_uniform = all(map(str.isdecimal, cells)) and len(set(map(len, cells))) == 1
        return is_uniform and len(cells) <= len(table) / 2

    return {
        name
        for name, column in columns.items()
        if _type_name(column).startswith(CATEGORICAL_TYPES)
        or (isinstance(_first_value(column), str) and holds_codes(name))
    }


def _type_name(column: Any) -> str:
    return str(getattr(column, "dtype", getattr(column, "type", ""))).lower()


def _first_value(column: Any) -> Any:
    return next(filterfalse(is_missing, documents_in(column)), None)


def _cells(column: Any) -> ColumnChunk:
    # As an array, each of Polars' strings would be as wide as the longest.
    is_text = _type_name(column).startswith(TEXT_TYPES + CATEGORICAL_TYPES)
    if hasattr(column, "__array__") and not is_text:
        array = np.asarray(column)
        if array.dtype.kind == "m":
            array = array / np.timedelta64(1, "s")
        if array.ndim == 1 and array.dtype.kind in "iuf":
            return number_cells(array)
        column = array.astype("M8[us]") if array.dtype.kind == "M" else array
    return typed_cells(list(map(_value, documents_in(column))))


def _value(item: Any) -> Any:
    match item:
        case str():
            return item
        case np.generic() | np.ndarray():
            return _value(item.tolist())
        case tuple():
            return list(item)
        case timedelta():
            return item.total_seconds()
    return None if is_missing(item) else item
