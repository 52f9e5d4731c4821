"""Recognising copies of a row, which would flatter a model that memorises.

A row's key is a 64-bit hash that is the same in every process. Texts with the same tokens have the
same one.
"""

from collections.abc import Iterable
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmargin._core import text
from softmargin._core.arguments import Analysis, Hashing, Supervision, Weighting
from softmargin.data.documents import as_text, documents_in, is_missing
from softmargin.data.groups import Numbers, group_numbers
from softmargin.data.inputs import Inputs
from softmargin.data.labels import are_all
from softmargin.data.matrices import as_csr, row_range

Hashes = NDArray[np.uint64]
Keys = tuple[Hashes, Hashes]  # of some rows' texts, and of the whole rows

VALUES_AT_A_TIME = 2**16  # small enough to stay in the cache
TEXTS_AT_A_TIME = 20_000
BLANK, NOT_BLANK = 0, np.uint64(1)
SKETCH_SIZE = 2048
SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)


def text_keys(texts: list[str], threads: int = 1) -> Hashes:
    """BLANK for a text that has not even a punctuation mark."""
    keys = _token_hashes(texts, "tokens", threads)
    wordless = np.flatnonzero(keys == BLANK)
    keys[wordless] = _token_hashes([texts[row] for row in wordless], "tokens_and_punctuation", 1)
    return keys


def row_keys(inputs: Inputs, threads: int = 1) -> Keys:
    texts = text_keys(inputs.fields[0], threads) if inputs.fields else np.zeros(inputs.size, "u8")
    if inputs.matrix:
        others = matrix_keys(inputs.matrix.array())
    elif inputs.cells:
        others = cell_keys(inputs, inputs.cells)
    else:
        return texts, texts
    return texts, (texts + others) | NOT_BLANK


def cell_keys(inputs: Inputs, columns: Iterable[str]) -> Hashes:
    return matrix_keys(np.column_stack([stable_numbers(inputs.cells[name]) for name in columns]))


def key_numbers(test: Hashes, train: Hashes) -> tuple[Numbers, Numbers]:
    numbers = numbers_of(np.concatenate([test, train]))
    return numbers[: len(test)], numbers[len(test) :]


def sketch_of(keys: Hashes, earlier: NDArray[np.uint32] | None = None) -> NDArray[np.uint32]:
    """The lowest of some rows' keys, cut short. They are a fair sample of the distinct rows."""
    short = _short(keys[keys != BLANK])
    return np.union1d(short, short if earlier is None else earlier)[:SKETCH_SIZE]


def fraction_in_sketch(keys: Hashes, sketch: NDArray[np.uint32]) -> float:
    """About what fraction of these rows were among those of the sketch."""
    short = _short(keys)
    if len(sketch) == SKETCH_SIZE:
        short = short[short <= sketch[-1]]
    return float(np.isin(short, sketch).mean()) if len(short) else 0.0


def _short(keys: Hashes) -> NDArray[np.uint32]:
    return (keys >> np.uint64(32)).astype(np.uint32)


def numbers_of(keys: Hashes) -> Numbers:
    """A number for each key, from 0 up. Blank rows are not copies, so each gets its own."""
    return group_numbers(np.where(keys == BLANK, np.arange(len(keys), dtype=np.uint64), keys))


def _token_hashes(texts: list[str], units: str, threads: int) -> Hashes:
    analysis, supervision = Analysis(units, lowercase=True, compose=True), Supervision(threads)
    family = text.Family(analysis, None, None, Hashing(2**31 - 1, has_signs=False))
    hashes = [np.zeros(0, np.uint64)]
    for start in range(0, len(texts), TEXTS_AT_A_TIME):
        chunk = texts[start : start + TEXTS_AT_A_TIME]
        bags, _ = family.count(chunk, as_text, True, False, supervision)
        hashes.append(
            matrix_keys(text.weigh([(bags, Weighting())], np.float32, supervision).array())
        )
    return np.concatenate(hashes)


def stable_numbers(cells: NDArray[Any]) -> NDArray[np.float64]:
    if cells.dtype != object:
        return np.asarray(np.nan_to_num(cells, nan=np.inf))
    numbers = {cell: crc32(cell.encode(errors="replace")) for cell in set(cells)}
    return np.fromiter(map(numbers.__getitem__, cells), np.float64, len(cells))


def input_keys(X: Any, X_train: Any) -> tuple[Numbers, Numbers]:
    """A number for each row of a caller's test and training inputs, which copies share."""
    test, train = _table(X), _table(X_train)
    if test.shape[1] != train.shape[1]:
        raise ValueError(f"X has {test.shape[1]} columns, but X_train has {train.shape[1]}.")
    if (
        test.dtype == object
        and test.shape[1] == 1
        and are_all(texts := [*test[:, 0], *train[:, 0]], str)
    ):
        return key_numbers(*np.split(text_keys(texts), [len(test)]))
    if test.dtype == object or train.dtype == object:
        columns = np.concatenate([test, train]).T
        hashes = matrix_keys(np.column_stack([_cell_numbers(column) for column in columns]))
    else:
        hashes = np.concatenate([matrix_keys(test), matrix_keys(train)])
    keys = group_numbers(hashes)
    return keys[: test.shape[0]], keys[test.shape[0] :]


def _table(X: Any) -> Any:
    """A CSR matrix, or a 2-D array of numbers or objects."""
    if sparse.issparse(X):
        return as_csr(X)
    if len(getattr(X, "shape", (0,))) > 1:
        table = np.asarray(X)
    else:
        items = list(documents_in(X))
        rows_are_lists = set(map(type, items)) <= {list, tuple, np.ndarray}
        table = np.array(items, object) if rows_are_lists else np.fromiter(items, object)
    table = table.reshape(len(table), -1)
    return table if table.dtype.kind in "biuf" else table.astype(object, copy=False)


def _cell_numbers(column: NDArray[Any]) -> Numbers:
    cells = column.tolist()
    if set(map(type, cells)) != {str}:
        cells = [
            "" if is_missing(cell) else cell if cell.__hash__ else repr(cell) for cell in cells
        ]
    return group_numbers(cells)


def matrix_keys(table: Any) -> Hashes:
    rows, width = table.shape
    step = max(1, VALUES_AT_A_TIME * rows // max(1, table.size))
    chunks = (row_range(table, start, start + step) for start in range(0, rows, step))
    if sparse.issparse(table):
        return np.concatenate([_sparse_hashes(chunk) for chunk in chunks])
    factors = _column_factors(np.arange(width))
    return np.concatenate([_cell_hashes(chunk, factors).sum(axis=1) for chunk in chunks])


def _sparse_hashes(chunk: Any) -> Hashes:
    if not chunk.has_canonical_format:
        chunk = chunk.copy()
        chunk.sum_duplicates()
    totals = np.zeros(len(chunk.data) + 1, np.uint64)
    np.cumsum(_cell_hashes(chunk.data, _column_factors(chunk.indices)), out=totals[1:])
    return np.asarray(np.diff(totals[chunk.indptr]))


def _column_factors(columns: NDArray[Any]) -> Hashes:
    factors = _scramble(columns.astype(np.uint64) + np.uint64(1), SCRAMBLER)
    factors |= np.uint64(1)  # an odd factor loses no bits
    return factors


def _cell_hashes(values: NDArray[Any], factors: Hashes) -> Hashes:
    """Zero for a zero, so that it does not matter whether one is stored."""
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)  # the sum turns −0 into 0
    bits ^= bits >> np.uint64(32)
    return _scramble(_scramble(bits, factors), SCRAMBLER)


def _scramble(bits: Hashes, factors: Hashes | np.uint64) -> Hashes:
    bits *= factors
    bits ^= bits >> np.uint64(29)
    return bits
