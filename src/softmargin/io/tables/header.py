"""Finding the row that names the columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from softmargin.data.dates import read_date
from softmargin.io.tables.notes import EMPTY_ROWS
from softmargin.io.tables.numbers import PLAIN, read_number
from softmargin.io.tables.repeated_header import RepeatedHeader
from softmargin.io.tables.source import Source

TextRows = Sequence[Sequence[str]]

MAX_TITLE_ROWS = 30
SAMPLE_ROWS = 200
SENTENCE_WORDS = 4
YEARS = range(1900, 2100)
_DIGITS = re.compile(r"\d+")


class Header(NamedTuple):
    names: list[str]
    first_row: int  # The index of the first row of data.
    repeated: RepeatedHeader


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip().casefold())


def is_blank(row: Sequence[str]) -> bool:
    return not any(map(str.strip, row))


def shape(cell: str) -> str:
    """What ids such as "A-17" and "A-204" have in common."""
    return _DIGITS.sub("0", cell)


def matches(row: Sequence[str], expect: Sequence[str]) -> int:
    return len(set(map(folded, row)) & set(map(folded, expect)))


def first_row(rows: TextRows, expect: Sequence[str]) -> int:
    """The index of the table's first row, under any title. Some row must not be blank."""
    top = rows[:MAX_TITLE_ROWS]
    found = [matches(row, expect) for row in top]
    if expect and max(found) >= min(2, len(expect)):  # One of several may be a mere cell.
        return found.index(max(found))
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = max(Counter(filter(None, filled)).items(), key=lambda pair: pair[::-1])[0]
    for index, row in enumerate(top):
        count = filled[index]
        if count >= usual or (count and count == usual - 1 and not row[0].strip()):
            return index  # An index column has no name.
        set_apart = 0 in filled[index : filled.index(usual)]
        # Names may be missing from a header, but a title does not stand right above numbers.
        is_above_numbers = count > 1 and _is_numeric(rows[index + 1])
        if (2 * count > usual or is_above_numbers) and not set_apart:
            return index
    return next(index for index, count in enumerate(filled) if count)


def read_header(
    source: Source, rows: TextRows, places: Sequence[str], is_usual: bool = True
) -> Header:
    """A doubtful row is the header if one `is_usual` in the format."""
    if all(map(is_blank, rows)):
        raise ValueError(f"{source.name} is empty.")
    index = first_row(rows, source.options.expect)
    first, has_header = rows[index], source.options.header
    if has_header is None:
        has_header = _is_header(source, first, rows[index + 1 :], places[index], is_usual)
    # Without a header, what looked like a title is a row with empty cells, if it is as wide.
    while not has_header and index and len(rows[index - 1]) == len(first):
        if source.options.header is None and is_blank(rows[index - 1]):
            break
        index -= 1
    for row, place in zip(rows[:index], places, strict=False):
        source.notes.add(EMPTY_ROWS if is_blank(row) else "Skipped a title above the table", place)
    if has_header:
        return Header(distinct_names(first), index + 1, RepeatedHeader(source, first))
    return Header(distinct_names([""] * len(first)), index, RepeatedHeader(source, ()))


def _is_header(
    source: Source, first: Sequence[str], rest: TextRows, place: str, is_usual: bool
) -> bool:
    if matches(first, source.options.expect) or _counts_from_zero(first):
        return True
    repeated = RepeatedHeader(source, first)  # Joined files repeat a header.
    below = [row for row in rest if row != first and not repeated.is_in(row)]
    typical = [_is_typical(cell.strip(), column, below) for column, cell in enumerate(first)]
    wordy = [len(cell.split()) >= SENTENCE_WORDS for cell in first]
    unnamed = [not cell.strip() for cell in first]
    is_doubtful = any(typical) or any(wordy)
    is_data = (
        any(typical)
        and all(map(max, typical, wordy, unnamed, strict=True))
        and not _are_years(first, below)
    )
    # Whoever asks for "column2" has read such a file without a header before.
    numbered = [f"column{at}" for at, is_unnamed in enumerate(unnamed, 1) if not is_unnamed]
    if is_data or (is_doubtful and (matches(numbered, source.options.expect) or not is_usual)):
        source.notes.add(
            "Found no header, so the columns are column1, column2 and so on. "
            "If the first row names them, set `header=True`"
        )
        return False
    if is_doubtful:
        source.notes.add(f"Took {place} for the header. If it is data, set `header=False`")
    return True


def distinct_names(header: Sequence[str]) -> list[str]:
    given = [name.strip() for name in header]
    names: dict[str, None] = {}
    reserved, copies = set(given), Counter[str]()
    for position, name in enumerate(given, 1):
        candidate = stem = name or f"column{position}"
        while candidate in names or (candidate != name and candidate in reserved):
            copies[stem] += 1
            candidate = f"{stem}_{copies[stem] + 1}"
        names[candidate] = None
    return list(names)


def _is_numeric(row: Sequence[str]) -> bool:
    return 2 * sum(bool(PLAIN.fullmatch(cell.strip())) for cell in row) > len(row)


def _is_typical(cell: str, column: int, below: TextRows) -> bool:
    """Whether a cell is more like data than like a name."""
    if any(map(str.isdigit, cell)) and read_number(cell) != (None, None):
        return True
    if read_date(cell) != (None, None):
        return True
    cells = [row[column].strip() for row in below if column < len(row)]
    if _DIGITS.search(cell) and 2 * list(map(shape, cells)).count(shape(cell)) > len(cells):
        return True
    return bool(cell) and cell in cells


def _are_years(first: Sequence[str], below: TextRows) -> bool:
    """Years in rising or falling order, above numbers of another kind."""
    years = set(map(str, YEARS))
    named = [cell.strip() for cell in first if cell.strip()]
    is_ordered = sorted(set(named)) in (named, named[::-1])
    are_all_years = len(named) > 1 and years.issuperset(named)
    return is_ordered and are_all_years and not any(years.issuperset(row[1:]) for row in below[:1])


def _counts_from_zero(header: Sequence[str]) -> bool:
    """The names that a data frame gives to an array's columns."""
    named = [name for name in header if name]
    return len(named) > 2 and named == [str(number) for number in range(len(named))]
