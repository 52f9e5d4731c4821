"""The header again, further down, as joining files leaves it."""

from collections.abc import Sequence
from typing import Any

from softmargin.io.tables.cells import spelling
from softmargin.io.tables.numbers import PLAIN
from softmargin.io.tables.source import Source

CASES = (str, str.lower, str.upper, str.title)


class RepeatedHeader:
    def __init__(self, source: Source, cells: Sequence[str]) -> None:
        """`cells` are the header as it is written, or none if the table has none."""
        self._source, self._names = source, _bare_names(cells)
        # A lone name may be a value too, and so may the 0, 1, 2 above an array's columns.
        has_words = any(name and not PLAIN.fullmatch(name) for name in self._names)
        telling = filter(None, cells) if len(cells) > 1 and has_words else ()
        # One cell rules out nearly every row, which keeps reading quick.
        self.probe = max((at for at, name in enumerate(self._names) if name), default=0)
        self.spellings = {case(cell) for cell in telling for case in CASES}

    def is_in(self, row: Sequence[Any]) -> bool:
        """In any order."""
        if len(row) != len(self._names) or spelling(row[self.probe]) not in self.spellings:
            return False
        return sorted(_bare_names(row)) == sorted(self._names)

    def skips(self, row: Sequence[Any], place: str) -> bool:
        """Whether the row is the header, which is then noted."""
        if not self.is_in(row):
            return False
        if _bare_names(row) != self._names:
            raise self._source.error(
                place,
                "the header comes again, with its columns in another order. Give the joined "
                "files the same order.",
            )
        self._source.notes.add("Skipped repeats of the header", place)
        return True


def _bare_names(cells: Sequence[Any]) -> list[str]:
    """A later file's byte-order mark stays in its first cell, and so do the quotes behind it."""
    return [spelling(cell).strip('\ufeff" ').casefold() for cell in cells]
