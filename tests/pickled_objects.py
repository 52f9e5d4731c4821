"""What users keep with pickle or joblib because `save` cannot, and what they can see of it.

Run this file with a release first on the path, and with the oldest scikit-learn, NumPy and SciPy
that it supports, to add the files that are missing. Never replace a kept file.
"""

import json
import pickle
from tempfile import TemporaryDirectory

import joblib
import numpy as np
from saved_models import CSR, FOLDER, NAMES, PICKLES, TARGETS, TEXTS, X, Y, fitted, plain, visible
from sklearn.pipeline import make_pipeline

from softmargin import SVC, LinearSVC, TextClassifier, load
from softmargin.cli import main
from softmargin.io import write_svmlight
from softmargin.selection import PathSearchCV, evaluate, evaluate_predictions, split
from softmargin.text import CountVectorizer, TfidfVectorizer

DOCUMENTS = [f"{TEXTS[k]} {i}" for i, k in enumerate(Y)]
SVMLIGHT_MODEL = FOLDER / "TableModel-svmlight.model"  # the same model as the pickle's
WORDS = ["ab", "abc", "b", "xy", "xyz", "yz"]


def shared_letters(left, right):
    return np.array([[len(set(a) & set(b)) for b in right] for a in left], float)


def dot(left, right):
    return left @ right.T


class Stiff(SVC):
    """Lists only one of the parameters."""

    def __init__(self, C=100):
        super().__init__(C=C)


class Reversing(CountVectorizer):
    def build_preprocessor(self):
        return lambda document: document[::-1]


def from_svmlight(path=None):
    with TemporaryDirectory() as folder:
        write_svmlight(CSR, Y, f"{folder}/data.svm")
        path = path or f"{folder}/m"
        assert main(["train", f"{folder}/data.svm", "-o", str(path)]) == 0
        return load(path)


def with_a_wrong_label():
    return TextClassifier().fit(DOCUMENTS * 2, NAMES[np.r_[Y, (Y[0] + 1) % 3, Y[1:]]])


def pipeline():
    return make_pipeline(TfidfVectorizer(), LinearSVC(probability=True))


def on(rows):
    return lambda model: visible(model, rows)


def of_pipeline(model):
    return {"labels": model.predict(DOCUMENTS), "probabilities": model.predict_proba(DOCUMENTS)}


def of_search(search):
    scores = search.cv_results_["mean_test_score"]
    return of_pipeline(search) | {"best": search.best_params_, "scores": scores}


def of_report(report):
    assert report.to_text()
    assert report.to_html()
    found = report.to_dict()
    # Release 0.1.0 had neither.
    del found["baseline"]["metrics"]
    for figures in found["classes"]:
        del figures["errors"]
    figures = {name: json.dumps(value) for name, value in found.items()}
    return figures | {"metrics": report.metrics, "matrix": report.confusion_matrix}


def of_results(results):
    return {
        f"{at} {name}": value
        for at, result in enumerate(results)
        for name, value in result._asdict().items()
    }


# By file name: a maker of the object, and a function that gives what can be seen of it.
OBJECTS = {
    "Pipeline.joblib": (lambda: pipeline().fit(DOCUMENTS, NAMES[Y]), of_pipeline),
    "Pipeline-tuned.joblib": (
        lambda: make_pipeline(TextClassifier()).fit(DOCUMENTS, NAMES[Y]),
        of_pipeline,
    ),
    "PathSearchCV.joblib": (
        lambda: PathSearchCV(pipeline(), {"linearsvc__C": [0.1, 1]}, cv=2).fit(DOCUMENTS, Y),
        of_search,
    ),
    "SVC-callable.pickle": (lambda: SVC(kernel=dot).fit(X, Y), on(X)),
    "SVC-callable-on-words.pickle": (
        lambda: SVC(kernel=shared_letters).fit(WORDS, [0, 0, 0, 1, 1, 1]),
        on(WORDS),
    ),
    "SVC-subclass.pickle": (lambda: Stiff().fit(X, Y), on(X)),
    "SVC-unfitted.pickle": (lambda: SVC(C=3), lambda model: model.get_params()),
    "TfidfVectorizer-callable.pickle": (
        lambda: TfidfVectorizer(tokenizer=str.split).fit(TEXTS),
        on(TEXTS),
    ),
    "CountVectorizer-subclass.pickle": (lambda: Reversing().fit(TEXTS), on(TEXTS)),
    "TableModel-svmlight.pickle": (from_svmlight, on(CSR)),
    "Report.pickle": (
        lambda: evaluate(SVC(C=0.3).fit(X[:12], Y[:12]), X[6:], Y[6:], X[:12], Y[:12]),
        of_report,
    ),
    "Report-regression.pickle": (lambda: evaluate_predictions(TARGETS, TARGETS / 2), of_report),
    "Split.pickle": (
        lambda: split(Y, random_state=0),
        lambda parts: parts._asdict() | {"left": parts.n_left_out, "new": parts.unseen_classes},
    ),
    "Explanation.pickle": (
        lambda: fitted("TextClassifier").explain(TEXTS[0]),
        lambda found: {"score": found.score, "label": found.label} | of_results(found.terms[:3]),
    ),
    "Suspect.pickle": (lambda: with_a_wrong_label().likely_mislabelled(), of_results),
    "Term.pickle": (lambda: fitted("TextClassifier").top_terms(2)["ant"], of_results),
    "Abstention.pickle": (lambda: [with_a_wrong_label().abstention(0.6)], of_results),
}


def kept(name):
    path = PICKLES / name
    return joblib.load(path) if path.suffix == ".joblib" else pickle.loads(path.read_bytes())


def add_missing():
    if not SVMLIGHT_MODEL.exists():
        from_svmlight(SVMLIGHT_MODEL)
    for name, (make, see) in OBJECTS.items():
        if not (path := PICKLES / name).exists():
            made = make()
            expected = {key: plain(value) for key, value in see(made).items()}
            assert expected, name
            path.with_suffix(".json").write_text(json.dumps(expected) + "\n")
            with path.open("wb") as file:
                (joblib if path.suffix == ".joblib" else pickle).dump(made, file)


if __name__ == "__main__":
    import pickled_objects  # Pickles must name the functions above by this module's own name.

    pickled_objects.add_missing()
