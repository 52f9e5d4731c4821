"""Tell from a docstring which part of SciPy it documents, by all three multiclass methods."""

import ast
import re
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import scipy
from rich.console import Console
from rich.table import Table
from sklearn import svm
from sklearn.model_selection import train_test_split
from sklearn.multiclass import OneVsOneClassifier

from softmargin import LinearSVC
from softmargin.text import TfidfVectorizer

SUBPACKAGES = (
    "fft integrate interpolate io linalg ndimage optimize signal sparse spatial special stats"
)
# Examples name their own subpackage, which would give the answer away.
GIVEAWAYS = re.compile(rf"\b({'|'.join(SUBPACKAGES.split())})\b")
METHODS = {
    "one-against-all": (LinearSVC(), svm.LinearSVC()),
    "pairwise": (LinearSVC(multi_class="ovo"), OneVsOneClassifier(svm.LinearSVC())),
    "ranking": (
        LinearSVC(multi_class="crammer_singer"),
        svm.LinearSVC(multi_class="crammer_singer"),
    ),
}


def docstrings(subpackage: str) -> Iterator[str]:
    for path in sorted((Path(scipy.__file__).parent / subpackage).rglob("*.py")):
        if "tests" in path.parts:
            continue
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                text = ast.get_docstring(node) or ""
                if len(text) > 100:
                    yield GIVEAWAYS.sub(" ", text)


def main() -> None:
    # A dict, so that no repeated docstring lands on both sides of the split.
    corpus = {text: name for name in SUBPACKAGES.split() for text in docstrings(name)}
    labels = np.array(list(corpus.values()))
    train, test, y_train, y_test = train_test_split(
        list(corpus), labels, test_size=0.2, stratify=labels, random_state=0
    )
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    X_train, X_test = vectorizer.fit_transform(train), vectorizer.transform(test)

    table = Table("method", "accuracy", "fit", "scikit-learn accuracy", "scikit-learn fit")
    for name, models in METHODS.items():
        cells = []
        for model in models:
            started = time.perf_counter()
            model.fit(X_train, y_train)
            seconds = time.perf_counter() - started
            cells += [f"{model.score(X_test, y_test):.1%}", f"{1000 * seconds:.0f} ms"]
        table.add_row(name, *cells)
    print(
        f"{len(corpus):,} SciPy docstrings from {len(set(labels))} subpackages, "
        f"{X_train.shape[1]:,} features, a fifth held out"
    )
    Console().print(table)


if __name__ == "__main__":
    main()
