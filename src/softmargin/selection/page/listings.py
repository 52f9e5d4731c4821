"""Lists of terms, of rows worth a look, and of the settings that were tried."""

from typing import Any

from softmargin.models.features import Term
from softmargin.selection.findings import Case, Findings
from softmargin.selection.page.markup import (
    definitions,
    folded,
    gauge,
    percent,
    prose,
    section,
    share_class,
    table,
    text,
    value,
)

OPEN_CLASSES, MAX_CLASSES, MAX_TERMS = 20, 2000, 15
OPEN_CASES, MAX_CASES, EXCERPT = 8, 200, 280


def top_terms(terms: dict[Any, list[Term]]) -> str:
    lines = [(label, found) for label, found in terms.items() if found]
    shown = [(value(label), _chips(found[:MAX_TERMS])) for label, found in lines[:MAX_CLASSES]]
    body = definitions("terms", shown[:OPEN_CLASSES])
    if others := shown[OPEN_CLASSES:]:
        body += folded(_more(len(shown), len(lines), OPEN_CLASSES), definitions("terms", others))
    lead = (
        "What speaks most for each answer, the strongest first. A term that should not matter may "
        "be giving the label away."
    )
    return section("Top terms", lead, body)


def cases(title: str, lead: str, answer: str, found: list[Case]) -> str:
    """`answer` is the heading for what the model says."""
    items = [_case(case, answer) for case in found[:MAX_CASES]]
    body = "".join(items[:OPEN_CASES])
    if others := items[OPEN_CASES:]:
        body += folded(_more(len(items), len(found), OPEN_CASES), "".join(others))
    return section(title, lead, body)


def settings(findings: Findings) -> str:
    chosen, trials = findings.settings, findings.trials
    body = definitions("facts", ((text(name), value(item)) for name, item in chosen.items()))
    if len(trials) < 2:
        return section("Settings", "What the model was trained with.", body)
    scores = [score for _, score in trials]
    low, span = min(scores), max(scores) - min(scores)
    rows = (
        [_changes(tried, chosen), f"{score:.4f}", gauge((score - low) / (span or 1), "dot")]
        for tried, score in trials
    )
    aim = text(findings.aim.replace("_", " ") or "score")
    header = ["Trial, where it differs", aim[:1].upper() + aim[1:], ""]
    lead = (
        f"Chosen from {len(trials):,} trials on validation rows, where higher is better. "
        "A change is kept only if its gain stands out from the noise."
    )
    return section("Settings", lead, body + table("trials", header, rows))


def _more(listed: int, total: int, already: int) -> str:
    return f"{listed - already:,} more" + (f", of {total:,} in all" if total > listed else "")


def _chips(terms: list[Term]) -> str:
    strongest = max(abs(term.weight) for term in terms) or 1
    chips = []
    for term in terms:
        name = text(term.text, 40)
        name = f"<code>{name}</code>" if term.kind == "characters" else name
        place = "" if term.column is None else f" <small>in {text(term.column, 30)}</small>"
        chips.append(f'<i class="{share_class(abs(term.weight) / strongest)}">{name}{place}</i>')
    return "".join(chips)


def _case(case: Case, answer: str) -> str:
    sure = "" if case.probability is None else f" ({percent(case.probability)})"
    return (
        f'<div class="case"><p><span>{text(case.place, 100)}</span>'
        f"<span>Label <b>{value(case.label)}</b></span>"
        f"<span>{answer} <b>{value(case.predicted)}</b>{sure}</span></p>"
        f'<p dir="auto">{prose(case.excerpt, EXCERPT)}</p></div>'
    )


def _changes(tried: dict[str, Any], chosen: dict[str, Any]) -> str:
    changes = [
        f"{text(name)} = {value(item)}"
        for name, item in tried.items()
        if name not in chosen or item != chosen[name]
    ]
    return "; ".join(changes) or "<b>The chosen settings</b>"
