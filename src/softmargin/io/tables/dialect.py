"""How delimited text falls into rows and cells."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, NamedTuple

from softmargin.io.tables.cells import LIST_SEPARATOR
from softmargin.io.tables.header import SAMPLE_ROWS, first_row, is_blank, matches
from softmargin.io.tables.numbers import PLAIN

SEPARATORS = "\t;,|"  # The first wins a tie.
NO_SEPARATOR = "\x1f"  # For one column, whose commas are a part of the text.
DOUBLE_QUOTE, SINGLE_QUOTE, NO_QUOTE = '"', "'", "none"
MIN_AGREEMENT = 0.6  # The fraction of rows as wide as a header, if a title is to be skipped.
MIN_SPACED_ROWS, MIN_SPACED_COLUMNS = 2, 3
LONGEST_CELL = 2**31 - 1
QUOTE = re.compile(r"[^\w\s]")
_DECIMAL_COMMA = re.compile(r"-?[\d.]+,\d+\n")


class CsvRow(NamedTuple):
    start: int  # The index of its first line.
    cells: list[str]
    is_stray: bool = False  # Whether its quotes were broken.


@dataclass(frozen=True)
class Dialect:
    separator: str
    is_spaced: bool = False  # A space follows each separator.
    quote: str = DOUBLE_QUOTE

    def reader(self, lines: Iterable[str], **options: Any) -> Any:
        csv.field_size_limit(LONGEST_CELL)
        settings: dict[str, Any] = {"strict": True, "skipinitialspace": self.is_spaced} | options
        if self.quote == NO_QUOTE:
            return csv.reader(lines, delimiter=self.separator, quoting=csv.QUOTE_NONE, **settings)
        return csv.reader(lines, delimiter=self.separator, quotechar=self.quote, **settings)

    def rows(self, lines: Sequence[str], is_last: bool = True) -> Iterator[CsvRow]:
        """Of lines with their ends. If more will come, a row that is not finished has no cells."""
        start = 0
        while start < len(lines):
            offset = start
            reader = self.reader(map(lines.__getitem__, range(start, len(lines))))
            try:
                for cells in reader:
                    yield CsvRow(start, cells)
                    start = offset + reader.line_num
            except csv.Error as error:
                if not is_last and "end of data" in str(error):
                    yield CsvRow(start, [], is_stray=True)
                    return
                yield self._mended(start, lines[start])
                start += 1

    def cells(self, line: str) -> list[str]:
        """Of one line, without its end."""
        return next(self.rows([line + "\n"])).cells

    def _mended(self, start: int, line: str) -> CsvRow:
        """A line that is not valid CSV: it has backslash escapes, a stray quote or a lone CR."""
        if f"\\{self.quote}" in line and (cells := self._attempt(line, escapechar="\\")):
            return CsvRow(start, cells)
        pieces = line[:-1].split(self.separator)
        cells = self._attempt(line, strict=False)
        is_left_open = not cells or cells[-1].endswith("\n")
        if is_left_open or len(cells) == len(pieces):  # Then each cell can keep its stray quotes.
            cells = [self._unquoted(piece) for piece in pieces]
        return CsvRow(start, cells, is_stray=self.quote != NO_QUOTE and self.quote in line)

    def _unquoted(self, cell: str) -> str:
        cell = cell.lstrip(" ") if self.is_spaced else cell
        is_quoted = cell.startswith(self.quote) and self.quote != NO_QUOTE
        return (self._attempt(cell.rstrip(" ")) or [cell])[0] if is_quoted else cell

    def _attempt(self, line: str, **options: Any) -> list[str]:
        try:
            return list(next(self.reader([line], **options)))
        except csv.Error:
            return []

    def settled(self, lines: Sequence[str], width: int) -> Dialect:
        """Tab-separated text may be quoted or not. The first block with a quote shows which."""
        literal = replace(self, quote=NO_QUOTE)
        rows = list(self.rows(lines, is_last=False))
        ends = [*(row.start for row in rows[1:]), len(lines)]
        has_doubled_quotes = has_line_feeds = False
        for row, end in zip(rows, ends, strict=True):
            text = "".join(lines[row.start : end])
            if row.is_stray and not row.cells:  # The block ends within a cell.
                has_line_feeds = True
            elif self.quote in text:
                # A writer that quotes leaves no quote bare.
                doubled = [cell.replace('"', '""') for cell in row.cells if '"' in cell]
                if row.is_stray or not all(f'"{cell}"' in text for cell in doubled):
                    return literal
                has_doubled_quotes |= bool(doubled)
                has_line_feeds |= end > row.start + 1
        are_all_rows = all(line.count("\t") == width - 1 for line in lines if line != "\n")
        return literal if are_all_rows and has_line_feeds and not has_doubled_quotes else self


def lines_of(text: str) -> list[str]:
    """With their ends, which only a line feed makes."""
    return io.StringIO(text, newline="\n").readlines()


def sample_rows(dialect: Dialect, lines: Sequence[str]) -> list[CsvRow]:
    return [row for row in islice(dialect.rows(lines), SAMPLE_ROWS) if not is_blank(row.cells)]


def sniff(lines: Sequence[str], expect: Sequence[str], quote: str | None) -> Dialect:
    """The dialect that shows the expected names, or else makes the most regular table."""
    best, best_score = Dialect(NO_SEPARATOR, quote=quote or DOUBLE_QUOTE), (0, 0.0)
    text = "".join(lines)
    for separator in (NO_SEPARATOR, *(mark for mark in SEPARATORS if mark in text)):
        if separator == quote:
            continue
        dialect = Dialect(separator, quote=quote or _quote_of(lines, separator))
        if not (sample := sample_rows(dialect, lines)):
            continue
        rows = [row.cells for row in sample]
        index = first_row(rows, expect)
        header, line = rows[index], lines[sample[index].start]
        is_spaced = separator != "\t" and line.count(f"{separator} ") == len(header) - 1 > 0
        dialect = replace(dialect, is_spaced=is_spaced)
        found = matches(dialect.cells(line[:-1]), expect)
        agreeing = sum(len(row) == len(header) > 1 for row in rows[index:])
        is_ragged = agreeing < MIN_AGREEMENT * len(rows[index:])
        is_one_cell = is_spaced or separator == LIST_SEPARATOR or _DECIMAL_COMMA.fullmatch(line)
        if index and not found and (is_ragged or is_one_cell):
            continue  # One column of prose, lists or numbers, rather than a table under a title.
        if (score := (found, agreeing / len(rows))) > best_score:
            best, best_score = dialect, score
    if best.separator == NO_SEPARATOR and are_spaced_numbers(lines[:SAMPLE_ROWS]):
        return Dialect(" ", True, best.quote)
    return best


def are_spaced_numbers(lines: Sequence[str]) -> bool:
    """Whether spaces part equally many cells, most of which are numbers. Prose never does."""
    rows = list(filter(None, map(str.split, lines)))
    widths = set(map(len, rows))
    if len(rows) < MIN_SPACED_ROWS or len(widths) > 1 or min(widths) < MIN_SPACED_COLUMNS:
        return False
    cells = list(chain.from_iterable(rows[1:]))  # The first may be a header.
    return 2 * sum(map(bool, map(PLAIN.fullmatch, cells))) > len(cells)


def _quote_of(lines: Sequence[str], separator: str) -> str:
    """Apostrophes are text, unless they stand around the names or alone make the rows regular."""
    if separator == NO_SEPARATOR or not any(SINGLE_QUOTE in line for line in lines[:SAMPLE_ROWS]):
        return DOUBLE_QUOTE
    double, single = (
        sample_rows(Dialect(separator, True, quote), lines)
        for quote in (DOUBLE_QUOTE, SINGLE_QUOTE)
    )
    if not double or not _is_regular(single):
        return DOUBLE_QUOTE
    has_quoted_names = all(len(cell) > 1 and cell[0] == cell[-1] == "'" for cell in double[0].cells)
    widest = max(len(row.cells) for row in double)
    is_needed = widest > len(single[0].cells) and not _is_regular(double)
    return SINGLE_QUOTE if has_quoted_names or is_needed else DOUBLE_QUOTE


def _is_regular(rows: list[CsvRow]) -> bool:
    return len({len(row.cells) for row in rows}) == 1 and not any(row.is_stray for row in rows)
