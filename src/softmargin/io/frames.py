"""A data frame as a `Table`, so that its columns are read as a file's are."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from softmargin.data.documents import documents_in, is_missing
from softmargin.io.tables import Table
from softmargin.io.tables.cells import ColumnChunk, Part, number_cells, typed_cells
from softmargin.io.tables.conventions import Convention


def frame_table(columns: Mapping[str, Any]) -> Table:
    if len(lengths := {len(column) for column in columns.values()}) != 1:
        raise ValueError(f"The columns must be equally long, but have {sorted(lengths)} rows.")
    cells = {name: _cells(column) for name, column in columns.items()}
    part = Part(cells, range(lengths.pop()), "row")
    return Table("X", "frame", [part], [], Convention.of_numbers(None), Convention.of_dates(None))


def is_categorical(column: Any) -> bool:
    """By the types of pandas, Polars and Arrow."""
    dtype = str(getattr(column, "dtype", getattr(column, "type", "")))
    return dtype.lower().startswith(("categor", "enum", "dictionary"))


def _cells(column: Any) -> ColumnChunk:
    if hasattr(column, "__array__") and not is_categorical(column):
        array = np.asarray(column)
        if array.ndim == 1 and array.dtype.kind in "iuf":
            return number_cells(array)
        column = array.astype("M8[us]") if array.dtype.kind == "M" else array
    items = (
        item.tolist() if isinstance(item, np.generic) else item for item in documents_in(column)
    )
    return typed_cells([None if is_missing(item) else item for item in items])
