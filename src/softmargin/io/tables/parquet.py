"""Parquet, through DuckDB."""

import glob
import json
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from softmargin.io.tables.cells import ColumnChunk, Part, number_cells, text_cells, typed_cells
from softmargin.io.tables.header import distinct_names
from softmargin.io.tables.source import Source

SIGNATURE = b"PAR1"
OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
NUMERIC = {"float", "double"} | {
    sign + size for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint")
}
BATCH_ROWS = 1 << 17


def read_parquet(source: Source) -> Iterator[Part]:
    import duckdb

    with ExitStack() as stack:
        path = source.path
        if path is None or not _is_plain_file(path):  # The index is at the end.
            path = Path(stack.enter_context(TemporaryDirectory()), "table.parquet")
            with path.open("wb") as copy:
                copy.writelines(source.byte_blocks())
        database = stack.enter_context(duckdb.connect(config=OFFLINE))
        try:
            yield from _parts(database, glob.escape(str(path.absolute())))
        except duckdb.Error as error:
            reason = str(error).splitlines()[0]
            raise ValueError(f"{source.name} is not Parquet that can be read: {reason}") from None


def _is_plain_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(SIGNATURE)) == SIGNATURE


def _parts(database: Any, path: str) -> Iterator[Part]:
    database.execute("SET enable_progress_bar = false")
    table = database.read_parquet(path, hive_partitioning=False)
    names = distinct_names(table.columns)
    selection = ", ".join(
        f"{_expression(f'#{position}', kind)} AS c{position}"
        for position, kind in enumerate(table.types, 1)
    )
    index = _pandas_index(database, path)
    index_names = tuple(name for name in names if name in index)
    [(count,)] = table.count("*").fetchall()
    for start in range(0, max(count, 1), BATCH_ROWS):
        arrays = table.limit(BATCH_ROWS, start).project(selection).fetchnumpy().values()
        places = range(start + 1, min(start + BATCH_ROWS, count) + 1)
        columns = dict(zip(names, map(_cells, arrays), strict=True))
        yield Part(columns, places, "row", index_names=index_names)


def _pandas_index(database: Any, path: str) -> list[Any]:
    query = "SELECT value FROM parquet_kv_metadata(?) WHERE key = 'pandas'"
    for (metadata,) in database.execute(query, [path]).fetchall():
        with suppress(ValueError, LookupError, TypeError):
            return list(json.loads(metadata)["index_columns"])
    return []


def _expression(column: str, kind: Any) -> str:
    if kind.id in NUMERIC:
        return column
    if kind.id in ("list", "array"):
        return f"{column}::VARCHAR[]"
    if kind.id == "decimal":
        return f"{column}::DOUBLE"
    if kind.id.startswith("timestamp"):
        return rf"regexp_replace({column}::VARCHAR, ' 00:00:00$', '')"
    return f"{column}::VARCHAR"


def _cells(array: Any) -> ColumnChunk:
    if array.dtype != object:
        return number_cells(array)
    values = array.tolist()
    if set(map(type, values)) == {str}:
        return text_cells(values)
    return typed_cells([item.tolist() if isinstance(item, np.ndarray) else item for item in values])
