"""Labels that are coin flips never score above chance."""

import numpy as np
import pandas as pd
import pytest
from commands import run, table
from hypothesis import given, settings
from hypothesis import strategies as st

import softmargin
from softmargin import TableClassifier, TextClassifier
from softmargin.io import write_svmlight
from softmargin.selection import evaluate

pytestmark = pytest.mark.usefixtures("folder")
ROWS = 400
COLUMNS = {
    "text": "--text text",
    "text and a number": "--text text --feature x0",
    "text and a counter": "--text text --feature counter",
    "numbers": " ".join(f"--feature x{n}" for n in range(6)) + " --kernel rbf -C 100 --gamma 5",
    "numbers and a counter": "--feature x0 --feature x1 --feature x2 --feature counter --gamma 5",
    "category": "--feature code",
}


def coin_flips(seed):
    random = np.random.default_rng(seed)
    words = random.integers(0, 3000, (ROWS, 6))
    data = pd.DataFrame(random.normal(size=(ROWS, 6)).round(3)).add_prefix("x")
    return data.assign(
        text=[" ".join(f"w{word}" for word in row) for row in words],
        code=[f"c{n}" for n in range(ROWS)],
        label=random.choice(["heads", "tails"], ROWS),
    )


def copied(data, seed, *, is_respaced, order, is_dated):
    random = np.random.default_rng(seed)
    data = data.loc[data.index.repeat(random.integers(2, 5, len(data)))].reset_index(drop=True)
    if is_respaced:
        spaces = random.choice([" ", "  ", "\t", " , "], len(data))
        data["text"] = [t.replace(" ", s).title() for t, s in zip(data.text, spaces, strict=True)]
    if is_dated:
        days = pd.to_timedelta(random.permutation(len(data)), "D")
        data["date"] = pd.Timestamp("2020-01-01") + days
    data["counter"] = random.permutation(len(data))
    return {
        "as made": data,
        "shuffled": data.sample(frac=1, random_state=seed),
        "by label": data.sort_values("label"),
    }[order]


def assert_is_chance(accuracy, rows):
    assert accuracy < 0.5 + 4 * 0.5 / np.sqrt(rows)


@settings(max_examples=30)
@given(
    st.integers(0, 999),
    st.sampled_from(list(COLUMNS)),
    st.booleans(),
    st.sampled_from(["as made", "shuffled", "by label"]),
    st.booleans(),
)
def test_copies_never_flatter_a_model(seed, columns, is_respaced, order, is_dated):
    data = copied(coin_flips(seed), seed, is_respaced=is_respaced, order=order, is_dated=is_dated)
    data.to_parquet("t.parquet")
    quick = "--characters none" if "text" in columns else ""
    report = run(f"train t.parquet --json {COLUMNS[columns]} {quick}").json["report"]
    assert report["repeats"]["rows"] == 0
    assert_is_chance(1 - report["loss"], report["rows"])
    model = softmargin.load("t.model")
    assert model.validation_score_ < 0.8
    assert model.abstention(0.95).coverage < 0.3


def test_validation_rows_that_differ_from_training_rows_only_in_a_counter_are_copies():
    data = copied(coin_flips(0), 0, is_respaced=False, order="shuffled", is_dated=False)
    data[["x0", "x1", "counter", "label"]].to_csv("t.csv", index=False)
    data[["x0", "x1", "label"]].assign(counter=data.counter + 0.5).to_csv("v.csv", index=False)
    result = run("train t.csv --validation v.csv --feature x0 --feature x1 --feature counter")
    assert "Every validation row is a copy" in result.err


@pytest.mark.parametrize("label", ["x0 > 2.3", "price > 400"])
@pytest.mark.parametrize("features", ["price x0", "price tax x0 x1 x2"])
def test_rows_with_one_price_are_not_copies(features, label):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(3000, 3))).add_prefix("x")
    data["price"] = random.integers(0, 800, len(data)) + 0.5
    data = data.assign(tax=data.price / 5, label=data.eval(label))[[*features.split(), "label"]]
    data[:2000].to_csv("t.csv", index=False)
    data[2000:].to_csv("v.csv", index=False)
    notes = run("train t.csv --validation v.csv --kernel linear -C 1 --json").json["notes"]
    assert not any("copies" in note for note in notes)


@pytest.mark.parametrize(("columns", "share"), [(["x0"], 0.5), (["x0", "x1"], 0.03)])
def test_copies_show_by_their_labels_or_by_their_columns(columns, share):
    data = pd.concat([coin_flips(0)[columns].assign(label=np.arange(ROWS) < share * ROWS)] * 3)
    data["x0"] += np.tile(np.arange(ROWS) * 1e-6, 3)
    data["counter"] = np.random.default_rng(0).random(len(data))
    model = TableClassifier(kernel="linear", C=1).fit(data[[*columns, "counter"]], data.label)
    assert any("800 of 1,200 rows are copies" in note for note in model.notes_)


def test_copies_in_an_svmlight_file():
    data = coin_flips(0)
    X, y = data.filter(regex=r"x\d").to_numpy(), (data.label == "heads") * 1
    write_svmlight(np.tile(X, (3, 1)), np.tile(y, 3), "t.svm")
    report = run("train t.svm --json --kernel rbf -C 100 --gamma 5").json["report"]
    assert_is_chance(1 - report["loss"], report["rows"])


@pytest.mark.parametrize("index", [None, "position"])
def test_a_stored_index_is_no_feature(index):
    data = coin_flips(1).sort_values("label", ignore_index=True).sample(frac=1, random_state=0)
    data = data.drop(columns=["text", "code"]).rename_axis(index)
    data.to_parquet("t.parquet")
    result = run("train t.parquet --json").json
    assert result["data"]["numbers"] == "x0, x1, x2, x3, x4, x5"
    assert_is_chance(1 - result["report"]["loss"], result["report"]["rows"])


@pytest.mark.parametrize("name", ["", "index", "rownames", "level_0"])
def test_a_written_index_is_no_feature_even_if_it_repeats(name):
    data = coin_flips(1).sort_values("label", ignore_index=True)[["x0", "x1", "label"]]
    data.sample(frac=1, replace=True, random_state=0).to_csv("t.csv", index_label=name)
    assert run("train t.csv --json").json["data"]["numbers"] == "x0, x1"


def test_many_copies_of_a_text_stay_together_whatever_their_other_columns():
    data = pd.concat([coin_flips(3)[:100]] * 25).assign(age=np.arange(2500) % 61)
    data.to_csv("t.csv", index=False)
    assert run("train t.csv --feature age --json").json["report"]["rows"] == 10


def test_independent_rows_of_a_few_categories_are_not_copies():
    random = np.random.default_rng(0)
    data = pd.DataFrame({f"c{n}": random.poisson(0.6, 1800) for n in range(4)})
    data["label"] = (data.c0 > 0) ^ (random.random(1800) < 0.2)
    data[:900].to_csv("t.csv", index=False)
    data[900:].to_csv("new.csv", index=False)
    assert run("train t.csv --json").json["report"]["rows"] == 90
    assert "trained on" not in run("evaluate t.model new.csv").err


def test_an_arrow_table_s_index_is_no_feature():
    import pyarrow

    data = coin_flips(1).sort_values("label", ignore_index=True).sample(frac=1, random_state=0)
    model = TableClassifier().fit(pyarrow.table(data[["x0", "x1"]]), data.label)
    assert model.feature_names_in_.tolist() == ["x0", "x1"]


def test_blank_texts_are_counted_and_are_not_copies():
    data = table(400)
    data.loc[::2, "Message"] = " "
    data.to_csv("t.csv", index=False)
    result = run("train t.csv --json").json
    assert "200 of 400 rows have a blank text." in result["notes"]
    assert result["report"]["rows"] == 40


@pytest.mark.parametrize("copies", [1, 3])
def test_rows_that_repeat_by_nature_are_all_judged(copies):
    random = np.random.default_rng(0)
    data = pd.DataFrame({"deck": random.choice(list("abc"), 1000), "adult": np.arange(1000) % 2})
    data["label"] = (data.deck == "a") ^ (random.random(1000) < 0.2)
    pd.concat([data] * copies).to_csv("t.csv", index=False)
    report = run("train t.csv --json").json["report"]
    assert report["rows"] == pytest.approx(100, abs=3)
    assert report["loss"] == pytest.approx(0.2, abs=0.1)


def test_evaluating_on_the_training_rows_says_so():
    data = table(3400)
    data[:3000].to_csv("t.csv", index=False)
    data[3000:].to_csv("new.csv", index=False)
    assert run("train t.csv --characters none -C 1").code == 0
    assert "trained on about 100% of these rows" in run("evaluate t.model t.csv").err
    assert "trained on" not in run("evaluate t.model new.csv").err
    model = TextClassifier(characters=None, C=1).fit(data.Message[:200], data.Category[:200])
    with pytest.warns(UserWarning, match="trained on about 50% of these rows"):
        evaluate(model, data.Message[:400], data.Category[:400])


def test_a_category_that_one_row_has_is_not_stored():
    data = coin_flips(2).assign(code=["hunter2secret", *np.resize(["a", "b"], ROWS - 1)])
    data = pd.concat([data, data[:1]])
    TableClassifier(features=["x0", "code"]).fit(data, data.label).save("m")
    with open("m", "rb") as file:
        assert b"hunter2" not in file.read()
