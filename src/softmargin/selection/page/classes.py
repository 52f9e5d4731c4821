"""Each class's figures, and which classes are confused."""

import numpy as np

from softmargin.selection.page.markup import (
    folded,
    gauge,
    percent,
    section,
    share_class,
    table,
    value,
)
from softmargin.selection.rendering import MAX_CLASSES, MAX_CONFUSIONS
from softmargin.selection.report import ClassFigures, Report

MAX_CLASSES_IN_THE_MAP = 20
MAX_LISTED_CLASSES = 5000


def class_figures(report: Report) -> str:
    noun = "label" if report.task == "multilabel" else "class"
    lead = (
        f"Precision is how often the {noun} is right when given. Recall is how many of its rows "
        "are found. F1 combines the two."
    )
    classes = sorted(report.classes, key=lambda figures: (figures.f1, -figures.rows))
    body = _figures_table(noun, classes[:MAX_LISTED_CLASSES])
    if len(classes) > MAX_CLASSES:
        # The very weakest are mostly too rare to matter.
        costly = sorted(classes, key=lambda figures: figures.rows * (figures.f1 - 1))
        lead += f" Of the {len(classes):,}, these cause the most errors."
        count = "All" if len(classes) <= MAX_LISTED_CLASSES else "The weakest"
        summary = f"{count} {min(len(classes), MAX_LISTED_CLASSES):,}, by rising F1"
        body = _figures_table(noun, costly[: MAX_CLASSES // 2]) + folded(summary, body)
    return section(f"By {noun}", lead, body)


def confusions(report: Report) -> str:
    if not report.confusions:
        return ""
    lead = "Each line is a true class, and each column a predicted one, numbered as the lines are."
    header = ["True class", "Predicted", "Rows"]
    if report.task == "multilabel":
        lead = "Each line is a missed label, and each column one that was given in its place."
        header = ["Missed", "Given instead", "Rows"]
    if len(report.classes) > MAX_CLASSES_IN_THE_MAP:
        lead += f" Of the {len(report.classes):,}, only the most confused are shown."
    pairs = [[value(c.label), value(c.predicted), f"{c.rows:,}"] for c in report.confusions]
    commonest = table("confusions", header, pairs[:MAX_CONFUSIONS])
    listed = folded("The commonest confusions, as a list", commonest)
    return section("Confusions", lead, _heat_map(report) + listed)


def _figures_table(noun: str, classes: list[ClassFigures]) -> str:
    rows = (
        [value(c.label), f"{c.rows:,}", *map(percent, (c.precision, c.recall, c.f1)), gauge(c.f1)]
        for c in classes
    )
    return table("classes", [noun.capitalize(), "Rows", "Precision", "Recall", "F1", ""], rows)


def _mapped_classes(report: Report) -> list[int]:
    """All if they fit, or else the commonest confusions' with each pair side by side."""
    if len(report.classes) <= MAX_CLASSES_IN_THE_MAP:
        return list(range(len(report.classes)))
    places = {figures.label: at for at, figures in enumerate(report.classes)}
    chosen: dict[int, None] = {}
    for pair in report.confusions:
        wider = chosen | dict.fromkeys([places[pair.label], places[pair.predicted]])
        if len(wider) <= MAX_CLASSES_IN_THE_MAP:
            chosen = wider
    return list(chosen)


def _heat_map(report: Report) -> str:
    if report.confusion_matrix is None:
        return ""
    shown = np.array(_mapped_classes(report))
    counts = report.confusion_matrix[shown][:, shown].toarray()
    lines = []
    for line, at in enumerate(shown):
        figures = report.classes[at]
        cells = (
            _cell(count, figures.rows, is_right=column == line)
            for column, count in enumerate(counts[line].tolist())
        )
        name = f"<span>{value(figures.label)}</span>"
        lines.append(f'<tr><th scope="row">{name}</th><th>{line + 1}</th>{"".join(cells)}</tr>')
    numbers = "".join(f'<th scope="col">{column + 1}</th>' for column in range(len(shown)))
    size = " few" if len(shown) <= 4 else " many" if len(shown) > 7 else ""
    return (
        f'<div class="wide"><table class="heat{size}"><tr><th></th><th></th>{numbers}</tr>'
        f"{''.join(lines)}</table></div>"
    )


def _cell(count: int, rows: int, *, is_right: bool) -> str:
    if not count:
        return "<td></td>"
    shade = share_class((count / rows) ** 0.5)  # The root keeps small shares visible.
    kind = "right" if is_right else "wrong"
    return f'<td class="{kind} {shade}" title="{count:,} of {rows:,}">{count:,}</td>'
