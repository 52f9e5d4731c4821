"""Operating points, validation files, suspects, retraining and comparing, by the command."""

import numpy as np
import pandas as pd
import pytest
from commands import rings, run, table
from scipy import stats
from sklearn.metrics import f1_score
from texts import alarms, tagged

import softmargin


def write(name, rows):
    pd.DataFrame(dict(zip(("text", "label"), rows, strict=True))).to_csv(name, index=False)


@pytest.fixture
def alarm_model(folder):
    write("old.csv", alarms(3000))
    write("new.csv", alarms(6000, seed=1))
    return run("train old.csv --characters none --report report.html")


def test_train_says_its_aim_and_draws_the_rare_class(alarm_model, folder):
    assert "Aim:        macro-F1" in alarm_model.err
    assert "because always answering 'fine'" in alarm_model.err
    page = (folder / "report.html").read_text()
    assert "Precision against recall" in page
    assert "worse than the baseline" not in page


def test_predict_and_evaluate_keep_the_same_promises(alarm_model, folder):
    truth = pd.read_csv("new.csv").label
    flagged = pd.DataFrame(run("predict old.model new.csv --recall fraud=0.8 --top-k 1").rows)
    found = (flagged.label == "fraud")[truth == "fraud"].mean()
    [promise] = run("evaluate old.model new.csv --recall fraud=0.8 --json").json["report"][
        "promises"
    ]
    assert promise["delivered"] == pytest.approx(found)
    assert found > 0.75

    given = pd.DataFrame(run("predict old.model new.csv --precision 0.98").rows).label
    result = run("evaluate old.model new.csv --precision 0.98 --report page.html")
    assert f"{(given == truth)[given != ''].mean():.4f}" in result.out
    assert "Promises" in (folder / "page.html").read_text()
    assert run("predict old.model --precision 0.6", stdin="\nпривет\nw1\n").out.split()[1:] == [
        '""',
        '""',
        "fine",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--recall fraud", "as in LABEL=0.9, not 'fraud'"),
        ("--recall fraud=90", "between 0 and 1"),
        ("--recall spam=0.9", "'spam' is not one of the model's classes"),
        ("--allow-empty", "--allow-empty is for a model of several labels"),
    ],
)
def test_bad_demands(trained, options, message):
    result = run(f"predict tickets.model tickets.csv {options}")
    assert result.code
    assert message in result.err


def test_class_weights_name_labels_as_the_file_spells_them(folder):
    texts, labels = alarms(600)
    write("data.csv", (texts, np.where(labels == "fraud", "1.0", "0.0")))
    assert run("train data.csv --characters none --class-weight 1.0=20").code == 0
    model = softmargin.load("data.model")
    assert model.class_weight == model.settings_["class_weight"] == {1: 20}
    assert run("predict data.model data.csv --recall 1=0.5").code == 0


def test_validation_file(folder):
    table().to_csv("data.csv", index=False)
    own = table(700)[400:]
    own.loc[400:449, "Category"] = "oos"
    own.to_csv("own.csv", index=False)
    result = run("train data.csv --validation own.csv")
    assert "Validation: 300 rows of own.csv" in result.err
    assert "50 of 300 validation rows have a label that training lacks" in result.err
    model, data = softmargin.load("data.model"), table()
    twin = softmargin.TextClassifier().fit(
        data[["Message"]], data.Category, validation=(own, own.Category)
    )
    assert model.abstention(0.7) == twin.abstention(0.7)
    assert "is also an input" in run("train data.csv --validation own.csv -o own.csv").err


def test_suspects_are_written_as_text(folder):
    data = table()
    row = data.index[data.Category == "login"][0]
    data.loc[row, ["Message", "Category"]] = f"=1+1 {data.Message[row]}", "billing"
    data.to_csv("data.csv", index=False)
    for _ in range(2):
        assert run("train data.csv --suspects suspects.csv").code == 0
    first = pd.read_csv("suspects.csv").iloc[0]
    assert (first.place, first.label, first.suggested) == (f"line {row + 2}", "billing", "login")
    assert first.text.startswith("'=1+1")
    table().to_csv("other.csv")
    assert "is not a list of suspects" in run("train data.csv --suspects other.csv").err


@pytest.mark.parametrize("kind", ["text", "rings"])
def test_settings_from_an_older_model_need_no_search(folder, kind):
    data, options = table(size=np.arange(400) % 7), "--text Message --feature size -C 0.3"
    if kind == "rings":
        data, options = rings(), ""
    data[:300].to_csv("old.csv", index=False)
    data.to_csv("new.csv", index=False)
    assert (
        run(f"train old.csv {options}").code
        == run("train new.csv --settings-from old.model").code
        == 0
    )
    old, new = softmargin.load("old.model"), softmargin.load("new.model")
    assert (new.settings_, len(new.trials_)) == (old.settings_, 1)
    assert list(new.feature_names_in_) == list(old.feature_names_in_)
    assert run("train new.csv --settings-from old.model -C 9 --json").json["settings"]["C"] == 9


def test_compare(folder):
    data = table(1500)
    for name, rows in {"few": data[:24], "many": data[:700], "test": data[700:]}.items():
        rows.to_csv(f"{name}.csv", index=False)
    guesses = []
    for name in ("few", "many"):
        run(f"train {name}.csv --characters none")
        guesses.append(softmargin.load(f"{name}.model").predict(data[700:]))
    before, after = (1.0 * (own != data.Category[700:]) for own in guesses)

    found = run("compare few.model many.model test.csv --json -o changed.csv").json
    assert found["first"]["report"]["loss"] == pytest.approx(before.mean())
    assert found["differences"]["loss"]["value"] == pytest.approx(after.mean() - before.mean())
    expected = stats.ttest_rel(after, before).confidence_interval()
    assert found["differences"]["loss"]["interval"] == pytest.approx(expected, abs=0.004)
    lines = {f"line {row + 2}" for row in np.flatnonzero(guesses[0] != guesses[1])}
    assert (
        {row["place"] for row in found["changed"]} == set(pd.read_csv("changed.csv").place) == lines
    )
    assert "the second is better" in run("compare few.model many.model test.csv").out
    same = run("compare many.model many.model many.csv")
    assert "these rows cannot tell" in same.out
    assert "many.model: The model was trained on about 100%" in same.err


def test_compare_judges_a_model_for_rare_classes_by_macro_f1(alarm_model):
    run("train old.csv --characters none --aim accuracy -o plain.model")
    found = run("compare plain.model old.model new.csv --json").json
    value, (low, high) = found["differences"]["macro_f1"].values()
    before, after = (found[side]["report"]["metrics"]["macro_f1"] for side in ("first", "second"))
    assert value == pytest.approx(after - before)

    new, rng = pd.read_csv("new.csv"), np.random.default_rng(0)
    truth = (new.label == "fraud").to_numpy()
    flags = [softmargin.load(f"{n}.model").predict(new.text) == "fraud" for n in ("plain", "old")]
    draws = [
        np.diff([f1_score(truth[rows], own[rows], average="macro") for own in flags])
        for rows in rng.integers(len(new), size=(100, len(new)))
    ]
    assert high - low == pytest.approx(2 * 1.96 * np.std(draws), rel=0.25)
    for name, aim in {"plain": "accuracy", "old": "macro-F1"}.items():
        assert (
            run(f"train old.csv --settings-from {name}.model -o again.model --json").json["aim"]
            == aim
        )


def test_settings_from_keeps_the_split_and_refuses_another_task(folder):
    table(user=np.arange(400) % 50, week=np.arange(400) // 8).to_csv("data.csv", index=False)
    first = run("train data.csv --group user --time week --json").json["data"]
    assert run("train data.csv --settings-from data.model --json").json["data"] == first
    result = run(
        "train data.csv --settings-from data.model --label week --task regression --no-time"
    )
    assert "data.model has settings for classification" in result.err


def test_compare_estimates_and_lists(folder):
    data = rings().assign(y=lambda own: own.z * 100 + own.x / 1e4)[["x", "z", "y"]]
    data.to_csv("numbers.csv", index=False)
    run("train numbers.csv --label y -o loose.model --kernel linear -C 0.001")
    run("train numbers.csv --label y")
    assert "the first is better" in run("compare numbers.model loose.model numbers.csv").out

    texts, labels = tagged(400)
    write("tags.csv", (texts, list(map(str, labels))))
    run("train tags.csv --characters none --report tags.html")
    assert "0 answers changed" in run("compare tags.model tags.model tags.csv").out
    assert "similarly sure labels" in (folder / "tags.html").read_text()
    assert "is for regression, but" in run("compare loose.model tags.model tags.csv").err
