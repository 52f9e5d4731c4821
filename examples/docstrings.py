"""Write SciPy's docstrings to standard output, as a table to practise on.

Each row has a docstring and the subpackage that it is from. --details gives instead the first
paragraph of each, with facts about the function or class that it describes.
"""

import argparse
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

type Definition = ast.FunctionDef | ast.ClassDef


def documented(subpackage: str) -> Iterator[tuple[Definition, str]]:
    for path in sorted((Path(scipy.__file__).parent / subpackage).rglob("*.py")):
        if "tests" in path.parts:
            continue
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                text = ast.get_docstring(node) or ""
                if len(text) > 100:
                    yield node, GIVEAWAYS.sub(" ", text)


def details(node: Definition, text: str) -> dict[str, str | int]:
    parameters = []
    kind = "class"
    if isinstance(node, ast.FunctionDef):
        parameters = [parameter.arg for parameter in [*node.args.args, *node.args.kwonlyargs]]
        kind = "method" if parameters[:1] in (["self"], ["cls"]) else "function"
    return {
        "summary": " ".join(text.split("\n\n")[0].split()),
        "kind": kind,
        "lines": node.end_lineno - node.lineno + 1,
        "loops": sum(isinstance(part, ast.For | ast.While) for part in ast.walk(node)),
        "parameters": "|".join(parameters[kind == "method" :]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--details", action="store_true")
    wants_details = parser.parse_args().details
    rows = [
        (details(node, text) if wants_details else {"text": text}) | {"category": name}
        for name in SUBPACKAGES.split()
        for node, text in documented(name)
    ]
    sys.stdout.reconfigure(encoding="utf-8", newline="")
    writer = csv.DictWriter(sys.stdout, rows[0])
    writer.writeheader()
    writer.writerows(rows)


if __name__ == "__main__":
    main()
