"""How delimited text falls into records and cells."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

from softmargin.io.tables.cells import LIST_SEPARATOR
from softmargin.io.tables.header import SAMPLE_ROWS, first_row, is_blank, matches

SEPARATORS = "\t;,|"  # The first wins a tie.
NO_SEPARATOR = "\x1f"  # For one column, whose commas are a part of the text.
NO_QUOTE = "none"
LEAST_AGREEMENT = 0.6  # The share of rows as wide as a header, if a title is to be skipped.
LONGEST_CELL = 2**31 - 1
_DECIMAL_COMMA = re.compile(r"-?[\d.]+,\d+\n")


class Record(NamedTuple):
    start: int  # The index of its first line.
    cells: list[str]
    is_stray: bool = False  # Whether its quotes were broken, and so taken as text.


@dataclass(frozen=True)
class Dialect:
    separator: str
    is_spaced: bool = False  # A space follows each separator.
    quote: str = '"'

    @property
    def is_quoted(self) -> bool:
        return self.quote != NO_QUOTE

    def split(self, line: str) -> list[str]:
        cells = line.split(self.separator) if line else []
        return [cell.lstrip(" ") for cell in cells] if self.is_spaced else cells

    def reader(self, lines: Iterable[str]) -> Any:
        csv.field_size_limit(LONGEST_CELL)
        return csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote,
            skipinitialspace=self.is_spaced,
            strict=True,
        )

    def records(self, lines: Sequence[str], is_last: bool = True) -> Iterator[Record]:
        """Lines with their ends. If more will come, a record that is not finished has no cells."""
        if not self.is_quoted:
            yield from (Record(index, self.split(line[:-1])) for index, line in enumerate(lines))
            return
        start = 0
        while start < len(lines):
            offset = start
            reader = self.reader(map(lines.__getitem__, range(start, len(lines))))
            try:
                for cells in reader:
                    yield Record(start, cells)
                    start = offset + reader.line_num
            except csv.Error as error:
                if not is_last and "end of data" in str(error):
                    yield Record(start, [], is_stray=True)
                    return
                yield Record(start, self.split_leniently(lines[start][:-1]), is_stray=True)
                start += 1

    def split_leniently(self, line: str) -> list[str]:
        """The cells that are quoted properly lose their quotes, and the others keep them."""
        separator = re.escape(self.separator) + " *" * self.is_spaced
        cell = rf'{separator}(?:"((?:[^"]|"")*+)" *(?={separator}|$)|([^{self.separator}]*))'
        # With a separator in front, an empty first cell is like any other.
        found = re.findall(cell, self.separator + line)
        return [quoted.replace('""', '"') or bare for quoted, bare in found]

    def settled(self, text: str, width: int) -> "Dialect":
        """Tab-separated text may be quoted or not. The first block with a quote shows which."""
        cell = r'(?:"(?:[^"]++|"")*+"|[^"\t\n]*+)'
        # A writer that quotes leaves no quote bare. The block may end within a cell.
        if not re.fullmatch(rf'(?:{cell}[\t\n])*+(?:"(?:[^"]++|"")*+)?', text):
            return replace(self, quote=NO_QUOTE)
        quoted = re.findall(r'"((?:[^"]++|"")*+)"', text)
        if any('"' in cell for cell in quoted):
            return self
        every_line_a_row = all(line.count("\t") == width - 1 for line in text.split("\n") if line)
        if every_line_a_row and (not quoted or any("\n" in cell for cell in quoted)):
            return replace(self, quote=NO_QUOTE)
        return self


def lines_of(text: str) -> list[str]:
    """With their ends, which only a line feed makes."""
    return io.StringIO(text, newline="\n").readlines()


def sniff(lines: Sequence[str], expect: Sequence[str], quote: str | None = None) -> Dialect:
    """The dialect that shows the expected names, or else makes the most regular table."""
    quote = quote or '"'
    best, best_score = Dialect(NO_SEPARATOR, quote=quote), (0, 0.0)
    text = "".join(lines)
    for separator in (NO_SEPARATOR, *(mark for mark in SEPARATORS if mark in text)):
        records = [
            record
            for record in islice(Dialect(separator, quote=quote).records(lines), SAMPLE_ROWS)
            if not is_blank(record.cells)
        ]
        rows = [record.cells for record in records]
        if not rows:
            continue
        index = first_row(rows, expect)
        header, line = rows[index], lines[records[index].start]
        is_spaced = separator != "\t" and line.count(f"{separator} ") == len(header) - 1 > 0
        dialect = Dialect(separator, is_spaced, quote)
        found = matches(dialect.split_leniently(line[:-1]), expect)
        agreeing = sum(len(row) == len(header) > 1 for row in rows[index:])
        is_ragged = agreeing < LEAST_AGREEMENT * len(rows[index:])
        is_one_cell = is_spaced or separator == LIST_SEPARATOR or _DECIMAL_COMMA.fullmatch(line)
        if index and not found and (is_ragged or is_one_cell):
            continue  # One column of prose, lists or numbers, rather than a table under a title.
        if (score := (found, agreeing / len(rows))) > best_score:
            best, best_score = dialect, score
    return best
