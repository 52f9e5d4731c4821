"""Pieces of HTML. Users' words enter only through `text` and `value`; all else takes markup."""

import html
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from softmargin.selection.rendering import label_text

# The policy forbids style attributes, so shares from 0 to 1 are classes that set --share.
STEPS = 100
SHARE_RULES = "".join(f".s{step}{{--share:{step / STEPS:g}}}" for step in range(STEPS + 1))
MAX_LABELS_IN_A_CELL = 12


def text(words: Any, width: int = 60) -> str:
    """Escaped, shortened, and unable to turn the direction of what surrounds it."""
    shown = html.escape(label_text(words, width))
    return shown if shown.isascii() else f"<bdi>{shown}</bdi>"


def prose(words: str, width: int = 1000) -> str:
    """As one line, which loses its end if it is long."""
    line = " ".join(words.split())
    return line and text(line[:width] + "…" * (len(line) > width), 2 * width)


def value(item: Any) -> str:
    """A label, a list of them, an estimate or a setting."""
    if item is None or (isinstance(item, list | tuple) and not item):
        return '<span class="faint">none</span>'
    if isinstance(item, list | tuple):
        shown, others = item[:MAX_LABELS_IN_A_CELL], len(item) - MAX_LABELS_IN_A_CELL
        return ", ".join(map(value, shown)) + (f" and {others:,} more" if others > 0 else "")
    if isinstance(item, float | np.floating):
        amount = float(item)
        return str(int(amount)) if amount.is_integer() and abs(amount) < 1e15 else number(amount, 6)
    return text(item)


def number(amount: float, digits: int = 4) -> str:
    return format(amount, ",.0f" if 10 ** (digits - 1) < abs(amount) < 1e12 else f",.{digits}g")


def percent(share: float | None) -> str:
    """Never rounded to all or nothing."""
    if share is None:
        return "–"
    tenths = round(round(1000 * share, 6))  # Halves go to even, so right and wrong make 100%.
    if 0 < share < 1 and tenths in (0, 1000):
        return "&gt;99.9%" if tenths else "&lt;0.1%"
    return f"{tenths / 1000:.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def share_class(share: float) -> str:
    return f"s{round(STEPS * min(max(0.0, share), 1.0))}"


def gauge(share: float, kind: str = "bar") -> str:
    return f'<span class="{kind} {share_class(share)}"></span>'


def section(title: str, lead: str, body: str) -> str:
    """Nothing, without a body."""
    return body and f'<section><h2>{title}</h2><p class="lead">{lead}</p>{body}</section>'


def folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>{body}</details>"


def table(kind: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """`kind` is the class by which the style sheet lays out the columns."""
    head = "".join(f"<th>{name}</th>" for name in header)
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return body and (
        f'<div class="wide"><table class="{kind}"><thead><tr>{head}</tr></thead>'
        f"<tbody>{body}</tbody></table></div>"
    )


def definitions(kind: str, pairs: Iterable[tuple[str, str]]) -> str:
    body = "".join(f"<div><dt>{name}</dt><dd>{meaning}</dd></div>" for name, meaning in pairs)
    return body and f'<dl class="{kind}">{body}</dl>'
