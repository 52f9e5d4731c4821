"""Whole processes, against scripts on pandas and scikit-learn."""

import subprocess
import sys

import pandas as pd
import pytest

COMMAND = [sys.executable, "-m", "softmargin"]
TRAIN = """
import joblib, pandas
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

data = pandas.read_csv("train.csv", keep_default_na=False)
words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True)
model = make_pipeline(make_union(words, characters), LinearSVC(C=0.5))
joblib.dump(model.fit(data.text, data.label), "peer.joblib")
"""
PREDICT = """
import sys, joblib, pandas

data = pandas.read_csv("new.csv", keep_default_na=False)
labels = joblib.load("peer.joblib").predict(data.text)
pandas.DataFrame({"label": labels}).to_csv(sys.stdout, index=False)
"""


def process(folder, *command, stdin=b""):
    return lambda: subprocess.run(command, cwd=folder, input=stdin, capture_output=True, check=True)


@pytest.mark.parametrize("corpus", ["20news", "banking77"])
def test_commands(race, load, corpus, tmp_path):
    texts, y, test, _ = load(f"{corpus}:text")
    pd.DataFrame({"text": texts, "label": y}).to_csv(tmp_path / "train.csv", index=False)
    ours, _ = race.run(process(tmp_path, *COMMAND, "train", "train.csv"))
    theirs, _ = race.time(process(tmp_path, sys.executable, "-c", TRAIN))
    race.report(ours, {"script": theirs}, part=" train")

    loading = {
        "import sklearn.svm": race.time(
            process(tmp_path, sys.executable, "-c", "import sklearn.svm")
        )[0]
    }
    race.report(race.time(process(tmp_path, *COMMAND, "--help"))[0], loading, part=" --help")
    one_line = process(tmp_path, *COMMAND, "predict", "train.model", stdin=b"where is my card\n")
    race.report(race.time(one_line)[0], loading, part=" predict one line")

    if corpus == "banking77":
        pd.DataFrame({"text": (test * 65)[:200_000]}).to_csv(tmp_path / "new.csv", index=False)
        ours, result = race.time(process(tmp_path, *COMMAND, "predict", "train.model", "new.csv"))
        theirs, _ = race.time(process(tmp_path, sys.executable, "-c", PREDICT))
        assert result.stdout.count(b"\n") == 200_001
        race.report(ours, {"script": theirs}, part=" predict 200,000 texts")
