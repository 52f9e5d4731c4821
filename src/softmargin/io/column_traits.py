"""What a column's name and cells say about it."""

import re
from collections.abc import Collection
from itertools import pairwise

import numpy as np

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
PERSONAL_NAMES = re.compile(r"(.* )?name")
IDENTIFIERS = re.compile(r"(.* )?(id|uuid|index|no|number|path)|unnamed.*")
NUMBER, UNSPACED = (
    re.compile(r"\s*[-+]?(?!0\d)[\d.,]+\s*"),
    re.compile("[\u0e00-\u109f\u3040-\u9fff]"),
)
INDEX_NAMES = re.compile(r"index|(index )?level \d+|row( ?names?)?|unnamed 0( \d+)?")
UNNAMED = re.compile(r"column\d+|unnamed \d+")
SAMPLE_ROWS = 1000
MAX_DIGITS = 14  # of a whole number that measures something
MIN_ROWS = 20  # In fewer, a pattern may be chance.


def is_empty(table: Table, name: str) -> bool:
    """Stray separators leave unnamed columns with a few cells of other rows."""
    if UNNAMED.fullmatch(words_of(name)) and table.kind(name) == "text":
        return 20 * int(np.count_nonzero(~table.is_null(name))) < len(table)
    return table.kind(name) == "empty"


def informative(table: Table, names: list[str], categorical: Collection[str] = ()) -> list[str]:
    return [
        name
        for name in names
        if not (table.kind(name) == "date" or is_empty(table, name))
        and (name in categorical or not is_identifier(table, name))
    ]


def is_identifier(table: Table, name: str) -> bool:
    """In a file that is sorted by class, a row's number gives the label away."""
    is_unnamed = name == "column1" and "column2" not in table.names  # as data frames write it
    if is_unnamed or name in table.index_names or INDEX_NAMES.fullmatch(words_of(name)):
        return not is_prose(table, name)
    if table.kind(name) == "number" and (table.numbers(name) % 1 > 0).any():
        return False  # A body mass index is a measurement.
    if name.endswith("#") or IDENTIFIERS.fullmatch(words_of(name)):
        return words_of(name).endswith("id") or len(set(table.texts(name))) == len(table)
    return name == table.names[0] and _counts_rows(table.texts(name))


def _counts_rows(cells: list[str]) -> bool:
    """In any order, and with gaps."""
    if len(cells) < MIN_ROWS or not all(cell.isdecimal() and len(cell) < 20 for cell in cells):
        return False
    steps = [after - before for before, after in pairwise(sorted(map(int, cells)))]
    is_serial = 2 * steps.count(1) > len(steps) or len(cells[0]) > MAX_DIGITS
    return is_serial and 0 not in steps


def mirrors(table: Table, name: str, label: str) -> bool:
    """Whether each of a column's values goes with one label, and each label with one value."""
    if table.kind(name) != "text" and not _is_namesake(name, label):
        return False
    cells, labels = (list(map(str.strip, table.texts(column))) for column in (name, label))
    count = len(set(cells))
    if len(table) < max(MIN_ROWS, 4 * count):
        return False
    return count == len(set(labels)) == len(set(zip(cells, labels, strict=True)))


def restates(table: Table, mirror: str, label: str) -> bool:
    """As "topic title" does beside "topic". Two values of another name could be a true cause."""
    pairs = set(zip(table.texts(mirror), table.texts(label), strict=True))
    is_spelt_alike = all(own.strip().casefold() in cell.casefold() for cell, own in pairs)
    return len(pairs) > 2 or is_spelt_alike or _is_namesake(mirror, label)


def _is_namesake(name: str, label: str) -> bool:
    return bool(set(words_of(name).split()) & set().union(*LABEL_NAMES, words_of(label).split()))


def holds_dates(table: Table, name: str) -> bool:
    """A stray word among dates should be reported, not make the split a random one."""
    kind = table.kind(name)
    if kind == "number" and STAMP_NAMES.fullmatch(words_of(name)):
        return bool(np.nanmin(table.numbers(name)) >= LEAST_STAMP)
    if kind != "text" or not TIME_NAMES.fullmatch(words_of(name)):
        return kind == "date"
    cells = _sample(table, name)
    return sum(read_date(cell) != (None, None) for cell in cells) > 0.9 * len(cells)


def holds_numbers(table: Table, name: str) -> bool:
    """A stray word among numbers should be reported, not turn them into categories."""
    if table.kind(name) != "text":
        return table.kind(name) == "number"
    cells = set(_sample(table, name))
    return len(cells) > 20 and sum(map(bool, map(NUMBER.fullmatch, cells))) > 0.9 * len(cells)


def is_measurement(table: Table, name: str) -> bool:
    """A number, or a category that repeats."""
    if holds_numbers(table, name):
        return True
    return table.kind(name) == "text" and len(set(table.texts(name))) <= len(table) / 2


def holds_names(table: Table, name: str) -> bool:
    return bool(PERSONAL_NAMES.fullmatch(words_of(name))) and not is_measurement(table, name)


def is_named_text(name: str) -> bool:
    return bool(TEXT_NAMES.fullmatch(words_of(name)))


def is_prose(table: Table, name: str) -> bool:
    """Of several words, or of a script without spaces, and seldom repeated."""
    if table.kind(name) != "text":
        return False
    cells = _sample(table, name)
    words = sum(len(cell.split()) + len(UNSPACED.findall(cell)) / 2 for cell in cells)
    return words >= 3 * len(cells) and len(set(cells)) > len(cells) / 5


def _sample(table: Table, name: str) -> list[str]:
    return [cell for cell in table.texts(name)[:: 1 + len(table) // SAMPLE_ROWS] if cell.strip()]


def words_of(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
