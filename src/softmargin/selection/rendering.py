"""A report as a few tables, and those as text."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

if TYPE_CHECKING:
    from softmargin.selection.report import ClassFigures, Report

MAX_CLASSES, MAX_CONFUSIONS = 30, 10
METRIC_NAMES = {
    "accuracy": "Accuracy",
    "macro_f1": "Macro F1",
    "micro_f1": "Micro F1",
    "precision_at_1": "Precision at 1",
    "precision_at_3": "Precision at 3",
    "precision_at_5": "Precision at 5",
    "precision": "Precision of the labels given",
    "coverage": "Share of the labels given",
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
    if most_classes is not None and most_classes < 0:
        raise ValueError(f"most_classes must be None or a count, but got {most_classes}.")
    title = f"{report.rows:,} test row" + "s" * (report.rows != 1)
    found = [TextTable(title, "<><", [], list(_summary(report)))]
    if report.promises:
        found.append(_promise_table(report))
    if report.classes:
        found.append(_class_table(report, most_classes))
    if report.confusions:
        rows = [
            [label_text(pair.label), label_text(pair.predicted), f"{pair.rows:,}"]
            for pair in report.confusions[:MAX_CONFUSIONS]
        ]
        title = "Top confusions" + ", before any label is withheld" * ("coverage" in report.metrics)
        found.append(TextTable(title, "<<>", ["class", "predicted", "rows"], rows))
    return found


def listed_classes(report: Report, most: int | None) -> list[ClassFigures]:
    """Those with the most errors. They come first too, unless the classes have an order."""
    classes = report.classes
    places = sorted(range(len(classes)), key=lambda at: -(classes[at].errors or 0))[:most]
    return [classes[at] for at in (sorted(places) if report.is_ordered else places)]


def as_text(tables: list[TextTable]) -> str:
    return "\n\n".join("\n".join([table.title, *_lines(table)]) for table in tables)


def _is_control(char: str) -> bool:
    return unicodedata.category(char) in ("Cc", "Cf", "Cs", "Zl", "Zp") and char not in JOINERS


def _summary(report: Report) -> Iterator[list[str]]:
    is_regression = report.task == "regression"

    def number(value: float | None) -> str:
        return "-" if value is None else format(value, ",.5g" if is_regression else ".4f")

    usual = report.baseline.metrics or {}
    metrics = [
        [
            METRIC_NAMES[name],
            number(value),
            f"the commonest labels reach {number(usual[name])}" if name in usual else "",
        ]
        for name, value in report.metrics.items()
    ]
    if is_multilabel := report.task == "multilabel":  # Few rows get every label right.
        yield from metrics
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
    if not is_multilabel:
        yield from metrics


def _promise_table(report: Report) -> TextTable:
    """A class's own precision is listed only if it falls short."""
    rows = [
        [
            promise.measure,
            "all" if promise.label is None else label_text(promise.label),
            f"{promise.asked:.3f}",
            "-" if promise.delivered is None else f"{promise.delivered:.3f}",
            f"{promise.rows:,}",
            "" if promise.is_kept else "short by more than the sampling error",
        ]
        for promise in report.promises
        if promise.measure == "recall" or promise.label is None or not promise.is_kept
    ]
    return TextTable("Promises", "<<>>><", ["", "class", "asked", "delivered", "rows", ""], rows)


def _class_table(report: Report, most: int | None) -> TextTable:
    classes, title = listed_classes(report, most), "Classes"
    if len(classes) < len(report.classes):
        title = f"The {most} of {len(report.classes):,} classes with the most errors"
    if "coverage" in report.metrics:
        title += ", where a withheld label counts as missed"
    rows = [
        [
            label_text(figures.label),
            f"{figures.rows:,}",
            *("-" if x is None else f"{x:.3f}" for x in (figures.precision, figures.recall)),
            f"{figures.f1:.3f}",
            "-" if figures.errors is None else f"{figures.errors:,}",
        ]
        for figures in classes
    ]
    return TextTable(
        title, "<>>>>>", ["class", "rows", "precision", "recall", "F1", "errors"], rows
    )


def _lines(table: TextTable) -> Iterator[str]:
    rows = [table.header, *table.rows] if table.header else table.rows
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            format(cell, f"{side}{width + len(cell) - cell_len(cell)}")
            for cell, side, width in zip(row, table.alignment, widths, strict=True)
        )
        yield "  " + "  ".join(cells).rstrip()
