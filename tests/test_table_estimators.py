"""TableClassifier and TableRegressor."""

import pickle
import unicodedata

import numpy as np
import pandas as pd
import pytest
from commands import rings, run, table
from numpy.testing import assert_allclose, assert_array_equal
from problems import documents, each
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from texts import tagged, tickets

import softmargin
from softmargin import TableClassifier, TableRegressor, TextClassifier
from softmargin.selection import PathSearchCV

pytestmark = pytest.mark.usefixtures("folder")


def orders(rows=400, seed=0):
    """The label needs the text, the number and the category together."""
    random = np.random.default_rng(seed)
    texts, topics = tickets(rows, seed=seed, signal=0.6)
    data = pd.DataFrame(
        {
            "message": texts,
            "fee": random.normal(50, 9, rows).round(2),
            "shop": random.choice(["Köln", "Lyon", "Oslo"], rows),
        }
    )
    amount = (data.fee - 50) / 9 + 2 * (data.shop == "Köln") + 2 * (np.array(topics) == "login")
    data.loc[::17, "fee"] = np.nan
    return data, amount.round(3), np.where(amount > 1, "late", "timely")


def as_polars(data):
    import polars

    return polars.from_pandas(data)


def as_arrow(data):
    import pyarrow

    return pyarrow.table(data)


FRAMES = {
    "polars": as_polars,
    "arrow": as_arrow,
    "dict": lambda data: data.to_dict("list"),
    "nullable": pd.DataFrame.convert_dtypes,
    "categorical": lambda data: data.astype({"shop": "category"}),
    "reindexed": lambda data: data.set_axis(data.index[::-1]),
}


def test_every_column_of_a_frame_is_used():
    (X, amounts, y), (X_new, new_amounts, y_new) = orders(1000), orders(seed=1)
    model = TableClassifier().fit(X.assign(id=range(1000)), y)
    assert model.feature_names_in_.tolist() == ["message", "fee", "shop"]
    assert "These columns are not used: 'id'." in model.notes_
    assert model.score(X_new, y_new) > 0.88
    assert TableRegressor().fit(X, amounts).score(X_new, new_amounts) > 0.85


@each("convert", FRAMES)
def test_any_kind_of_frame_gives_one_model(convert):
    X, _, y = orders(150)
    expected = TableClassifier().fit(X, y).predict_proba(X)
    assert_array_equal(TableClassifier().fit(convert(X), y).predict_proba(convert(X)), expected)


@pytest.mark.parametrize("is_dated", [False, True])
@pytest.mark.parametrize(
    ("make", "options", "columns"),
    [
        (
            TableClassifier,
            "--text message --feature fee --feature shop",
            (["message"], ["fee", "shop"]),
        ),
        (TableClassifier, "--feature fee --feature shop --ignore message", (None, None)),
        (TableRegressor, "--text message --feature shop", (["message"], ["shop"])),
        (TableRegressor, "--ignore message", (None, None)),
    ],
)
def test_the_command_gives_the_same_model(make, options, columns, is_dated):
    X, amounts, labels = orders()
    y = amounts if make is TableRegressor else labels
    if is_dated:
        X["created"] = pd.date_range("2024-01-01", periods=len(X)).astype(str)
    X.assign(target=y).to_csv("t.csv", index=False)
    assert run(f"train t.csv --seed 7 {options}").code == 0
    loaded = softmargin.load("t.model")
    X = X.drop(columns="message") if "--ignore" in options else X
    model = make(text=columns[0], features=columns[1], random_state=7).fit(X, y)
    assert type(loaded) is make
    assert (loaded.settings_, loaded.trials_) == (model.settings_, model.trials_)
    answer = "predict" if make is TableRegressor else "predict_proba"
    assert_array_equal(getattr(loaded, answer)(X), getattr(model, answer)(X))
    assert_array_equal(clone(loaded).fit(X, y).predict(X), model.predict(X))


def test_plain_texts_get_the_text_classifier_s_model():
    texts, labels = tickets(200)
    expected = TextClassifier().fit(texts, labels).predict_proba(texts)
    assert_array_equal(TableClassifier().fit(texts, labels).predict_proba(texts), expected)
    assert TableRegressor().fit(texts, list(map(len, labels))).predict(texts[:3]).shape == (3,)


def test_several_labels():
    texts, lists = tagged(300)
    X = pd.DataFrame({"text": texts, "size": list(map(len, lists))})
    assert TableClassifier().fit(X, lists).score(X, lists) > 0.9


@pytest.mark.parametrize("columns", [["fee", "shop"], ["message", "fee", "shop"]])
@pytest.mark.parametrize("make", [TableClassifier, TableRegressor])
def test_refit_keeps_the_settings_and_columns(make, columns):
    (X, *ys), (X_new, *new_ys) = orders(), orders(seed=1)
    model = make().fit(X[columns], ys[make is TableClassifier])
    model.save("m")
    refitted = softmargin.load("m").refit(X_new, new_ys[make is TableClassifier])
    assert refitted.settings_ == model.settings_
    assert len(refitted.trials_) == 1
    assert refitted.feature_names_in_.tolist() == columns
    assert not np.array_equal(refitted.predict(X), model.predict(X))


def test_explain_names_every_kind_of_column():
    X, amounts, _ = orders()
    model = TableRegressor().fit(X, amounts)
    found = model.explain({"message": "login1", "fee": 70, "shop": "KÖLN"})
    assert {"login1", "fee", "shop = köln"} <= {term.text for term in found.terms}
    assert model.explain(X[1:2]).score == pytest.approx(model.predict(X[1:2])[0], abs=1e-5)


def test_pipelines_and_searches():
    X, amounts, y = orders(200)
    assert is_classifier(TableClassifier())
    assert is_regressor(TableRegressor())
    pipeline = make_pipeline(FunctionTransformer(), TableClassifier(characters=None))
    for search in (GridSearchCV, PathSearchCV):
        found = search(pipeline, {"tableclassifier__C": [1e-4, 3]}, cv=2).fit(X, y)
        assert found.best_params_ == {"tableclassifier__C": 3}
    assert_array_equal(pickle.loads(pickle.dumps(found)).predict(X), found.predict(X))
    assert cross_val_score(TableRegressor(), X, amounts, cv=2).min() > 0.6


def test_arrays_and_sparse_matrices():
    data = rings().sort_values("class")
    X, y = data[["x", "z"]].to_numpy(), data["class"]
    model = make_pipeline(StandardScaler(), TableClassifier()).fit(X, y)
    assert model.score(X, y) > 0.95
    assert_array_equal(model[-1].predict(model[0].transform(X).tolist()), model.predict(X))
    with pytest.raises(ValueError, match="3 columns, but the model reads 2"):
        model[-1].predict(np.ones((4, 3)))
    X, y = documents(300, 500)
    assert TableClassifier().fit(X, y).n_features_in_ == 500


def test_a_categorical_column_of_numbers_is_not_a_quantity():
    codes = np.arange(300) % 5
    X = pd.DataFrame({"zone": pd.Categorical(codes), "noise": np.sin(np.arange(300))})
    model = TableClassifier(kernel="linear").fit(X, codes % 2)
    assert model.score(X.astype({"zone": float}), codes % 2) == 1


def test_categories_match_in_any_unicode_form_and_gaps_are_counted():
    X, _, y = orders()
    X.assign(label=y).to_csv("t.csv", index=False)
    assert run("train t.csv --feature fee --feature shop").code == 0
    model, decomposed = softmargin.load("t.model"), X.shop.str.normalize("NFD")
    assert unicodedata.normalize("NFD", "Köln") in set(decomposed)
    assert_allclose(model.predict_proba(X.assign(shop=decomposed)), model.predict_proba(X))
    X.assign(label=y, shop="Riga", fee=None).to_csv("new.csv", index=False)
    for command in ("predict", "evaluate"):
        message = run(f"{command} t.model new.csv").err
        assert "are missing: 400 in 'fee'" in message
        assert "unknown to the model: 400 in 'shop'" in message


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (TableClassifier(text="message"), "list of column names"),
        (TableClassifier(text=["absent"]), "no column 'absent'"),
        (TableClassifier(text=["shop"], features=["shop"]), "named twice"),
        (TableClassifier(degree=2), 'needs `kernel="poly"`'),
        (TableRegressor(), "must hold numbers"),
    ],
)
def test_mistakes_are_named(model, message):
    X, _, y = orders(50)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


def test_a_table_with_names_and_stray_columns_trains_unasked():
    data = rings(100).assign(Name=[f"Ash, Mx. Elm Oak{n}" for n in range(100)])
    data.rename(columns={"class": "Survived"}).to_csv("t.csv", index=False)
    assert run("train t.csv --label Survived --json").json["data"]["not_used"] == "Name"
    assert (
        run("train t.csv --label Survived --ignore z --ignore Name --json").json["data"]["numbers"]
        == "x"
    )
    stray = table(100)[["Category", "Message"]].set_axis(["v1", "v2"], axis=1)
    stray.assign(**{"": ["and so on", *[""] * 99]}).to_csv("t.csv", index=False)
    assert run("train t.csv --json").json["data"]["text"] == "v2"


def one_cause(rows=300):
    random = np.random.default_rng(0)
    cause = random.normal(size=rows)
    return cause, random.normal(size=rows), cause > 0


def zip_codes(rows=600):
    codes = 10_000 + np.random.default_rng(0).integers(40, size=rows)
    return pd.DataFrame({"zip": codes, "fee": one_cause(rows)[0]}), codes % 2


def test_a_category_stays_one_when_refitted_on_numbers():
    X, y = zip_codes()
    model = TableClassifier().fit(X.astype({"zip": "category"}), y)
    assert model.refit(X, y).score(X, y) == 1


def test_codes_in_strings_are_categories():
    X, y = zip_codes()
    assert TableClassifier().fit(X.astype({"zip": str}), y).score(X, y) == 1


@pytest.mark.parametrize("container", [pd.DataFrame, as_polars, as_arrow])
@pytest.mark.parametrize("unit", ["s", "us"])
def test_a_duration_is_a_number_in_any_unit(container, unit):
    cause, noise, y = one_cause()
    X = pd.DataFrame({"wait": (1e4 + 1e3 * cause).astype("m8[s]"), "noise": noise})
    model = TableClassifier().fit(X.astype({"wait": "m8[ns]"}), y)
    assert model.score(container(X.astype({"wait": f"m8[{unit}]"})), y) > 0.97
    assert model.score({"wait": list(X.wait), "noise": noise}, y) > 0.97


def test_a_measurement_is_no_identifier_whatever_its_name():
    cause, noise, y = one_cause()
    X = pd.DataFrame({"body mass index": cause, "store_id": pd.Categorical(1 * (noise > 0))})
    assert list(TableClassifier().fit(X, y).feature_names_in_) == list(X)


def test_the_index_that_arrow_keeps_is_no_feature():
    cause, noise, _ = one_cause()
    X = pd.DataFrame({"a": cause, "b": noise}, pd.Index(np.arange(300) * 7, name="key"))
    model = TableClassifier().fit(as_arrow(X), np.arange(300) // 150)
    assert list(model.feature_names_in_) == ["a", "b"]


@pytest.mark.parametrize("container", [pd.DataFrame, as_polars, as_arrow])
def test_copies_are_found_between_kinds_of_table(container):
    X, _, y = orders()
    X.loc[399, "message"] = None
    model = TableClassifier().fit(X, y)
    report = softmargin.selection.evaluate(
        model, as_polars(X[:100]), y[:100], X_train=container(X), y_train=y
    )
    assert report.repeats.rows == 100


def test_a_text_classifier_keeps_its_columns_when_refitted():
    X, _, y = orders()
    model = TextClassifier().fit(X[["message"]], y, time=False).refit(X.assign(answer=y), y)
    assert list(model.feature_names_in_) == ["message"]


@pytest.mark.parametrize("container", [pd.DataFrame, as_polars, as_arrow])
def test_lists_are_text_and_dates_are_time(container):
    cause, _, y = one_cause()
    tags = [["new", "up" if is_up else "down"] for is_up in y]
    days = pd.date_range("2024-01-01", periods=300)
    X = pd.DataFrame({"tags": tags, "a": days, "b": days, "cause": cause})
    for name, kind in {"tags": "lists", "a": "dates"}.items():
        with pytest.raises(ValueError, match=f"{name!r} holds {kind}"):
            TableClassifier(features=[name]).fit(container(X), y, time=False)
    model = TableClassifier(text=X.columns[:1]).fit(X, y, time="b")
    assert "The column 'b' orders the rows in time." in model.notes_
    assert model.score(container(X), y) == 1


def test_a_column_that_has_changed_gets_a_warning():
    X, _, y = orders()
    model = TableClassifier().fit(X, y)
    with pytest.warns(UserWarning, match="400 of 400 values in 'shop' are unknown"):
        model.predict(X.assign(shop="Riga"))
    with pytest.warns(UserWarning, match="400 of 400 values in 'fee' are missing"):
        model.predict(X.assign(fee=None))


def test_an_array_keeps_its_width_though_a_column_is_not_used():
    cause, noise, y = one_cause()
    X = np.c_[cause, noise, np.full(300, np.nan)]
    TableClassifier().fit(X, y).save("model")
    model = softmargin.load("model")
    assert model.score(X, y) > 0.97
    with pytest.raises(ValueError, match="X has 2 columns, but the model reads 3"):
        model.predict(X[:, :2])


def test_records_are_rows():
    X, _, y = orders()
    model = TableClassifier().fit(X.to_dict("records"), y)
    assert_array_equal(model.predict(X.to_records()), TableClassifier().fit(X, y).predict(X))


def test_marks_of_labels_may_have_several_types():
    cause, noise, y = one_cause()
    marks = pd.DataFrame({"up": y, "loud": 1 * (noise > 0)})
    X = np.c_[cause, noise]
    assert TableClassifier().fit(X, marks).score(X, marks) > 0.97
