"""Reading and writing svmlight files, in the page cache."""

import os
from functools import partial

import pytest
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from softmargin.io import read_svmlight, write_svmlight


@pytest.mark.parametrize("rows", [3, 5000])
def test_svmlight(sweep, load, tmp_path, rows):
    X, y = (part[:rows] for part in load("20news:1")[:2])
    path, case = tmp_path / "data.svm", f"{rows:,} rows of 20news:1"

    def dump():
        with open(tmp_path / "theirs", "wb") as file:
            dump_svmlight_file(X, y, file)
            file.flush()
            os.fsync(file.fileno())

    write = partial(write_svmlight, X, y, path)
    sweep.race("io", "write_svmlight", case, write, {"scikit-learn": dump}, "the peer syncs too")
    parse = partial(load_svmlight_file, path, zero_based=True)
    ours, theirs = sweep.race(
        "io", "read_svmlight", case, partial(read_svmlight, path), {"scikit-learn": parse}
    )
    assert (ours[0] != theirs["scikit-learn"][0]).nnz == 0
