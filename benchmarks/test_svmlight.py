"""Reading and writing TF-IDF matrices as uncompressed svmlight files in the page cache."""

import pytest
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from softmargin.io import read_svmlight, write_svmlight

each_corpus = pytest.mark.parametrize("name", ["20news:1", "imdb50k:1", "wordnet:1"])


def megabytes(path):
    return f"{path.stat().st_size / 1e6:.0f} MB"


@each_corpus
def test_read(race, load, name, tmp_path):
    path = tmp_path / "data.svm"
    dump_svmlight_file(*load(name)[:2], str(path))
    ours, (X, y) = race.run(lambda: read_svmlight(path))
    theirs, (expected, labels) = race.time(lambda: load_svmlight_file(path, zero_based=True))
    assert (expected != X).nnz == 0
    assert (y == labels).all()
    race.report(ours, {"scikit-learn": theirs}, megabytes(path))


@each_corpus
def test_write(race, load, name, tmp_path):
    X, y, *_ = load(name)
    path = tmp_path / "data.svm"
    ours, _ = race.run(lambda: write_svmlight(X, y, path))
    theirs, _ = race.time(lambda: dump_svmlight_file(X, y, str(tmp_path / "theirs.svm")))
    assert (load_svmlight_file(path, zero_based=True)[0] != X).nnz == 0
    race.report(ours, {"scikit-learn": theirs}, megabytes(path))
