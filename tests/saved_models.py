"""The models that are kept in tests/saved/, and all that a user can see of a model.

Run this file to add those that are missing. Never replace a kept file: each stands for the files
that users saved with that release.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import sparse

from softmargin import (
    SVC,
    SVR,
    LinearSVC,
    LinearSVR,
    NuSVC,
    NuSVR,
    OneClassSVM,
    TableClassifier,
    TableRegressor,
    TextClassifier,
    load,
)
from softmargin.cli import main
from softmargin.text import CountVectorizer, HashingVectorizer, TfidfVectorizer

FOLDER = Path(__file__).parent / "saved" / "version-1"
PICKLES = FOLDER.with_name("pickled-1")  # of the objects themselves, by commit 43e9791
# Plain arithmetic, so that no random generator has to stay the same.
X = np.array([[(i * step + i * i // 5) % 11 / 4 for step in (1, 3, 7)] for i in range(18)])
Y = np.argsort(np.argsort(X @ [1, -0.51, 0.23], kind="stable")) // 6
TARGETS = X @ [1, -2, 0.5]
NAMES = np.array(["ant", "bée", "猫"])
FRAME = pd.DataFrame(X, columns=["a", "b", "ç"])
CSR = sparse.csr_array(X)
TEXTS = ["The parcel is late", "C++ café, not the parcel", "我喜欢猫", "मुझे किताबें पसंद हैं"]
TERMS = ["parcel", "late", *(f"term{number}" for number in range(16))]
WEIGHTS = {"ant": 2, "bée": np.float32(0.5)}
TABLE = FRAME.assign(kind=NAMES[np.arange(18) % 3], b=FRAME.b.where(FRAME.b > 0))


class Command:
    """Fits by `softmargin train`."""

    def __init__(self, *options):
        self.options = options

    def fit(self, table, labels):
        with TemporaryDirectory() as folder:
            table.assign(label=labels).to_csv(f"{folder}/data.csv", index=False)
            assert main(["train", f"{folder}/data.csv", "-o", f"{folder}/m", *self.options]) == 0
            return load(f"{folder}/m")


# By name: a maker of the model, its rows and its labels.
RECIPES = {
    "LinearSVC": (lambda: LinearSVC(probability=True, class_weight=WEIGHTS), FRAME, NAMES[Y]),
    "LinearSVC-ranking": (lambda: LinearSVC(multi_class="crammer_singer"), CSR, Y),
    "LinearSVR": (lambda: LinearSVR(random_state=np.random.RandomState(1)), CSR, TARGETS),
    "SVC": (lambda: SVC(probability=True), X, NAMES.astype(object)[Y]),
    "SVC-linear": (lambda: SVC(kernel="linear", C=np.inf), CSR, Y > 0),
    "SVC-precomputed": (lambda: SVC(kernel="precomputed", multi_class="ovr"), X @ X.T, Y),
    "NuSVC": (lambda: NuSVC(kernel="poly", degree=2), CSR, Y.astype("M8[D]")),
    "SVR": (lambda: SVR(), X.astype(np.float32), TARGETS),
    "NuSVR": (lambda: NuSVR(kernel="sigmoid", gamma=0.01), X, TARGETS),
    "OneClassSVM": (lambda: OneClassSVM(nu=0.3), CSR, None),
    "CountVectorizer": (lambda: CountVectorizer(ngram_range=(1, 2), stop_words={"the"}), TEXTS, Y),
    "CountVectorizer-fixed": (
        lambda: CountVectorizer(vocabulary={term: at for at, term in enumerate(TERMS)}, dtype=int),
        TEXTS,
        None,
    ),
    "TfidfVectorizer": (lambda: TfidfVectorizer(sublinear_tf=True, dtype=np.float32), TEXTS, None),
    "HashingVectorizer": (lambda: HashingVectorizer(n_features=16, analyzer="char"), TEXTS, None),
    "TextClassifier": (TextClassifier, [f"{TEXTS[k]} {i}" for i, k in enumerate(Y)], NAMES[Y]),
    "TextClassifier-multilabel": (
        lambda: TextClassifier(characters=None),
        {"subject": TEXTS * 2, "bödy": TERMS[:8]},
        [["a", "b"], ["a"], ["c"], []] * 2,
    ),
    "TableModel": (lambda: Command("--kernel", "rbf"), TABLE, NAMES[Y]),
    "TableModel-text": (lambda: Command("--text", "kind", "--feature", "a"), TABLE, TARGETS),
}
RELEASED = list(RECIPES)
RECIPES["TableClassifier"] = (lambda: TableClassifier(features=["a", "kind"]), TABLE, Y > 0)
RECIPES["TableRegressor"] = (lambda: TableRegressor(text=["kind"], features=["b"]), TABLE, TARGETS)
MARKS = sparse.csr_array(X > 1)
RECIPES["LinearSVC-tree"] = (lambda: LinearSVC(multi_class="tree", n_trees=2), CSR, NAMES[Y])
RECIPES["LinearSVC-multilabel"] = (lambda: LinearSVC(probability=True), X, MARKS)
RECIPES["TextClassifier-tree"] = (lambda: TextClassifier(n_trees=1), *RECIPES["TextClassifier"][1:])

# A kept file is named for its recipe. These were also kept once there was a version 2.
LATER = ("TextClassifier", "TextClassifier-multilabel", "TableClassifier", "TableRegressor")
KEPT = [FOLDER / f"{name}.model" for name in RELEASED]
KEPT += [FOLDER.with_name("version-2") / f"{name}.model" for name in LATER]
THIRD = ("LinearSVC-tree", "LinearSVC-multilabel", "TextClassifier-tree")
KEPT += [FOLDER.with_name("version-3") / f"{name}.model" for name in THIRD]

METHODS = ("predict", "decision_function", "predict_proba", "score_samples", "transform")


def fitted(name):
    make, rows, labels = RECIPES[name]
    return make().fit(rows, labels)


def kept_id(path):
    return f"{path.parent.name}/{path.stem}"


def visible(model, rows):
    """Every public attribute, and the result of every scoring method."""
    names = [name for name in dir(model) if name.endswith("_") and not name.startswith("_")]
    attributes = {name: getattr(model, name) for name in names if hasattr(model, name)}
    methods = {name: getattr(model, name) for name in METHODS if hasattr(model, name)}
    return attributes | {name: method(rows) for name, method in methods.items()}


def plain(value):
    """As JSON can hold it."""
    if isinstance(value, list | dict):
        return json.loads(json.dumps(value))
    array = np.asarray(value.toarray() if sparse.issparse(value) else value)
    return (array.astype(str) if array.dtype.kind == "M" else array).tolist()


def assert_as_kept(seen, path):
    """Compare what is `visible` now with what was when the file was made."""
    for key, expected in json.loads(path.with_suffix(".json").read_text()).items():
        if all(isinstance(item, float) for item in np.asarray(expected, object).flat):
            np.testing.assert_allclose(plain(seen[key]), expected, 1e-6, 1e-9, err_msg=key)
        else:
            assert plain(seen[key]) == expected, key


if __name__ == "__main__":
    for path in KEPT:
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            model, rows = fitted(path.stem), RECIPES[path.stem][1]
            model.save(path)
            expected = {key: plain(value) for key, value in visible(model, rows).items()}
            path.with_suffix(".json").write_text(json.dumps(expected) + "\n")
