"""Parquet, through DuckDB: one file, or a folder of them."""

import glob
import json
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

import numpy as np

from softmargin.io.tables.cells import ColumnChunk, Part, number_cells, text_cells, typed_cells
from softmargin.io.tables.folder import files_in
from softmargin.io.tables.header import distinct_names
from softmargin.io.tables.source import Source
from softmargin.system.budget import memory_budget

SIGNATURE = b"PAR1"
OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
NUMERIC = {"float", "double"} | {
    sign + size for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint")
}
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
BATCH_ROWS = 1 << 17
CELL_BYTES, BATCH_COPIES = 60, 12  # a Python string; a batch on its way from DuckDB to features


def read_parquet(source: Source) -> Iterator[Part]:
    import duckdb

    with ExitStack() as stack:
        files = _files(source, stack)
        database = stack.enter_context(duckdb.connect(config=OFFLINE))
        database.execute("SET enable_progress_bar = false")
        for relative, path in files.items():
            try:
                for part in _parts(source, database, glob.escape(str(path.absolute()))):
                    yield _in_folder(part, relative) if relative else part
            except duckdb.Error as error:
                name, reason = path if relative else source.name, str(error).splitlines()[0]
                raise ValueError(f"{name} is not Parquet that can be read: {reason}") from None


def _files(source: Source, stack: ExitStack) -> dict[str, Path]:
    """By their paths within the folder, which is "" for a lone file."""
    path = source.path
    if path and path.is_dir():
        return {relative: path / relative for relative in _folder_files(source, path)}
    if path is None or not _is_plain_file(path):  # The index is at the end.
        path = Path(stack.enter_context(TemporaryDirectory()), "table.parquet")
        with path.open("wb") as copy:
            copy.writelines(source.byte_blocks())
    return {"": path}


def _is_plain_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(SIGNATURE)) == SIGNATURE


def _folder_files(source: Source, folder: Path) -> list[str]:
    if (folder / "_delta_log").is_dir():
        raise ValueError(
            f"{source.name} is a Delta Lake table, whose files may hold deleted rows. "
            "Export it as Parquet."
        )
    files = []
    for relative in files_in(source, folder):
        # Spark marks its own files, and the folders of unfinished work, with an underscore.
        is_own = any(name[0] == "_" and "=" not in name for name in relative.split("/"))
        if not is_own and _is_plain_file(folder / relative):
            source.notes.add("Read the folder's Parquet files as one table", repr(relative))
            files.append(relative)
        elif not is_own:
            source.notes.add("Skipped files that are not Parquet", repr(relative))
    if not files:
        raise ValueError(f"{source.name} has no Parquet files.")
    return files


def _in_folder(part: Part, relative: str) -> Part:
    """A subfolder such as year=2024 stands for a column."""
    columns = dict(part.columns)
    for folder in relative.split("/")[:-1]:
        name, equals, value = map(unquote, folder.partition("="))
        if equals and name not in columns:
            columns[name] = text_cells(
                ["" if value == NULL_PARTITION else value] * len(part.places)
            )
    return part._replace(columns=columns, unit=f"file {relative}, row")


def _parts(source: Source, database: Any, path: str) -> Iterator[Part]:
    table = database.read_parquet(path, hive_partitioning=False)
    names, index = distinct_names(_stored_names(database, path)), _pandas_index(database, path)
    index_names, kinds = tuple(name for name in names if name in index), table.types
    selection = ", ".join(
        f"{_expression(f'#{position}', kind)} AS c{position}"
        for position, kind in enumerate(kinds, 1)
    )
    [(count,)] = table.count("*").fetchall()
    step = _batch_rows(database, path, count, len(names))
    for start in range(0, max(count, 1), step):
        arrays = table.limit(step, start).project(selection).fetchnumpy().values()
        columns = {
            name: _cells(source, name, kind, array)
            for name, kind, array in zip(names, kinds, arrays, strict=True)
        }
        places = range(start + 1, min(start + step, count) + 1)
        yield Part(columns, places, "row", index_names=index_names)


def _batch_rows(database: Any, path: str, rows: int, columns: int) -> int:
    """Fewer than usual where long rows would fill the memory."""
    query = f"SELECT sum(total_uncompressed_size) FROM parquet_metadata({_literal(path)})"
    [(size,)] = database.execute(query).fetchall()
    row_bytes = (size or 0) / max(rows, 1) + CELL_BYTES * columns
    return max(1, min(BATCH_ROWS, int(memory_budget().rows / BATCH_COPIES / row_bytes)))


def _stored_names(database: Any, path: str) -> list[str]:
    """DuckDB renames a column whose name differs from another's only in case."""
    query = f"SELECT name, coalesce(num_children, 0) FROM parquet_schema({_literal(path)})"
    names, descendants = [], 0
    for name, children in database.execute(query).fetchall()[1:]:  # A tree, depth first.
        if not descendants:
            names.append(name)
        descendants = max(descendants - 1, 0) + children
    return names


def _pandas_index(database: Any, path: str) -> list[Any]:
    query = f"SELECT value FROM parquet_kv_metadata({_literal(path)}) WHERE key = 'pandas'"
    for (metadata,) in database.execute(query).fetchall():
        with suppress(ValueError, LookupError, TypeError):
            return list(json.loads(metadata)["index_columns"])
    return []


def _literal(text: str) -> str:
    """For SQL. To bind a parameter instead, older versions of DuckDB import pandas."""
    return "'" + text.replace("'", "''") + "'"


def _expression(column: str, kind: Any) -> str:
    if kind.id in NUMERIC or _holds_bytes(kind):
        return column
    if kind.id in ("list", "array"):
        return f"{column}::VARCHAR[]"
    if kind.id.startswith("timestamp"):
        return rf"regexp_replace({column}::VARCHAR, ' 00:00:00$', '')"
    return f"{column}::VARCHAR"


def _holds_bytes(kind: Any) -> bool:
    return str(kind) in ("BLOB", "BLOB[]")


def _cells(source: Source, name: str, kind: Any, array: Any) -> ColumnChunk:
    if array.dtype != object:
        return number_cells(array)
    values = [item.tolist() if isinstance(item, np.ndarray) else item for item in array.tolist()]
    if _holds_bytes(kind):
        values = _decoded(source, name, values)
    if kind.id == "decimal":  # Its text is exact, where a float would round a long id.
        return typed_cells(values)._replace(numbers=np.array(values, np.float64))
    return typed_cells(values)


def _decoded(source: Source, name: str, value: Any) -> Any:
    if not isinstance(value, bytes | bytearray):
        return value and [_decoded(source, name, item) for item in value]
    encoding = source.options.encoding or "utf-8"
    try:
        return value.decode(encoding)
    except UnicodeError:
        source.notes.add(
            f"Wrote bytes in column {name!r} that are not {encoding} as escapes, such as \\xe9. "
            "If they are text, set `encoding`"
        )
        return value.decode(encoding, "backslashreplace")
