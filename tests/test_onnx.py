"""Estimators converted by skl2onnx, judged by ONNX Runtime."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx_graphs import outputs_of
from scipy import sparse
from skl2onnx import to_onnx
from sklearn import datasets
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, scale

import softmargin as sm
from softmargin.io.onnx_models import graph
from softmargin.onnx import register

TENSORS = {"zipmap": False}
KERNELS = [
    {"kernel": "linear"},
    {"kernel": "rbf"},
    {"kernel": "poly", "degree": 3, "coef0": -0.1},
    {"kernel": "sigmoid", "gamma": 0.01, "coef0": 0.2},
]
CLASSIFIERS = [
    *(sm.LinearSVC(multi_class=method) for method in ("ovr", "ovo", "crammer_singer")),
    sm.LinearSVC(penalty="l1", C=0.1),
    *(sm.SVC(multi_class=method) for method in ("ovr", "crammer_singer")),
    *(sm.SVC(**kernel) for kernel in KERNELS),
    sm.NuSVC(nu=0.3),
]
WINE, GROWER = datasets.load_wine(return_X_y=True)
WINE = scale(WINE).astype(np.float32)


def real_classes(count):
    if count == 2:
        X, y = datasets.load_breast_cancer(return_X_y=True)
        return scale(X), y
    X, y = datasets.load_digits(n_class=count, return_X_y=True)
    return X / 16, y


def converted(model, X, **options):
    return outputs_of(to_onnx(model, X[:1], options=options or None), X)


def searched(model):
    return GridSearchCV(model, {"C": [1, 2]}, cv=2)


def assert_close(actual, expected):
    """To float32's rounding of sums as large as these."""
    assert actual.shape == expected.shape
    assert_allclose(actual, expected, rtol=0, atol=2e-5 * max(1, np.abs(expected).max()))


def two_columns(scores):
    return scores if scores.ndim == 2 else np.column_stack([-scores, scores])


@pytest.mark.parametrize(("classes", "dtype"), [(2, np.float64), (6, np.float32)])
@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=str)
def test_classifiers_agree(estimator, classes, dtype):
    X, y = real_classes(classes)
    X = X.astype(dtype)
    model = clone(estimator).set_params(probability=True).fit(X[::4], y[::4])
    answers, raw = converted(model, X, **TENSORS), converted(model, X, raw_scores=True, **TENSORS)
    assert_array_equal(answers["label"], model.predict(X))
    assert answers["probabilities"].dtype == dtype
    assert_close(answers["probabilities"], model.predict_proba(X))
    assert_close(raw["probabilities"], two_columns(model.decision_function(X)))


@pytest.mark.parametrize(
    "estimator",
    [sm.LinearSVR(), sm.NuSVR(C=50), sm.SVR(epsilon=1e4), *(sm.SVR(C=9, **k) for k in KERNELS)],
    ids=str,
)
def test_regressors_agree(estimator):
    X, y = datasets.load_diabetes(return_X_y=True)
    X = scale(X).astype(np.float32)
    model = clone(estimator).fit(sparse.csr_array(X[::2]), y[::2])
    assert_close(converted(model, X)["variable"], model.predict(X)[:, None])


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_one_class_agrees(kernel):
    model, new = sm.OneClassSVM(nu=0.3, **kernel).fit(WINE[::2] + 1), WINE[1::2] + 1
    answers = converted(model, new, score_samples=True)
    assert_array_equal(answers["label"], model.predict(new)[:, None])
    assert_close(answers["scores"], model.decision_function(new)[:, None])
    assert_close(answers["score_samples"], model.score_samples(new)[:, None])


@pytest.mark.parametrize("break_ties", [False, True])
def test_tied_votes_go_to_the_larger_margins(break_ties):
    X, y = real_classes(10)
    model = sm.SVC(kernel="linear", break_ties=break_ties, probability=True).fit(X[:200], y[:200])
    noise = np.random.default_rng(0).random((500, 64))
    labels = model.predict(noise)
    assert (model.decision_function(noise).round().argmax(axis=1) != labels).sum() > 5
    answers = converted(model, noise, **TENSORS)
    assert_array_equal(answers["label"], labels)
    assert_array_equal(answers["probabilities"].argmax(axis=1), labels)
    assert_close(answers["probabilities"], model.predict_proba(noise))


@pytest.mark.parametrize(("method", "classes"), [("ovr", 2), ("ovr", 3), ("ovo", 3)])
def test_scores_of_exactly_zero(method, classes):
    model = sm.LinearSVC(multi_class=method, fit_intercept=False).fit(WINE, GROWER % classes)
    origin = np.zeros((1, 13), np.float32)
    answers = converted(model, origin)
    assert_array_equal(answers["label"], model.predict(origin))
    assert_array_equal(answers["probabilities"], two_columns(model.decision_function(origin)))


def test_a_class_without_weight_is_impossible():
    model = sm.LinearSVC(probability=True).fit(WINE, GROWER, sample_weight=GROWER != 1)
    assert_close(converted(model, WINE, **TENSORS)["probabilities"], model.predict_proba(WINE))


def test_pairs_keep_their_scores():
    X, y = real_classes(4)
    model = sm.SVC(decision_function_shape="ovo").fit(X[::4], y[::4])
    assert_close(converted(model, X)["probabilities"], model.decision_function(X))


@pytest.mark.parametrize("spread", [0, 1e9])
def test_rows_far_from_the_origin(spread):
    X = WINE.astype(np.float64) + 1e8
    X[:, 0] += spread * (np.arange(len(X)) // 2 % 2)
    model = sm.SVR(gamma=0.1).fit(X[::2], GROWER[::2])
    distances = np.square(X[:, None] - model.support_vectors_).sum(axis=2)
    exact = np.exp(-0.1 * distances) @ model.dual_coef_.T + model.intercept_
    assert exact.std() > 0.3
    assert_allclose(converted(model, X)["variable"], exact, atol=1e-9)


@pytest.mark.parametrize(
    "names",
    [
        np.array(["é", "b", "日本"]),
        np.array(["x", "y", "z"], object),
        np.array([True, False, True]),
        np.array([-5, 2**40, 7]),
        np.array([3, 1, 2], np.uint8),
        np.array([3, 1, 2], object),
        np.array([1.0, 4.0, 2.0]),
    ],
    ids=repr,
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_labels_and_the_default_map(names, dtype):
    model = sm.LinearSVC(probability=True).fit(WINE, names[GROWER])
    answers = converted(model, WINE.astype(dtype))
    assert answers["output_label"].tolist() == model.predict(WINE).tolist()
    table = [[row[label] for label in model.classes_] for row in answers["output_probability"]]
    assert_close(np.array(table), model.predict_proba(WINE))


def test_the_other_options():
    model = sm.SVC(probability=True).fit(WINE, np.array(["a", "b", "c"])[GROWER])
    assert_close(converted(model, WINE, zipmap="columns")["sb"], model.predict_proba(WINE)[:, 1])
    listed = converted(model, WINE, output_class_labels=True, **TENSORS)
    assert listed["class_labels"].tolist() == ["a", "b", "c"]
    assert_array_equal(
        model.classes_[converted(model, WINE, nocl=True)["output_label"]], model.predict(WINE)
    )


@pytest.mark.parametrize("opset", [13, 17, 18])
def test_older_opsets(opset):
    model = sm.SVC(probability=True).fit(WINE, GROWER)
    proto = to_onnx(model, WINE[:1], options=TENSORS, target_opset=opset)
    assert_close(outputs_of(proto, WINE)["probabilities"], model.predict_proba(WINE))


def test_integer_rows_and_no_rows():
    X, y = datasets.load_digits(n_class=3, return_X_y=True)
    X, model = X.astype(np.int64), sm.SVC(probability=True).fit(X[::4], y[::4])
    proto = to_onnx(model, X[:1], options=TENSORS)
    assert_array_equal(outputs_of(proto, X)["label"], model.predict(X))
    assert outputs_of(proto, X[:0])["probabilities"].shape == (0, 3)


def test_a_label_matrix():
    X, y = real_classes(10)
    marks = np.column_stack([y % 2, y > 4, y == 3]).astype(int)
    model = sm.LinearSVC(probability=True).fit(X[::4], marks[::4])
    answers = converted(model, X)
    assert_array_equal(answers["label"], model.predict(X))
    assert_close(answers["probabilities"], model.predict_proba(X))


def test_a_precomputed_kernel_reads_kernel_values():
    values = (WINE @ WINE[::2].T) ** 2
    model = sm.SVC(kernel="precomputed").fit(values[::2], GROWER[::2])
    assert_close(converted(model, values)["probabilities"], model.decision_function(values))


def test_data_frames_and_pipelines():
    frame = datasets.load_wine(as_frame=True).data.iloc[:, :4].astype(np.float32)
    feed = {name: frame[[name]].to_numpy() for name in frame}
    alone = sm.SVC().fit(frame, GROWER)
    proto = to_onnx(alone, frame.iloc[:1, ::-1])
    assert_close(outputs_of(proto, feed)["probabilities"], alone.decision_function(frame))

    steps = make_column_transformer((StandardScaler(), list(frame)), (OneHotEncoder(), ["kind"]))
    frame["kind"] = np.where(WINE[:, 9] > 0, "dark", "pale")
    pipeline = make_pipeline(steps, sm.SVC(probability=True)).fit(frame, GROWER)
    proto = to_onnx(pipeline, frame[:1], options=TENSORS)
    answers = outputs_of(proto, feed | {"kind": frame[["kind"]].to_numpy(object)})
    assert_close(answers["probabilities"], pipeline.predict_proba(frame))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "outer",
    [
        searched(sm.SVC(probability=True)),
        CalibratedClassifierCV(searched(sm.SVC()), cv=2),
        CalibratedClassifierCV(sm.LinearSVC(), cv=2),
        OneVsRestClassifier(sm.LinearSVC()),
    ],
    ids=str,
)
def test_inside_meta_estimators(outer, classes):
    model = clone(outer).fit(WINE, np.array(["a", "b", "c"])[GROWER % classes])
    options = {"raw_scores": True} if isinstance(model, OneVsRestClassifier) else {}
    labels, reals = converted(model, WINE, **options, **TENSORS).values()
    assert_array_equal(labels, model.predict(WINE))
    if hasattr(model, "predict_proba"):
        assert_close(reals, model.predict_proba(WINE))


@pytest.mark.parametrize(
    ("outer", "reason"),
    [
        (CalibratedClassifierCV(searched(sm.SVC(probability=True)), cv=2), "give it the scores"),
        (CalibratedClassifierCV(BaggingClassifier(sm.SVC(), 2), cv=2), "of a BaggingClassifier"),
        (OneVsRestClassifier(searched(sm.SVC())), "only with the option"),
    ],
)
def test_nested_meta_estimators_are_refused_too(outer, reason):
    with pytest.raises(ValueError, match=reason):
        to_onnx(clone(outer).fit(WINE, GROWER > 0), WINE)


def test_renamed_columns_must_keep_their_order():
    frame = datasets.load_iris(as_frame=True).data.set_axis(list("abcd"), axis=1)
    model = sm.LinearSVC().fit(frame, np.arange(150) // 50)
    renamed = frame.rename(columns={"a": "first"})
    to_onnx(model, renamed[:1])
    with pytest.raises(ValueError, match="'d' is at position 0, but was at 3"):
        to_onnx(model, renamed.iloc[:1, ::-1])


def test_subclasses_are_registered_unless_they_answer_differently():
    class Documented(sm.SVC):
        pass

    class Contrary(Documented):
        def predict(self, X):
            return -super().predict(X)

    register(Documented)
    model = Documented().fit(WINE, GROWER)
    assert_array_equal(converted(model, WINE)["label"], model.predict(WINE))
    with pytest.raises(ValueError, match="Contrary overrides predict"):
        register(Contrary)
    with pytest.raises(RuntimeError, match="Contrary"):
        to_onnx(Contrary().fit(WINE, GROWER), WINE)
    with pytest.raises(TypeError, match="not a subclass"):
        register(StandardScaler)


def test_refusals_name_the_reason(monkeypatch):
    linear = sm.LinearSVC().fit(WINE, GROWER)
    calibrated = make_pipeline(StandardScaler(), sm.SVC(probability=True))
    refused = {
        "label tree": sm.LinearSVC(multi_class="tree").fit(WINE, GROWER),
        "Python function": sm.SVC(kernel=lambda X, Z: X @ Z.T).fit(WINE, GROWER),
        "13 features, not 2": sm.SVR().fit(WINE[:, :2], GROWER),
        "64-bit integers": sm.SVC().fit(WINE, GROWER.astype(np.uint64) + 2**63),
        "give it the scores": CalibratedClassifierCV(calibrated, cv=2).fit(WINE, GROWER),
        "only with the option": OneVsRestClassifier(linear).fit(WINE, GROWER > 0),
        "softmargin export": sm.TableClassifier(),
        "tokenizer of a TextClassifier": sm.TextClassifier(),
    }
    for reason, model in refused.items():
        with pytest.raises(ValueError, match=reason):
            to_onnx(model, WINE)
    with pytest.raises(NotFittedError):
        to_onnx(sm.SVC(), WINE)
    with pytest.raises(ValueError, match="13 or higher"):
        to_onnx(linear, WINE, target_opset=12)
    monkeypatch.setattr(graph, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match="holds 2 GB"):
        to_onnx(linear, WINE)
