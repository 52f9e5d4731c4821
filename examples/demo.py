"""Tell from a docstring which part of SciPy it documents."""

import ast
import re
import time
from collections.abc import Iterator
from pathlib import Path

import scipy

from softmargin import TextClassifier
from softmargin.selection import evaluate, split

SUBPACKAGES = (
    "fft integrate interpolate io linalg ndimage optimize signal sparse spatial special stats"
)
# Examples name their own subpackage, which would give the answer away.
GIVEAWAYS = re.compile(rf"\b({'|'.join(SUBPACKAGES.split())})\b")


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
    train, _, test = split(list(corpus.values()), shares=(0.8, 0, 0.2))
    rows = list(corpus.items())
    (texts, labels), (test_texts, test_labels) = (
        zip(*(rows[row] for row in part), strict=True) for part in (train, test)
    )

    started = time.perf_counter()
    model = TextClassifier().fit(texts, labels)
    print(
        f"Tuned and trained on {len(texts):,} docstrings in {time.perf_counter() - started:.1f} s"
    )
    print(model.settings_, evaluate(model, test_texts, test_labels), sep="\n\n", end="\n\n")
    question = "Design a low-pass filter"
    print(question, model.explain(question), sep="\n")


if __name__ == "__main__":
    main()
