"""Exported models, judged by LIBSVM's and LIBLINEAR's own loaders and predictors."""

from dataclasses import replace

import numpy as np
import pytest
from liblinear import liblinearutil
from libsvm import svmutil
from scipy import sparse

import softmargin as sm
from softmargin._core.arguments import Matrix
from softmargin.data.documents import columns_in
from softmargin.io.frames import frame_table
from softmargin.io.layout import Layout
from softmargin.io.libsvm_models import export_model, formats, suitable_format
from softmargin.models.columns import Category, Number
from softmargin.models.decisions import ManyLabels
from softmargin.models.features import Features
from softmargin.models.file.predictor import read_predictor
from softmargin.models.file.record import open_model

TOOLS = {
    "libsvm": (svmutil.svm_load_model, svmutil.svm_predict),
    "liblinear": (liblinearutil.load_model, liblinearutil.predict),
}
LABELS = np.array([-7, 0, 3, 100_000, 2**31 - 1])
BOTH = ["liblinear", "libsvm"]
# An estimator, its number of classes, and the formats that hold it, the default first.
CASES = [
    (sm.LinearSVC(), 2, BOTH),
    (sm.LinearSVC(), 5, BOTH),
    (sm.LinearSVC(penalty="l1", C=0.05), 4, BOTH),
    (sm.LinearSVC(multi_class="crammer_singer"), 2, BOTH),
    (sm.LinearSVC(multi_class="crammer_singer"), 4, BOTH),
    (sm.LinearSVR(), 0, BOTH),
    (sm.SVC(kernel="linear"), 2, BOTH),
    (sm.SVC(kernel="linear"), 5, ["libsvm"]),
    (sm.SVC(), 2, ["libsvm"]),
    (sm.SVC(), 5, ["libsvm"]),
    (sm.SVC(multi_class="ovr"), 4, ["libsvm"]),
    (sm.SVC(multi_class="crammer_singer"), 3, ["libsvm"]),
    (sm.SVC(kernel="poly", degree=2, coef0=0.5), 3, ["libsvm"]),
    (sm.NuSVC(kernel="sigmoid", gamma=0.05, coef0=-0.2, nu=0.7), 2, ["libsvm"]),
    (sm.SVR(), 0, ["libsvm"]),
    (sm.SVR(epsilon=100), 0, ["libsvm"]),  # without a support vector
    (sm.NuSVR(kernel="linear"), 0, BOTH),
    (sm.OneClassSVM(nu=0.3), 2, ["libsvm"]),
    (sm.OneClassSVM(kernel="linear", nu=0.9), 2, BOTH),
]


def problem(classes, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(0.3, size=(150, 6)) * (random.random((150, 6)) < 0.7)
    X[0] = 0
    scores = X + random.normal(size=X.shape) / 2
    return X, LABELS[scores[:, :classes].argmax(axis=1)] if classes else scores.sum(axis=1) + 3


@pytest.fixture
def fitted(tmp_path):
    def fitted(estimator, X, y):
        estimator.fit(X, y).save(tmp_path / "own")
        with open_model(tmp_path / "own") as record:
            return read_predictor(record)

    return fitted


@pytest.fixture
def path(tmp_path):
    return tmp_path / "exported"


def their_answers(path, format, X):
    load, predict = TOOLS[format]
    rows = [{j: value for j, value in enumerate(row, 1) if value} for row in X.tolist()]
    labels, _, values = predict([], rows, load(str(path)), "-q")
    return np.array(labels), np.array(values)


def own_answers(model, source):
    if model.features.columns:
        inputs = Layout.of(model.features).inputs(frame_table(columns_in(source)))
    else:
        inputs = model.features.rows(source)
    outputs = model.map_outputs(inputs, 1, lambda outputs: outputs)
    return model.decision.predict(outputs), outputs


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array, np.float32])
@pytest.mark.parametrize(("estimator", "classes", "able"), CASES, ids=str)
def test_their_predictors_agree(estimator, classes, able, layout, fitted, path, monkeypatch):
    monkeypatch.setattr(formats, "BLOCK_ENTRIES", 16)
    X, y = problem(classes)
    model, new = fitted(estimator, layout(X), y), problem(classes, seed=1)[0][1:]
    labels, outputs = own_answers(model, new)
    assert suitable_format(model) == able[0]
    for format in able:
        notes = export_model(model, path, format, first_index=1)
        theirs, values = their_answers(path, format, new)
        expected, is_clear = outputs, np.abs(outputs).min(axis=1) > 1e-3
        if classes > 2 and model.decision.pairwise:
            votes = model.decision.scores(outputs).round()
            is_clear &= (votes == votes.max(axis=1, keepdims=True)).sum(axis=1) == 1
            assert "tie in votes" in notes[0]
        elif classes > 2 and format == "libsvm":
            first, second = np.triu_indices(classes, 1)
            expected = outputs[:, first] - outputs[:, second]
        np.testing.assert_allclose(values, expected, atol=1e-3)
        if classes:
            assert is_clear.mean() > 0.3
            np.testing.assert_array_equal(theirs[is_clear], labels[is_clear])
        else:
            np.testing.assert_allclose(theirs, labels, atol=1e-3)


def test_a_one_class_model_is_marked_as_one(fitted, path):
    X, y = problem(2)
    for estimator, kind in [(sm.OneClassSVM(), "one_class"), (sm.SVC(), "c_svc")]:
        export_model(fitted(estimator, X, np.where(y, 1, -1)), path, "libsvm", first_index=1)
        assert path.read_text().startswith(f"svm_type {kind}\n")


@pytest.mark.parametrize("estimator", [sm.LinearSVC(), sm.SVC()])
def test_index_zero_must_be_unused(estimator, fitted, path):
    X, y = problem(2)
    with pytest.raises(ValueError, match="uses index 0"):
        export_model(fitted(estimator, X, y), path, "libsvm", first_index=0)
    padded = np.column_stack([np.zeros(len(X)), X])
    model = fitted(estimator, padded, y)
    export_model(model, path, format := suitable_format(model), first_index=0)
    assert (their_answers(path, format, X)[0] == own_answers(model, padded)[0]).all()


@pytest.mark.parametrize("format", BOTH)
def test_scaling_is_folded_into_weights(format, fitted, path):
    columns = (
        Number("a", 1000, 0.01, mark=1),
        Number("b", -3, 5, mark=0),
        Number("constant", 0, 0, mark=0),
        Number("d", 0.5, 2, mark=1),
    )
    model = replace(fitted(sm.LinearSVC(), *problem(4)), features=Features(columns=columns))
    X = np.random.default_rng(0).normal([1000, -3, 0, 0.5], [100, 0.2, 1, 0.5], (200, 4))
    notes = export_model(model, path, format, first_index=0)
    labels, _ = own_answers(model, {c.name: x for c, x in zip(columns, X.T, strict=True)})
    assert len(set(labels)) > 2
    assert (their_answers(path, format, X)[0] == labels).all()
    assert "1:'a' 2:'b' 3:'constant' 4:'d'" in notes[0]
    assert "missing values" in notes[1]


def test_a_kernel_on_a_table_must_be_unscaled(fitted, path):
    X, y = problem(2)
    bare = fitted(sm.SVC(), X, y)
    columns = [Number(name, 0, 1, 0) for name in "abcdef"]
    export_model(replace(bare, features=Features(None, (*columns,))), path, "libsvm", first_index=0)
    assert (their_answers(path, "libsvm", X)[0] == own_answers(bare, X)[0]).all()
    scaled = Features(None, (Number("a", 0, 2, 0), *columns[1:]))
    with pytest.raises(ValueError, match="scales its columns"):
        export_model(replace(bare, features=scaled), path, "libsvm", first_index=1)


def test_a_kernel_of_dot_products_becomes_weights(fitted, path):
    X, y = problem(0)
    model = fitted(sm.SVR(), X, y)
    kernel = model.machines.kernel._replace(name="linear")
    vectors = Matrix.of(sparse.csr_array(model.machines.support_vectors.array()))
    model = replace(model, machines=replace(model.machines, kernel=kernel, support_vectors=vectors))
    export_model(model, path, "liblinear", first_index=1)
    theirs, _ = their_answers(path, "liblinear", X)
    np.testing.assert_allclose(theirs, own_answers(model, X)[0], atol=1e-3)


@pytest.mark.parametrize(
    ("names", "numbers", "is_noted"),
    [
        (["-1", "1"], [-1, 1], False),
        (["10", "9"], [10, 9], False),
        ([2.0, 5.0], [2, 5], False),
        (["+1", "007"], [1, 7], True),
        ([False, True], [0, 1], True),
    ],
)
def test_labels_become_integers(names, numbers, is_noted, fitted, path):
    X, y = problem(2)
    model = fitted(sm.LinearSVC(), X, np.where(y, *names))
    notes = export_model(model, path, "liblinear", first_index=1)
    expected = np.where(own_answers(model, X)[0] == names[0], *numbers)
    assert (their_answers(path, "liblinear", X)[0] == expected).all()
    assert bool(notes) == is_noted


def test_lost_probabilities_are_noted(fitted, path):
    model = fitted(sm.SVC(probability=True), *problem(2))
    assert export_model(model, path, "libsvm", first_index=1) == ["Probabilities are not exported."]


def test_refusals_name_the_reason_and_leave_the_file(fitted, path):
    X, y = problem(2)
    linear = fitted(sm.LinearSVC(), X, y)
    teams = Features(columns=(Category("team", tuple("abcdef"), 1),))
    several = ManyLabels(np.array([1]), np.zeros(1), False, 1, 0)
    refused = {
        "reads text": fitted(sm.TextClassifier(), ["a b", "c d"], [0, 1]),
        "categories in the column 'team'": replace(linear, features=teams),
        "several labels": replace(linear, decision=several),
        "'ham' is not": fitted(sm.LinearSVC(), X, np.where(y, "ham", "spam")),
        "'1.5' is not": fitted(sm.LinearSVC(), X, np.where(y, "1.5", "2")),
        "2147483648 is not": fitted(sm.LinearSVC(), X, np.where(y, 0, 2**31)),
        "same number": fitted(sm.LinearSVC(), X, np.where(y, "1", "01")),
        "use a kernel": fitted(sm.SVC(), X, y),
        "pairs of classes": fitted(sm.SVC(kernel="linear"), *problem(3)),
    }
    path.write_text("old")
    for reason, model in refused.items():
        with pytest.raises(ValueError, match=reason):
            export_model(model, path, "liblinear", first_index=1)
    with pytest.raises(ValueError, match="format must be"):
        export_model(linear, path, "onnx", first_index=1)
    with pytest.raises(ValueError, match="0 or 1"):
        export_model(linear, path, "libsvm", first_index=2)
    assert path.read_text() == "old"
