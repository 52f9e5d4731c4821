"""Whether precision, thresholds, probabilities and the label check hold on new rows.

Each set's rows are pooled and shuffled, so that the test rows are drawn like the training rows.
"""

import time

import numpy as np
import pytest
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, precision_recall_curve
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import MultiLabelBinarizer
from timing import RESULTS, best_time

from softmargin import TextClassifier
from softmargin.selection import evaluate
from softmargin.tuning.label_issues import LabelCheck

SETS = [
    "20news",
    "banking77",
    "clinc150",
    "hwu64",
    "imdb50k",
    "tweeteval_emotion",
    "wordnet",
    "zh_shopping10",
]
RARE = {"imdb50k": "neg", "wordnet": "noun.artifact", "tweeteval_emotion": "joy"}
CUTS = [f"{name}@{share}" for name in RARE for share in (0.02, 0.1)]
MAX_ROWS, TRAINED = 70_000, 0.65


@pytest.fixture
def drawn(load):
    def draw(case, seed=0):
        """A case such as imdb50k@0.02 tells one class, cut to that share, from all the others."""
        name, _, share = case.partition("@")
        train, y, test, y_test = load(f"{name}:text")
        texts, y = np.array(train + test, object), np.concatenate([y, y_test])
        random = np.random.default_rng(seed)
        rows = random.permutation(np.flatnonzero(y != "oos"))[:MAX_ROWS]
        if share:
            y = np.where(y == RARE[name], "rare", "usual")
            is_rare, odds = y[rows] == "rare", float(share) / (1 - float(share))
            rows = random.permutation(rows[~is_rare | (is_rare.cumsum() <= odds * sum(~is_rare))])
        train, test = np.split(rows, [int(TRAINED * len(rows))])
        return list(texts[train]), y[train], list(texts[test]), y[test]

    return draw


@pytest.mark.parametrize("case", SETS + CUTS)
def test_precision(drawn, case):
    texts, y, *test = drawn(case)
    model, cells = TextClassifier().fit(texts, y), []
    for precision in (0.9, 0.95):
        report = evaluate(model, *test, precision=precision)
        overall, *classes = report.promises
        judged = [promise.is_kept for promise in classes if promise.rows >= 30]
        cells.append(
            f"{overall.delivered:.3f} on {report.metrics['coverage']:.0%}, "
            f"{judged.count(False)} of {len(judged)} classes short"
        )
        assert overall.delivered >= precision - 0.02
    RESULTS.append([f"precision {case}", *cells])


@pytest.mark.parametrize("case", CUTS)
def test_rare_class(drawn, case):
    found = []
    for seed in range(3):
        texts, y, test, y_test = drawn(case, seed)
        model, plain = (TextClassifier(aim=aim).fit(texts, y) for aim in ("auto", "accuracy"))
        precisions, recalls, _ = precision_recall_curve(
            y_test, model.predict_proba(test)[:, 0], pos_label="rare"
        )
        best = np.max(2 * precisions * recalls / (precisions + recalls).clip(1e-9))
        own = [f1_score(y_test, m.predict(test), pos_label="rare") for m in (model, plain)]
        found.append([*own, best])
    own, by_accuracy, best = np.mean(found, axis=0)
    cells = [
        f"F1 {own:.3f}",
        f"best {best:.3f}",
        f"{own / best:.0%}",
        f"accuracy's {by_accuracy:.3f}",
    ]
    RESULTS.append([f"rare class {case}", *cells, f"{sum(y_test == 'rare')} test rows"])


@pytest.mark.parametrize("name", ["cooking", "reuters21578"])
def test_calibration_of_several_labels(drawn, name):
    texts, y, test, y_test = drawn(name)
    model = TextClassifier().fit(texts, [labels.split("|") for labels in y])
    binarizer = MultiLabelBinarizer(classes=model.classes_)
    truth = binarizer.fit_transform(labels.split("|") for labels in y_test).ravel()
    stated = model.predict_proba(test).ravel()
    tenths = np.minimum(10 * stated, 9).astype(int)
    counts = np.bincount(tenths)
    gaps = (np.bincount(tenths, truth - stated) / counts.clip(1))[counts >= 100]
    RESULTS.append([f"calibration {name}", " ".join(f"{gap:+.3f}" for gap in gaps)])


@pytest.mark.parametrize("case", ["imdb50k", "banking77", "hwu64", "imdb50k@0.02", "wordnet@0.1"])
def test_label_check(drawn, case, monkeypatch):
    """cleanlab gets the better of its two lists. Ours is a step of `fit`, which is timed too."""
    own_times, issues = [], LabelCheck.issues

    def timed(check):
        seconds, found = best_time(lambda: issues(check), patience=1e-9)
        own_times.append(seconds)
        return found

    monkeypatch.setattr(LabelCheck, "issues", timed)
    texts, labels, _, _ = drawn(case)
    classes, y = np.unique(labels, return_inverse=True)
    random = np.random.default_rng(1)
    is_flipped = random.random(len(y)) < 0.02
    y = (y + is_flipped * random.integers(1, len(classes), len(y))) % len(classes)
    count, started = is_flipped.sum(), time.perf_counter()
    suspects = TextClassifier().fit(texts, y).likely_mislabelled(count)
    seconds, started = time.perf_counter() - started, time.perf_counter()
    X = TfidfVectorizer(sublinear_tf=True).fit_transform(texts)
    peer = LogisticRegression(C=10, max_iter=300)
    probabilities = cross_val_predict(peer, X, y, method="predict_proba", n_jobs=-1)
    lists = [
        find_label_issues(y, probabilities, return_indices_ranked_by="self_confidence", n_jobs=1),
        get_label_quality_scores(y, probabilities).argsort(),
    ]
    theirs = max(is_flipped[rows[:count]].sum() for rows in lists)
    RESULTS.append(
        [
            f"label check {case}",
            f"{is_flipped[[suspect.row for suspect in suspects]].sum()} of {count}",
            f"in {own_times[0]:.2f} s of a fit's {seconds:.2f} s",
            f"cleanlab {theirs} in {time.perf_counter() - started:.2f} s",
        ]
    )
