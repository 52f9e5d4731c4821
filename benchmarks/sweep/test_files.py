"""Reading and writing data, in the page cache. A table is read into texts and numbers."""

import bz2
import gzip
import lzma
import os
from contextlib import nullcontext
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from softmargin.io import read_svmlight, read_table, write_svmlight

OPENERS = {"": open, ".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
COMPRESSORS = {"": nullcontext, ".gz": partial(gzip.open, mode="wb", compresslevel=6)}
TABLE_READERS = {
    "csv": (partial(pd.read_csv, engine="pyarrow"), pl.read_csv),
    "parquet": (pd.read_parquet, pl.read_parquet),
    "xlsx": (partial(pd.read_excel, engine="calamine"), None),
}


@pytest.mark.parametrize(
    ("rows", "suffix"), [(3, ""), (5000, ""), (1000, ".gz"), (200, ".bz2"), (200, ".xz")]
)
def test_svmlight(sweep, load, tmp_path, rows, suffix):
    X, y = (part[:rows] for part in load("20news:1")[:2])
    path, case = tmp_path / f"data.svm{suffix}", f"{rows:,} rows of 20news:1 {suffix}".strip()

    def dump():
        with open(tmp_path / "theirs", "wb") as file:
            with COMPRESSORS[suffix](file) as stream:
                dump_svmlight_file(X, y, stream)
            file.flush()
            os.fsync(file.fileno())

    def parse():
        with OPENERS[suffix](path, "rb") as file:
            return load_svmlight_file(file, zero_based=True)

    write = partial(write_svmlight, X, y, path)
    write()
    if suffix in COMPRESSORS:
        sweep.race(
            "io", "write_svmlight", case, write, {"scikit-learn": dump}, "the peer syncs too"
        )
    ours, theirs = sweep.race(
        "io", "read_svmlight", case, partial(read_svmlight, path), {"scikit-learn": parse}
    )
    assert (ours[0] != theirs["scikit-learn"][0]).nnz == 0


@pytest.mark.parametrize(
    ("format", "rows"),
    [("csv", 100), ("csv", 100_000), ("parquet", 100), ("parquet", 100_000), ("xlsx", 3000)],
)
@pytest.mark.parametrize("content", ["texts", "numbers"])
def test_table(sweep, load, tmp_path, content, format, rows):
    if content == "texts":
        texts, y = (np.resize(part, rows) for part in load("banking77:text")[:2])
        frame = pd.DataFrame({"text": texts, "label": y})
    else:
        frame = pd.DataFrame(np.random.default_rng(0).random((rows, 10)).round(4)).add_prefix("x")
    path = tmp_path / f"data.{format}"
    getattr(frame, "to_excel" if format == "xlsx" else f"to_{format}")(path, index=False)

    def ours():
        table = read_table(path)
        return [getattr(table, content)(name) for name in table.names]

    def columns(read):
        table = read(path)
        return [
            getattr(table[name], "to_list" if content == "texts" else "to_numpy")()
            for name in table.columns
        ]

    readers = zip(("pandas", "Polars"), TABLE_READERS[format], strict=True)
    peers = {name: partial(columns, read) for name, read in readers if read}
    found, theirs = sweep.race(
        "io", "read_table", f"{rows:,} rows of {content}, {format}", ours, peers
    )
    assert np.array_equal(found, theirs["pandas"])
