"""Findings as one HTML page, which runs no script and fetches nothing."""

import base64
import hashlib
import html
from collections.abc import Iterator
from importlib import resources

from softmargin.selection.findings import Findings
from softmargin.selection.page import answers, classes, listings
from softmargin.selection.page.headline import headline
from softmargin.selection.page.markup import SHARE_RULES, definitions, prose, section, text
from softmargin.selection.rendering import label_text

__all__ = ["render"]


def render(findings: Findings) -> str:
    """The whole page, to be written as UTF-8."""
    style = resources.files(__name__).joinpath("style.css").read_text("utf-8") + SHARE_RULES
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    body = "\n".join(filter(None, _sections(findings)))
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{html.escape(label_text(findings.data))} · softmargin report</title>
<style>{style}</style>
</head>
<body>
<header><p class="faint">softmargin report</p><h1>{text(findings.data, 120)}</h1></header>
<main>
{body}
</main>
</body>
</html>
"""


def _sections(findings: Findings) -> Iterator[str]:
    report = findings.report
    yield headline(report)
    facts = definitions("facts", ((text(k), prose(v)) for k, v in findings.facts.items()))
    notes = "".join(f'<p class="note">{prose(note)}</p>' for note in findings.notes)
    yield section("The data", "", facts + notes)
    if report and findings.answers:
        is_regression = report.task == "regression"
        yield (answers.estimates if is_regression else answers.confidence)(findings.answers)
    if report:
        yield classes.class_figures(report)
        yield classes.confusions(report)
    yield listings.top_terms(findings.top_terms)
    yield listings.cases(
        "Worst errors",
        "Test rows that the model got most wrong.",
        "Predicted",
        findings.worst_errors,
    )
    yield listings.cases(
        "Likely mislabelled",
        "Rows whose label goes against the rest of the data. Some are merely unusual, so read "
        "them before changing any.",
        "Suggested",
        findings.suspects,
    )
    yield listings.settings(findings)
