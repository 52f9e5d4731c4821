"""Write docs/api.md from the docstrings of the public names: python tools/api_reference.py"""

import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from softmargin.io import Table
from softmargin.models.explanation import Explanation
from softmargin.models.features import Term
from softmargin.models.operating_points import Abstention
from softmargin.selection import Report, Split
from softmargin.tuning.tuned_model import Suspect

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
MODULES = [
    import_module(f"softmargin{name}")
    for name in ("", ".text", ".losses", ".selection", ".io", ".io.tables", ".dask", ".onnx")
]
# Only the library makes these.
RESULTS = [Explanation, Term, Suspect, Abstention, Split, Report, Table]
# These serve the library itself.
INTERNAL_METHODS = {"StoredRows.cuts", "StoredRows.read", "Table.joined"}
METHOD_NAMES = {"fit", "transform", "predict", "predict_proba", "decision_function"}
WIDTH = 96

Chapter = tuple[str, str, dict[str, Any]]  # a title, an introduction, and the entries by name


def chapters() -> Iterator[Chapter]:
    """Each name stands under the first module that exports it."""
    seen = list(RESULTS)
    for module in MODULES:
        entries = {name: getattr(module, name) for name in module.__all__}
        entries = {name: entry for name, entry in entries.items() if entry not in seen}
        seen += entries.values()
        yield module.__name__, inspect.getdoc(module) or "", entries
    yield "Results", "What the calls above return.", {kind.__name__: kind for kind in RESULTS}


ENTRIES = {name: entry for _, _, entries in chapters() for name, entry in entries.items()}


def page() -> str:
    contents = "\n".join(
        f"- [{title}](#{title.lower().replace('.', '')}): {', '.join(map(link, entries))}"
        for title, _, entries in chapters()
    )
    parts = [
        "# API reference",
        "`tools/api_reference.py` writes this page from the docstrings, which `help` shows too. "
        "Estimators and\nvectorizers also have scikit-learn's usual methods, such as `get_params` "
        "and `score`.",
        contents,
    ]
    for title, introduction, entries in chapters():
        parts += [f"## {title}", prose(introduction)]
        for name, entry in entries.items():
            parts += [f"### {name}", *description(name, entry)]
    return "\n\n".join(parts) + "\n"


def description(name: str, entry: Any) -> Iterator[str]:
    if not callable(entry):
        yield f"`{entry!r}`"
        return
    if entry not in RESULTS:
        yield f"```\n{wrapped(name, arguments(entry))}\n```"
    summary, *sections = re.split(r"\n\n(\w+)s\n-+\n", inspect.cleandoc(entry.__doc__))
    yield prose(summary)
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        yield table([title, "Type", "Meaning"], fields(body))
    if inspect.isclass(entry) and (own := methods(entry)):
        rows = [
            [f"`{name}({', '.join(arguments(method)[1:])})`", prose(inspect.getdoc(method) or "")]
            for name, method in own.items()
        ]
        yield table(["Method", "Does"], rows)


def methods(kind: type) -> dict[str, Any]:
    """Not scikit-learn's, whose names and words change with its version."""
    return {
        name: method
        for name, method in inspect.getmembers(kind, inspect.isfunction)
        if not name.startswith("_")
        and (method.__module__ or "").startswith("softmargin.")
        and method.__qualname__ not in INTERNAL_METHODS
    }


def arguments(function: Any) -> list[str]:
    spelt: list[str] = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind == parameter.KEYWORD_ONLY and "*" not in spelt:
            spelt.append("*")
        if (default := parameter.default) is parameter.empty:
            spelt.append("**" * (parameter.kind == parameter.VAR_KEYWORD) + name)
        else:
            value = f"np.{default.__name__}" if inspect.isclass(default) else repr(default)
            spelt.append(f"{name}={value}".replace("'", '"'))
    return spelt


def wrapped(name: str, spelt: list[str]) -> str:
    lines = [f"{name}("]
    for argument in spelt:
        if len(lines[-1]) + len(argument) > WIDTH:
            lines.append("    ")
        lines[-1] += f"{argument}, "
    return "\n".join(map(str.rstrip, lines)).removesuffix(",") + ")"


def fields(section: str) -> list[list[str]]:
    """The names, type and meaning of each item. The signature already shows the defaults."""
    rows = []
    for item in re.split(r"\n(?=\S)", section):
        head, _, meaning = item.partition("\n")
        names, _, kind = head.partition(" : ")
        quoted = ", ".join(f"`{name}`" for name in names.split(", "))
        rows.append([quoted, prose(kind.partition(", default=")[0]), prose(meaning)])
    return rows


def table(header: list[str], rows: list[list[str]]) -> str:
    def line(cells: list[str]) -> str:
        return (
            "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"
        )

    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)])


def prose(text: str) -> str:
    """Quoted public names become links, but for those that methods have too."""

    def replacement(found: re.Match[str]) -> str:
        name = found[1].rpartition(".")[2]
        return link(name) if name in ENTRIES and name not in METHOD_NAMES else found[0]

    return re.sub(r"`([\w.]+)`", replacement, text.strip().replace("``", "`"))


def link(name: str) -> str:
    """Headings that differ only in case, as split and Split do, get numbered anchors."""
    namesakes = [other for other in ENTRIES if other.lower() == name.lower()]
    number = namesakes.index(name)
    return f"[`{name}`](#{name.lower()}{f'-{number}' if number else ''})"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
