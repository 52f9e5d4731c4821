"""Write a labelled table to standard output: SciPy's docstrings, each with its subpackage."""

import ast
import csv
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import scipy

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
    sys.stdout.reconfigure(encoding="utf-8", newline="")
    writer = csv.writer(sys.stdout)
    writer.writerow(["text", "category"])
    writer.writerows((text, name) for name in SUBPACKAGES.split() for text in docstrings(name))


if __name__ == "__main__":
    main()
