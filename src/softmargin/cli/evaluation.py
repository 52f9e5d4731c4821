"""The `evaluate` command."""

from dataclasses import replace
from pathlib import Path

from softmargin.cli.console import print_json, say
from softmargin.cli.options import Reading
from softmargin.cli.outputs import PAGE, Output, check_outputs
from softmargin.cli.paths import input_file
from softmargin.cli.saved import SavedModel
from softmargin.io.labelled_rows import matching_rows
from softmargin.selection.judging import judge_file, write_page


def evaluate(
    saved: SavedModel,
    path: Path,
    labels: list[str],
    page: Path | None,
    threads: int | None,
    reading: Reading,
    as_json: bool,
) -> None:
    replaced = check_outputs([Output(page, PAGE)], [saved.path, path])
    format = saved.provenance.label_format
    format = replace(format, columns=tuple(labels) or format.columns)
    classes = getattr(saved.model.decision, "classes", ())
    rows = matching_rows(input_file(path), saved.layout, format, classes, reading.options)
    findings = judge_file(saved.model, rows, threads, saved.sketch)
    assert findings.report
    if page:
        write_page(page, replace(findings, facts={"Model": saved.path.name}), saved.model)
    say(*findings.notes, *replaced)
    if as_json:
        print_json({"report": findings.report.to_dict(), "notes": findings.notes})
    else:
        print(findings.report)
