"""Which of a table's columns is the label, the time, the text and the other features."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from softmargin.cli.options import Columns, UsageError
from softmargin.data.dates import read_date
from softmargin.io.tables import Table

# In order of certainty.
LABEL_NAMES = (
    {"label", "labels"},
    {
        "class",
        "category",
        "categories",
        "target",
        "y",
        "intent",
        "topic",
        "tag",
        "tags",
        "sentiment",
    },
)
TIME_NAMES = re.compile(
    r"date|time|timestamp|datetime|(date )?(created|opened|received|sent)( \w+)?"
)
# These may hold a spreadsheet's days since 1900, seconds since 1970, or 20240131.
STAMP_NAMES = re.compile(r"date|datetime|timestamp|(date )?created( at| on| date| utc)?")
LEAST_STAMP = 20_000
# Only what is written before the label is given. "Notes" or "answer" may give it away.
TEXT_NAMES = re.compile(
    r"((ticket|issue|case|incident|request|problem|complaint|customer|user|e?mail|message|review|"
    r"question|article|post|tweet|comment|body|product|item|short|long|full|raw|input|first|"
    r"initial|original) )?"
    r"(text|subject|title|headline|summary|body|message|content|description|question|query|"
    r"review|sentence|tweet|post|document|utterance)"
)
LATER_TEXT = re.compile(
    r"\b(agent|answers?|reply|response|resolution|solution|clos(e|ing|ure)|internal|label|class|"
    r"category)\b"
)
IDENTIFIERS = re.compile(r"(.* )?(id|uuid|index|no|number|path)|unnamed.*")
NUMBER, UNSPACED = (
    re.compile(r"\s*[-+]?(?!0\d)[\d.,]+\s*"),
    re.compile("[\u0e00-\u109f\u3040-\u9fff]"),
)
SAMPLE_ROWS, MAX_LISTED = 1000, 40
MIN_ROWS = 20  # In fewer, a pattern may be chance.


class Roles(NamedTuple):
    label: str
    text: list[str]
    numbers: list[str]
    categories: list[str]
    time: str | None
    group: str | None


def choose_label(table: Table, named: Columns) -> str:
    if named.label:
        return table.find(named.label)
    used = {
        table.find(name) for name in (*named.text, *named.feature, named.time, named.group) if name
    }
    return evident_label(table, [name for name in table.names if name not in used])


def choose_roles(table: Table, named: Columns) -> Roles:
    text, features = ([table.find(name) for name in names] for names in (named.text, named.feature))
    label = choose_label(table, named)
    time, group = (name and table.find(name) for name in (named.time, named.group))
    if time and named.no_time:
        raise UsageError("--time and --no-time contradict each other.")
    taken = [*text, *features, label]
    if twice := [name for name in taken if taken.count(name) > 1]:
        raise UsageError(
            f"The column {twice[0]!r} is named twice among --label, --text and --feature."
        )

    def others() -> list[str]:
        used = {label, time, group, *text, *features}
        return [name for name in table.names if name not in used and table.kind(name) != "empty"]

    if not time and not named.no_time:
        time = _evident_time(table, others())
    if not text:
        fair = [name for name in others() if not _restates(table, name, label)]
        fair = fair if features or _informative(table, fair) else others()
        text = evident_text(table, fair, by_name_only=bool(features))
        if not text and not features:
            features = _measurements(table, fair)
    numbers = [name for name in features if _holds_numbers(table, name)]
    return Roles(
        label, text, numbers, [name for name in features if name not in numbers], time, group
    )


def evident_label(table: Table, names: list[str]) -> str:
    for usual in LABEL_NAMES:
        if found := [name for name in names if _words(name) in usual]:
            break
    else:
        found = [
            n for n in _informative(table, names) if not (is_named_text(n) or _is_prose(table, n))
        ]
    if len(found) != 1:
        raise _ambiguity(table, "is the label", "--label")
    return found[0]


def evident_text(table: Table, names: list[str], *, by_name_only: bool = False) -> list[str]:
    names = _informative(table, names)
    texts = [name for name in names if table.kind(name) == "text"]
    if (found := list(filter(is_named_text, texts))) or by_name_only:
        return found
    prose = [name for name in texts if _is_prose(table, name)]
    is_late = len(names) > 1 and any(LATER_TEXT.search(_words(name)) for name in prose)
    if len(prose) > 1 or is_late or (prose and len(names) - len(texts) > 1):
        raise _ambiguity(table, "to learn from", "--text or --feature")
    return texts if len(names) == 1 else prose


def _evident_time(table: Table, names: list[str]) -> str | None:
    dates = [name for name in names if _holds_dates(table, name)]
    if len(dates) > 1:
        dates = [name for name in dates if TIME_NAMES.fullmatch(_words(name))] or dates
    if len(dates) > 1:
        raise _ambiguity(table, "is the time", "--time, or pass --no-time")
    return dates[0] if dates else None


def _measurements(table: Table, names: list[str]) -> list[str]:
    """Numbers, and categories that repeat."""
    found = [
        name
        for name in _informative(table, names)
        if _holds_numbers(table, name)
        or (table.kind(name) == "text" and len(set(table.texts(name))) <= len(table) / 2)
    ]
    if not found:
        raise _ambiguity(table, "to learn from", "--text or --feature")
    return found


def _informative(table: Table, names: list[str]) -> list[str]:
    return [
        n for n in names if table.kind(n) not in ("date", "empty") and not _is_identifier(table, n)
    ]


def _is_identifier(table: Table, name: str) -> bool:
    """In a file that is sorted by class, a row's number gives the label away."""
    is_index = name == "column1" and "column2" not in table.names  # As data frames write it.
    if is_index or name.endswith("#") or IDENTIFIERS.fullmatch(_words(name)):
        return _words(name).endswith("id") or len(set(table.texts(name))) == len(table)
    return name == table.names[0] and _counts_rows(table.texts(name)[:SAMPLE_ROWS])


def _counts_rows(cells: list[str]) -> bool:
    if len(cells) < MIN_ROWS or not all(cell.isdecimal() and len(cell) < 20 for cell in cells):
        return False
    steps = [abs(int(after) - int(before)) for before, after in pairwise(cells)]
    return len(set(cells)) == len(cells) and 2 * steps.count(1) > len(steps)


def _restates(table: Table, name: str, label: str) -> bool:
    """Whether a column is the label under other names, as "topic title" is beside "topic"."""
    is_namesake = set(_words(name).split()) & set().union(*LABEL_NAMES, _words(label).split())
    if not is_namesake and table.kind(name) != "text":
        return False
    cells, labels = (list(map(str.strip, table.texts(column))) for column in (name, label))
    count = len(set(cells))
    if len(table) < max(MIN_ROWS, 4 * count):
        return False
    return count == len(set(labels)) == len(set(zip(cells, labels, strict=True)))


def _holds_dates(table: Table, name: str) -> bool:
    """A stray word among dates should be reported, not make the split a random one."""
    kind = table.kind(name)
    if kind == "number" and STAMP_NAMES.fullmatch(_words(name)):
        return bool(np.nanmin(table.numbers(name)) >= LEAST_STAMP)
    if kind != "text" or not TIME_NAMES.fullmatch(_words(name)):
        return kind == "date"
    cells = _sample(table, name)
    return sum(read_date(cell) != (None, None) for cell in cells) > 0.9 * len(cells)


def _holds_numbers(table: Table, name: str) -> bool:
    """A stray word among numbers should be reported, not turn them into categories."""
    if table.kind(name) != "text":
        return table.kind(name) == "number"
    cells = set(_sample(table, name))
    return len(cells) > 20 and sum(map(bool, map(NUMBER.fullmatch, cells))) > 0.9 * len(cells)


def is_named_text(name: str) -> bool:
    return bool(TEXT_NAMES.fullmatch(_words(name)))


def _is_prose(table: Table, name: str) -> bool:
    """Of several words, or of a script without spaces, and seldom repeated."""
    if table.kind(name) != "text":
        return False
    cells = _sample(table, name)
    words = sum(len(cell.split()) + len(UNSPACED.findall(cell)) / 2 for cell in cells)
    return words >= 3 * len(cells) and len(set(cells)) > len(cells) / 5


def _sample(table: Table, name: str) -> list[str]:
    return [cell for cell in table.texts(name)[:: 1 + len(table) // SAMPLE_ROWS] if cell.strip()]


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _ambiguity(table: Table, role: str, options: str) -> UsageError:
    shown = (
        table.names if len(table.names) <= MAX_LISTED else (*table.names[:20], *table.names[-5:])
    )
    lines = [f"  {name!r} ({table.kind(name)})" for name in shown]
    return UsageError(
        f"It is not evident which column of {table.name} {role}. Name it with {options}. "
        f"{'Its' if shown is table.names else 'Some of its'} columns are:\n" + "\n".join(lines)
    )
