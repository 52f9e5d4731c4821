"""svmlight files to matrices."""

import operator
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from softmargin._core import io
from softmargin._core.arguments import BadLine, Matrix, ParsedRows
from softmargin.data.matrices import MAX_ROWS_OR_COLUMNS
from softmargin.io.streams import File, blocks_of, in_whole_lines, map_ahead, name_of
from softmargin.system.resources import thread_count

LONGEST_QUOTE = 60
# The Extreme Classification Repository's files start with their rows, features and labels.
SIZES = re.compile(rb"(?:\xef\xbb\xbf)?[ \t]*(\d{1,18})[ \t]+(\d{1,9})[ \t]+\d+[ \t]*(?=[\r\n])")


def read_svmlight(
    path: File,
    *,
    n_features: int | None = None,
    zero_based: bool = True,
    multilabel: bool | None = None,
    query_id: bool = False,
    dtype: DTypeLike = np.float64,
    n_jobs: int | None = None,
) -> tuple[Any, ...]:
    """Read an svmlight file into `(X, y)`, or `(X, y, query_ids)`. X is a `csr_matrix`.

    Parameters
    ----------
    path : path or binary file
        Plain text, gzip, bzip2 or xz. A first line of three sizes gives the width.
    n_features : int, optional
        The width of X, such as the training file's. Values past it are dropped with a
        warning. By default X ends at the highest index.
    zero_based : bool, default=True
        Index j is column j, or column j − 1 if False. The base is never guessed, so
        files that are read alike have the same columns.
    multilabel : bool, optional
        Whether y is a list of sorted tuples, rather than an array. By default it is if
        some row has labels with a comma, or no row has a label.
    query_id : bool, default=False
        Whether to return the query ids, which every row must then have.
    dtype : float64 or float32, default=float64
        The type of X's values.
    n_jobs : int, optional
        The number of threads. By default, every allowed core.
    """
    return _read([path], n_features, zero_based, multilabel, query_id, dtype, n_jobs)[0]


def read_svmlight_files(
    paths: Iterable[File],
    *,
    n_features: int | None = None,
    zero_based: bool = True,
    multilabel: bool | None = None,
    query_id: bool = False,
    dtype: DTypeLike = np.float64,
    n_jobs: int | None = None,
) -> list[tuple[Any, ...]]:
    """What `read_svmlight` returns for each of the `paths`, with one width and one type of y."""
    if isinstance(paths, str | os.PathLike):
        raise TypeError("paths must be a list of files. read_svmlight reads a single one.")
    return _read(paths, n_features, zero_based, multilabel, query_id, dtype, n_jobs)


def read_svmlight_batches(
    path: File,
    *,
    zero_based: bool = True,
    multilabel: bool | None = None,
    dtype: DTypeLike = np.float64,
    n_jobs: int | None = None,
) -> Iterator[tuple[Any, Any]]:
    """Yield the rows of `read_svmlight` as `(X, y)`, about a megabyte of the file at a time.

    X ends at the highest index so far. Unless `multilabel` is given, the first batch decides it.
    """
    name, width = name_of(path), 1
    for rows in _batches(path, zero_based, False, dtype, n_jobs):
        if len(rows.lines):
            if multilabel is None:
                multilabel = bool((rows.label_counts > 1).any())
            width = max(width, rows.width)
            y = _label_sets(rows) if multilabel else _single_labels(rows, name)
            yield _features(rows, width, name), y


def read_feature_batches(
    file: File, n_features: int, *, zero_based: bool
) -> Iterator[tuple[Matrix, list[int]]]:
    """A file's rows without their labels, and the lines that are no rows, in bounded memory.

    Only the first drop is warned of.
    """
    has_warned, first_line = False, 1
    for rows in _batches(file, zero_based, False, np.float64, None):
        with warnings.catch_warnings(action="ignore" if has_warned else None):
            X = _features(rows, n_features, name_of(file))
        has_warned |= X.nnz < len(rows.values)
        row_counts = np.bincount(rows.lines - first_line, minlength=rows.lines_read)
        yield Matrix.of(X), (first_line + np.flatnonzero(row_counts == 0)).tolist()
        first_line += rows.lines_read


def _read(
    files: Iterable[File],
    n_features: int | None,
    zero_based: bool,
    multilabel: bool | None,
    query_id: bool,
    dtype: DTypeLike,
    n_jobs: int | None,
) -> list[tuple[Any, ...]]:
    if n_features is not None and not 0 <= operator.index(n_features) <= MAX_ROWS_OR_COLUMNS:
        raise ValueError(f"n_features must be 0 to {MAX_ROWS_OR_COLUMNS:,}, not {n_features}.")
    contents = [
        (name_of(file), _joined(_batches(file, zero_based, query_id, dtype, n_jobs)))
        for file in files
    ]
    if n_features is None:
        n_features = max((rows.width for _, rows in contents), default=0)
    if multilabel is None:
        has_lists = any((rows.label_counts > 1).any() for _, rows in contents)
        has_labels = any(len(rows.labels) for _, rows in contents)
        has_rows = any(len(rows.lines) for _, rows in contents)
        if has_lists and not any(rows.width for _, rows in contents):
            raise ValueError(f"{contents[0][0]} has commas and no index:value. It looks like CSV.")
        multilabel = has_lists or (has_rows and not has_labels)

    results: list[tuple[Any, ...]] = []
    for name, rows in contents:
        y = _label_sets(rows) if multilabel else _single_labels(rows, name)
        X = _features(rows, n_features, name)
        results.append((X, y, rows.query_ids) if query_id else (X, y))
    return results


def _batches(
    file: File, zero_based: bool, query_id: bool, dtype: DTypeLike, n_jobs: int | None
) -> Iterator[ParsedRows]:
    """A file's rows in bounded memory, with lines counted from the file's start. Never empty."""
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, not {np.dtype(dtype)}.")
    parse = partial(
        io.parse_svmlight,
        first_index=first_index(zero_based),
        single_precision=np.dtype(dtype) == np.float32,
        needs_query_ids=query_id,
    )
    name, lines_read, rows_read = name_of(file), 0, 0
    declared: list[int] = []

    def without_sizes(texts: Iterable[bytes]) -> Iterator[bytes]:
        for number, text in enumerate(texts):
            sizes = SIZES.match(text) if number == 0 else None
            declared.extend(map(int, sizes.groups()) if sizes else [])
            yield text[sizes.end() :] if sizes else text

    with (
        closing(blocks_of(file)) as blocks,
        closing(
            map_ahead(parse, without_sizes(in_whole_lines(blocks, name)), thread_count(n_jobs))
        ) as outcomes,
    ):
        for rows in outcomes:
            if isinstance(rows, BadLine):
                cause = rows.fault.format(_quoted(rows.culprit))
                if 0 in rows.culprit:
                    cause = "this is UTF-16, UTF-32 or binary. Save the file as UTF-8 text"
                raise _refusal(name, lines_read + rows.line, cause)
            width = max([rows.width, *declared[1:]])
            yield rows._replace(lines=lines_read + rows.lines, width=width)
            lines_read, rows_read = lines_read + rows.lines_read, rows_read + len(rows.lines)
    if declared and declared[0] != rows_read:
        warnings.warn(
            f"{name} has {rows_read:,} rows, but its first line says {declared[0]:,}.", stacklevel=4
        )


def first_index(zero_based: bool) -> int:
    if zero_based not in (True, False):
        raise ValueError(
            f"zero_based must be True or False, not {zero_based!r}. "
            "Guessing it for each file could shift one file's columns against another's."
        )
    return 0 if zero_based else 1


def _joined(batches: Iterator[ParsedRows]) -> ParsedRows:
    # A bytearray grows in place, where concatenating would hold everything twice.
    totals = ("width", "lines_read")
    arrays = {field: bytearray() for field in ParsedRows._fields if field not in totals}
    width = lines_read = 0
    for rows in batches:
        for field, array in arrays.items():
            array += getattr(rows, field).data
        width, lines_read = max(width, rows.width), lines_read + rows.lines_read
    joined = {
        field: np.frombuffer(array, getattr(rows, field).dtype) for field, array in arrays.items()
    }
    return ParsedRows(**joined, width=width, lines_read=lines_read)


def _features(rows: ParsedRows, width: int, name: str) -> Any:
    offsets = np.concatenate([[0], rows.sizes.cumsum()])
    shape = (len(rows.sizes), max(width, rows.width))
    X = sparse.csr_matrix(Matrix(shape, rows.values, rows.columns, offsets).array())
    if rows.width <= width:
        return X
    if len(extra := np.flatnonzero(rows.columns >= width)):
        line = rows.lines[offsets.searchsorted(extra[0], side="right") - 1]
        warnings.warn(
            f"{name} has {rows.width:,} columns, but n_features={width}. Dropped "
            f"{len(extra):,} of its {X.nnz:,} values, the first on line {line}.",
            stacklevel=4,
        )
    return X[:, :width]


def _single_labels(rows: ParsedRows, name: str) -> Any:
    if len(odd := np.flatnonzero(rows.label_counts != 1)):
        found = "several labels" if rows.label_counts[odd[0]] else "no label"
        cause = f"the row has {found}. If that is meant, pass multilabel=True"
        raise _refusal(name, rows.lines[odd[0]], cause)
    return rows.labels


def _label_sets(rows: ParsedRows) -> list[tuple[float, ...]]:
    labels = iter(rows.labels.tolist())
    return [tuple(sorted(set(islice(labels, count)))) for count in rows.label_counts.tolist()]


def _quoted(word: bytes) -> str:
    text = word[:LONGEST_QUOTE].decode(errors="replace")
    return repr(text + "…" if len(word) > LONGEST_QUOTE else text)


def _refusal(name: str, line: int, cause: str) -> ValueError:
    return ValueError(f"{name}, line {line}: {cause}.")
