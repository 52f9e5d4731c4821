"""The `evaluate` command."""

from dataclasses import replace
from pathlib import Path

from softmargin.cli.console import print_json, say
from softmargin.cli.options import Reading
from softmargin.cli.outputs import PAGE, Output, check_outputs
from softmargin.cli.paths import input_file, require_names
from softmargin.cli.saved import SavedModel
from softmargin.models.answering import Demands
from softmargin.selection.judging import aim_name, judge_file, write_page


def evaluate(
    saved: SavedModel,
    path: Path,
    labels: list[str],
    page: Path | None,
    threads: int | None,
    demands: Demands,
    reading: Reading,
    as_json: bool,
) -> None:
    require_names(report=page)
    replaced = check_outputs([Output(page, PAGE)], [saved.path, path])
    rows = saved.labelled_rows(input_file(path), labels, reading.options)
    findings = judge_file(saved.model, rows, threads, saved.sketch, demands=demands)
    assert findings.report
    if page:
        aim = aim_name(saved.model, saved.aim)
        write_page(page, replace(findings, facts={"Model": saved.path.name}, aim=aim), saved.model)
    say(*findings.notes, *replaced)
    if as_json:
        print_json({"report": findings.report.to_dict(), "notes": findings.notes})
    else:
        print(findings.report)
