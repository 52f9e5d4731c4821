"""Label trees against PECOS and Omikuji, on the same features. --peers names their Python."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import MultiLabelBinarizer
from test_many_classes import apart, measured
from timing import RESULTS, best_time

from softmargin import LinearSVC, TextClassifier
from softmargin.text import TfidfVectorizer

SINGLES = 500  # as in label_peers.py


def labelled(load, name):
    """X, Y, X_test and Y_test. Texts become the sublinear TF-IDF of words that occur twice."""
    X, y, X_test, y_test = load(name if name == "delicious" else f"{name}:text")
    if name != "delicious":
        words = TfidfVectorizer(min_df=2, sublinear_tf=True, token_pattern=r"(?u)\b\w\w+\b")
        X, X_test, y, y_test = (
            words.fit_transform(X),
            words.transform(X_test),
            lists(y),
            lists(y_test),
        )
    marks = MultiLabelBinarizer(sparse_output=True)
    return X, marks.fit_transform(y), X_test, marks.transform(y_test)


def lists(labels):
    return [joined.split("|") for joined in labels]


def precisions(top, Y):
    hits = Y[np.arange(len(top))[:, None], top].toarray() * (top >= 0)
    return ", ".join(f"{100 * hits[:, :k].mean():.1f}" for k in (1, 3, 5))


def stored(data, folder):
    for name, matrix in zip(("X", "Y", "X_test"), data, strict=False):
        sparse.save_npz(folder / name, matrix, compressed=False)


def ours(folder):
    X, Y, X_test = (sparse.load_npz(folder / f"{name}.npz") for name in ("X", "Y", "X_test"))
    model = LinearSVC(multi_class="tree")
    _, peak, *_ = measured(lambda: model.fit(X, Y))
    fit, _ = best_time(lambda: model.fit(X, Y))
    model.save(folder / "model")
    batch, (top, _) = best_time(lambda: model.top_k(X_test, 5))
    rows = [X_test[i] for i in range(SINGLES)]
    single, _ = best_time(lambda: [model.top_k(row, 5) for row in rows])
    figures = {"fit": fit, "batch": batch, "single": single / SINGLES, "peak": 1e9 * peak}
    return figures | {"file": (folder / "model").stat().st_size}, top


@pytest.fixture
def peer(request, tmp_path):
    def run(name):
        if not (python := request.config.getoption("--peers")):
            pytest.skip("--peers must name a Python that has libpecos and omikuji.")
        command = [python, Path(__file__).with_name("label_peers.py"), name, tmp_path]
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        return json.loads(output.splitlines()[-1]), np.load(tmp_path / "top.npy")

    return run


@pytest.mark.parametrize("rival", ["pecos", "omikuji"])
@pytest.mark.parametrize("name", ["cooking", "delicious", "tibkat", "reddit_titles_1000"])
def test_tree(load, peer, name, rival, tmp_path):
    stored(data := labelled(load, name), tmp_path)
    for tool, (figures, top) in {rival: peer(rival), "ours": apart(ours, tmp_path)}.items():
        times = f"fit {figures['fit']:.3f} s, batch {figures['batch']:.3f} s"
        sizes = f"peak {figures['peak'] / 1e6:.0f} MB, file {figures['file'] / 1e6:.2f} MB"
        one = f"one {1e6 * figures['single']:.0f} µs"
        RESULTS.append([f"tree {name} {tool}", times, one, sizes, precisions(top, data[3])])


def tuned(texts, y, test, path):
    seconds, peak, _, model = measured(lambda: TextClassifier().fit(texts, y))
    model.save(path)
    return seconds, peak, np.searchsorted(model.classes_, model.top_k(test, 5)[0])


@pytest.mark.parametrize("name", ["cooking", "tibkat"])
def test_tuned(load, name, tmp_path):
    texts, y, test, _ = load(f"{name}:text")
    seconds, peak, top = apart(tuned, texts, lists(y), test, tmp_path / "model")
    sizes = f"peak {peak:.2f} GB, file {(tmp_path / 'model').stat().st_size / 1e6:.0f} MB"
    RESULTS.append(
        [f"tuned {name}", f"{seconds:.1f} s", sizes, precisions(top, labelled(load, name)[3])]
    )


@pytest.mark.parametrize("name", ["tibkat", "reddit_titles_1000"])
@pytest.mark.parametrize("method", ["tree", "ovr"])
def test_growth_with_labels_and_rows(load, name, method):
    """A tenth of the labels merges them in tens. One-against-all gets a twentieth of tibkat's."""
    X, Y, _, _ = labelled(load, name)
    if (name, method) == ("tibkat", "ovr"):
        Y = Y[:, ::20]
    labels = np.arange(Y.shape[1])
    merged = (Y @ sparse.csr_array((np.ones(len(labels)), (labels, labels // 10)))) > 0
    whole, few_labels, few_rows = (
        measured(lambda data=data: LinearSVC(multi_class=method).fit(*data))[0]
        for data in [(X, Y), (X, merged), (X[::10], Y[::10])]
    )
    growth = f"labels {whole / few_labels:.1f}×, rows {whole / few_rows:.1f}×"
    RESULTS.append([f"growth {name} {method}", f"{whole:.1f} s", growth])
