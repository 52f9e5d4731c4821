"""`softmargin export --format onnx`, judged by ONNX Runtime."""

import json
import subprocess
import sys
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from commands import run
from numpy.testing import assert_allclose, assert_array_equal
from onnx_graphs import outputs_of
from sklearn import datasets

import softmargin as sm
from softmargin._core.arguments import Matrix
from softmargin.cli.saved import SavedModel
from softmargin.data.inputs import Inputs
from softmargin.io import write_svmlight
from softmargin.io.onnx_models.writing import export_onnx
from softmargin.models.columns import Category
from softmargin.models.decisions import ManyLabels
from softmargin.models.features import Features
from softmargin.models.machines import LinearMachines
from softmargin.models.model import Model

pytestmark = pytest.mark.usefixtures("folder")


def wines():
    """With gaps, a column far from 0, and one that has the name of an output."""
    wine = datasets.load_wine(as_frame=True)
    table = wine.data[["alcohol", "flavanoids", "proline"]].rename(columns={"proline": "scores"})
    table["alcohol"] += 1e9
    table.loc[::7, "flavanoids"] = np.nan
    table["shade"] = pd.cut(wine.data["hue"], 4, labels=["Rosé", "Dark Red", "", "7"]).astype(str)
    return table, np.array(["one", "two", "três"])[wine.target]


def new_wines():
    table, _ = wines()
    table.loc[::5, "scores"] = np.nan  # which had no gaps in training
    table.loc[::4, "shade"] = np.resize(["blue", " DARK RED", "7.0", "ROSE\u0301", ""], 45)
    return table


def exported(model, inputs):
    model.save("own.model")
    result = run("export own.model -o own.onnx")
    assert result.code == 0, result.err
    if isinstance(inputs, pd.DataFrame):
        inputs = {name: inputs[name].to_numpy() for name in inputs}
    return outputs_of(onnx.load("own.onnx"), inputs)


@pytest.mark.parametrize(
    "settings",
    [
        {"kernel": "linear", "multi_class": "ovr"},
        {"kernel": "rbf", "gamma": 1, "multi_class": "ovo"},
    ],
    ids=str,
)
def test_a_table_classifier_agrees(settings):
    (table, growers), new = wines(), new_wines()
    model = sm.TableClassifier(C=1, features=list(table), **settings).fit(table, growers)
    answers = exported(model, new)
    assert list(answers) == ["label", "scores_", "probabilities"]
    assert_array_equal(answers["label"], model.predict(new))
    assert_allclose(answers["scores_"], model.decision_function(new), atol=1e-5)
    assert_allclose(answers["probabilities"], model.predict_proba(new), atol=1e-5)
    (classes,) = onnx.load("own.onnx").metadata_props
    assert json.loads(classes.value) == model.classes_.tolist()


def test_a_table_regressor_agrees():
    (table, _), new = wines(), new_wines()
    model = sm.TableRegressor(C=1, kernel="linear", features=list(table))
    model.fit(table, datasets.load_wine().data[:, 9])
    assert_allclose(exported(model, new)["variable"][:, 0], model.predict(new), atol=1e-5)


def test_several_labels_a_row():
    (table, growers), new = wines(), new_wines()
    marks = np.column_stack([growers == "one", growers != "two", table["scores"] > 700])
    model = sm.TableClassifier(C=1, kernel="linear", features=list(table)).fit(table, 1 * marks)
    answers = exported(model, new)
    assert_array_equal(answers["label"], model.predict(new))
    assert_allclose(answers["probabilities"], model.predict_proba(new), atol=1e-5)


@pytest.mark.parametrize("method", ["ovr", "ovo"])
def test_moved_thresholds_move_labels_and_not_probabilities(method):
    X, y = datasets.load_iris(return_X_y=True)
    sm.LinearSVC(multi_class=method, probability=True).fit(X, y).save("iris.model")
    model = SavedModel.read(Path("iris.model")).model
    calibration = replace(model.decision.calibration, offsets=np.array([0.5, -1, 0]))
    moved = replace(model.decision, shifts=np.array([1.0, -1, 2]), calibration=calibration)
    several = ManyLabels(np.arange(3), np.array([3.0, 0, 1]), True, 2, -1)
    outputs = model.machines.scores(Matrix.of(X), 1)
    for decision, labels in [(moved, moved.predict(outputs)), (several, several.marks(outputs))]:
        export_onnx(replace(model, decision=decision), "iris.onnx", is_tuned=True)
        answers = outputs_of(onnx.load("iris.onnx"), X)
        assert_array_equal(answers["label"], labels)
        assert_allclose(answers["probabilities"], decision.probabilities(outputs), atol=1e-5)


def test_every_spelling_of_a_category_is_found():
    words = ["", "a.b", "a b", "Straße", "ﬃ", "Việt", "ᾷ", "İ", "한글", "ΟΔΟΣ", "k", "007", "true"]
    numbers = ["0", "1", "-1", "1.5", "1.50", "0.025", "120", "12345678901234567890"]
    column = Category("c", tuple(Category.read(words + numbers)), 1)
    cells = [
        *("axb", "a\tb", "ſtraẞe", "ﬀi", "Viê\u0323t", "Vie\u0302\u0323t", "Viet", "\u212a", "하"),
        *("7", "+1", "1.", "1.00", "10e-1", "0.1E+01", "1e0", "01", "10", "-0.0e+5", "False", "."),
        *("15e-1", "1.500", "15", "25e-3", "0.25", "1.2e+2", "12", "-120", "12345678901234567891"),
        *("1.234567890123456789e+19", "-1.0"),
        *words,
        *numbers,
    ]
    cells += [f"\u00a0{unicodedata.normalize('NFD', cell.upper())} \n" for cell in cells]
    count = len(column.categories)
    identity = LinearMachines(Matrix.of(np.eye(count)), np.zeros(count))
    decision = ManyLabels(np.arange(count), np.zeros(count), False, 1, 0)
    model = Model(Features(columns=(column,)), identity, decision)
    export_onnx(model, "c.onnx", is_tuned=True)
    expected = model.map_outputs(Inputs([], {"c": Category.read(cells)}), 1, np.asarray)
    assert_array_equal(outputs_of(onnx.load("c.onnx"), np.array(cells, object))["scores"], expected)

    endless = Features(columns=(Category("c", ("s" * 40,), 1),))
    with pytest.raises(ValueError, match="too many spellings"):
        export_onnx(replace(model, features=endless), "c.onnx", is_tuned=True)


def test_an_estimator_does_not_fill_gaps():
    table = datasets.load_wine(as_frame=True).data.iloc[:, :3]
    model = sm.OneClassSVM().fit(table[::2])
    labels = model.predict(table[1::2])
    table.iloc[0, 0] = np.nan
    answers = exported(model, table)
    assert_array_equal(answers["label"][1::2], labels)
    assert np.isnan(answers["scores"][0]).all()


def test_svmlight_columns_and_replacing_files():
    X, y = datasets.load_iris(return_X_y=True)
    write_svmlight(X, y, "iris.svm", zero_based=False)
    assert run("train iris.svm --kernel linear -C 1").code == 0
    assert "svmlight index j" in run("export iris.model -o out --format onnx").err
    padded = np.column_stack([np.zeros(len(X)), X])
    labels = outputs_of(onnx.load("out"), padded)["label"]
    assert_array_equal(labels, sm.load("iris.model").predict(padded))
    assert "Replaced the older" in run("export iris.model -o out --format onnx").err
    assert "is not an ONNX model" in run("export iris.model -o iris.svm --format onnx").err
    assert "is not for ONNX" in run("export iris.model -o a.onnx --first-index 1").err


@pytest.mark.parametrize("names", [[3, -10], ["+1", "-1"], ["True", "False"]])
def test_labels_are_integers_or_as_the_file_spelt_them(names):
    table, growers = wines()
    table = table[["flavanoids"]].assign(label=np.where(growers == "one", *names))
    table.to_csv("wines.csv", index=False)
    assert run("train wines.csv --label label --kernel linear -C 1").code == 0
    assert run("export wines.model -o wines.onnx").code == 0
    labels = outputs_of(onnx.load("wines.onnx"), table["flavanoids"].to_numpy())["label"]
    assert set(labels.tolist()) == set(names)


def test_text_is_refused():
    sm.TextClassifier().fit(["a b", "c d"], [0, 1]).save("text.model")
    result = run("export text.model -o text.onnx")
    assert result.code == 1
    assert "reads text" in result.err
    assert not Path("text.onnx").exists()


@pytest.mark.large
@pytest.mark.parametrize(("absent", "message"), [("sklearn", "Wrote"), ("onnx", "[onnx]")])
def test_the_command_needs_onnx_and_not_scikit_learn(absent, message):
    sm.LinearSVC().fit(*datasets.load_iris(return_X_y=True)).save("iris.model")
    script = f"import sys; sys.modules[{absent!r}] = None; from softmargin.cli import main; main()"
    command = [sys.executable, "-c", script, "export", "iris.model", "-o", "iris.onnx"]
    errors = subprocess.run(command, capture_output=True, text=True).stderr
    assert message in errors
    assert "Traceback" not in errors
