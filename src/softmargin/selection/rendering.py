"""A report as a few tables, and those as text."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

if TYPE_CHECKING:
    from softmargin.selection.report import Report

MAX_CLASSES, MAX_CONFUSIONS = 30, 10
METRIC_NAMES = {
    "accuracy": "Accuracy",
    "macro_f1": "Macro F1",
    "micro_f1": "Micro F1",
    "root_mean_squared_error": "Root mean squared error",
    "mean_absolute_error": "Mean absolute error",
    "r2": "R²",
}
JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in some scripts


@dataclass(frozen=True)
class TextTable:
    title: str
    alignment: str  # "<" or ">" for each column
    header: list[str]
    rows: list[list[str]]


def label_text(label: Any, width: int = 60) -> str:
    """One line that cannot steer a terminal. A long label loses its middle."""
    text = "".join(ascii(char)[1:-1] if _is_control(char) else char for char in str(label)) or "''"
    return text if len(text) <= width else f"{text[: width // 2]}…{text[1 - width // 2 :]}"


def tables(report: Report, most_classes: int | None) -> list[TextTable]:
    found = [TextTable(f"{report.rows:,} test rows", "<><", [], list(_summary(report)))]
    if report.classes:
        found.append(_class_table(report, most_classes))
    if report.confusions:
        rows = [
            [label_text(pair.label), label_text(pair.predicted), f"{pair.rows:,}"]
            for pair in report.confusions[:MAX_CONFUSIONS]
        ]
        found.append(TextTable("Top confusions", "<<>", ["class", "predicted", "rows"], rows))
    return found


def as_text(tables: list[TextTable]) -> str:
    return "\n\n".join("\n".join([table.title, *_lines(table)]) for table in tables)


def _is_control(char: str) -> bool:
    return unicodedata.category(char) in ("Cc", "Cf", "Cs", "Zl", "Zp") and char not in JOINERS


def _summary(report: Report) -> Iterator[list[str]]:
    is_regression = report.task == "regression"

    def number(value: float | None) -> str:
        return "-" if value is None else format(value, ",.5g" if is_regression else ".4f")

    interval = "too few rows for an interval"
    if report.interval is not None:
        interval = f"95 % interval {number(report.interval[0])} to {number(report.interval[1])}"
    yield [f"Test loss ({report.loss_name.replace('_', '-')})", number(report.loss), interval]
    baseline = report.baseline
    constant = number(baseline.prediction) if is_regression else label_text(baseline.prediction)
    origin = f"always {constant}, the {baseline.rule} of the {baseline.source} rows"
    yield ["Baseline loss", number(baseline.loss), origin]
    if report.training_loss is not None:
        yield ["Training loss", number(report.training_loss), ""]
    if (repeats := report.repeats) is not None:
        note = f"{repeats.memorised:,} with the same answer, free for a memoriser"
        yield ["Rows also in training", f"{repeats.rows:,}", note if repeats.rows else ""]
        if repeats.rows:
            yield ["Loss on the other rows", number(repeats.loss_on_new_rows), ""]
    for name, value in report.metrics.items():
        yield [METRIC_NAMES[name], number(value), ""]


def _class_table(report: Report, most: int | None) -> TextTable:
    classes, title = report.classes, "Classes"
    if most is not None and len(classes) > most:
        title = f"The {most} of {len(classes):,} classes with the lowest F1"
        classes = sorted(classes, key=lambda figures: (figures.f1, -figures.rows))[:most]
    rows = [
        [
            label_text(figures.label),
            f"{figures.rows:,}",
            *("-" if x is None else f"{x:.3f}" for x in (figures.precision, figures.recall)),
            f"{figures.f1:.3f}",
        ]
        for figures in classes
    ]
    return TextTable(title, "<>>>>", ["class", "rows", "precision", "recall", "F1"], rows)


def _lines(table: TextTable) -> Iterator[str]:
    rows = [table.header, *table.rows] if table.header else table.rows
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            format(cell, f"{side}{width + len(cell) - cell_len(cell)}")
            for cell, side, width in zip(row, table.alignment, widths, strict=True)
        )
        yield "  " + "  ".join(cells).rstrip()
