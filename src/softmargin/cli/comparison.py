"""The `compare` command."""

from pathlib import Path
from typing import Any

from softmargin.cli.console import print_json, print_tables, say
from softmargin.cli.options import Reading
from softmargin.cli.outputs import CsvKind, Output, check_outputs
from softmargin.cli.paths import require_names, rereadable
from softmargin.cli.saved import SavedModel
from softmargin.data.labels import plain
from softmargin.io.labelled_rows import LabelledRows
from softmargin.selection import comparison
from softmargin.selection.comparison import Comparison, Difference
from softmargin.selection.findings import Answers
from softmargin.selection.judging import judge_file
from softmargin.selection.rendering import METRIC_NAMES, TextTable, label_text
from softmargin.selection.report import Report
from softmargin.system.errors import OptionError

CHANGES = CsvKind("a list of changed answers", ("place", "label", "first", "second", "text"))
MAX_SHOWN = 10  # rows that got worse, and as many that got better


def compare(
    models: list[SavedModel],
    path: Path,
    labels: list[str],
    output: Path | None,
    threads: int | None,
    reading: Reading,
    as_json: bool,
) -> None:
    first, second = models
    if first.model.decision.task != second.model.decision.task:
        raise OptionError(
            f"{first.path} is for {first.model.decision.task}, but {second.path} is for "
            f"{second.model.decision.task}."
        )
    require_names(output=output)
    replaced = check_outputs([Output(output, CHANGES.kind)], [first.path, second.path, path])
    file, tables, reports, answers, notes = rereadable(path), [], [], [], []
    for saved in models:
        if hasattr(file, "seek"):
            file.seek(0)
        tables.append(rows := saved.labelled_rows(file, labels, reading.options))
        findings = judge_file(saved.model, rows, threads, saved.sketch)
        assert findings.report
        assert findings.answers
        reports.append(findings.report)
        answers.append(findings.answers)
        notes += [
            note if note in rows.notes else f"{saved.path}: {note}" for note in findings.notes
        ]
    if tables[0].label_format.columns != tables[1].label_format.columns:
        raise OptionError("The models predict different columns. Name the one to use with --label.")

    loss: Any = reports[0].loss_name
    found = comparison.compare(answers[0], answers[1], loss)
    # The loss alone would mislead about a model that is tuned for F1.
    differences = {"loss": found.loss}
    if reports[0].task == "multilabel":
        differences["micro_f1"] = comparison.compare_f1(answers[0], answers[1], is_macro=False)
    if "macro_f1" in (first.aim, second.aim):
        differences["macro_f1"] = comparison.compare_f1(answers[0], answers[1], is_macro=True)
    changes = [_change(tables[0], answers, row) for row in found.changed.tolist()]
    notes = list(dict.fromkeys(notes))
    say(*notes, *(CHANGES.write(output, changes) if output else ()), *replaced)
    if not as_json:
        return print_tables(_summary(models, reports, differences), _listing(changes, found))
    sides = zip(("first", "second"), models, reports, strict=True)
    print_json(
        {name: {"model": str(saved.path), "report": own.to_dict()} for name, saved, own in sides}
        | {
            "differences": {name: own._asdict() for name, own in differences.items()},
            "changed": [dict(zip(CHANGES.columns, change, strict=True)) for change in changes],
            "notes": notes,
        }
    )


def _change(rows: LabelledRows, answers: list[Answers], row: int) -> tuple[Any, ...]:
    predicted = (plain(own.predicted[row]) for own in answers)
    return rows.place(row), plain(answers[0].truth[row]), *predicted, rows.excerpt(row)


def _summary(
    models: list[SavedModel], reports: list[Report], differences: dict[str, Difference]
) -> TextTable:
    def number(value: float | None, sign: str = "") -> str:
        digits = ",.5g" if reports[0].task == "regression" else ".4f"
        return "-" if value is None else format(value, sign + digits)

    def verdict(name: str, interval: tuple[float, float] | None) -> str:
        if interval is None:
            return "too few rows for an interval"
        low, high = interval
        winner = "second" if (high < 0 if name == "loss" else low > 0) else "first"
        said = "these rows cannot tell" if low <= 0 <= high else f"the {winner} is better at this"
        return f"95 % interval {number(low, '+')} to {number(high, '+')}: {said}"

    names = {"loss": f"Test loss ({reports[0].loss_name.replace('_', '-')})"} | METRIC_NAMES
    figures, rows = [{"loss": report.loss} | report.metrics for report in reports], []
    for name in figures[0]:
        rows.append([names[name], *(number(own.get(name)) for own in figures), ""])
        if name in differences:
            value, interval = differences[name]
            rows.append(["  Difference", "", number(value, "+"), verdict(name, interval)])
    header = ["", *(label_text(saved.path) for saved in models), ""]
    return TextTable(f"{reports[0].rows:,} test rows", "<>><", header, rows)


def _listing(changes: list[tuple[Any, ...]], found: Comparison) -> TextTable:
    gains = found.gains[found.changed]
    title = (
        f"{len(changes):,} answers changed: {(gains > 0).sum():,} for the better and "
        f"{(gains < 0).sum():,} for the worse."
    )
    if len(changes) > 2 * MAX_SHOWN:
        changes = changes[:MAX_SHOWN] + changes[-MAX_SHOWN:]
        title += " --output writes them all."
    rows = [
        [label_text(f"{cell:.5g}" if isinstance(cell, float) else cell, 50) for cell in change]
        for change in changes
    ]
    return TextTable(
        title, "<<<<<", list(CHANGES.columns) if rows else [], rows or [["none", *[""] * 4]]
    )
