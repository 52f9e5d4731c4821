"""ARFF, the format of Weka and OpenML."""

import csv
import re
from collections.abc import Iterator, Sequence

from softmargin.io.tables.cells import Part, packed_cells
from softmargin.io.tables.dialect import SINGLE_QUOTE, Dialect
from softmargin.io.tables.header import distinct_names
from softmargin.io.tables.source import Source

START = re.compile(r"(?:\s*+%.*+)*+\s*@relation\s", re.IGNORECASE)
MISSING = "?"
_ATTRIBUTE = re.compile(
    r"""@attribute\s+(?:(?P<quote>['"])(?P<quoted>.*?)(?<!\\)(?P=quote)|(?P<bare>[^\s{]+))\s*"""
    r"(?P<type>\{|\w+)",
    re.IGNORECASE,
)
_QUOTE = re.compile(r"""(?:^|,)\s*(['"])""")
_ESCAPE = re.compile(r"\\(.)")
_CONTROLS = {"n": "\\\n", "r": "\\\r", "t": "\t"}  # As the csv module escapes them.


def read_arff(source: Source) -> Iterator[Part]:
    attributes: list[tuple[str, bool]] = []  # The name, and whether its values are text.
    has_data = False
    for numbers, lines in source.filled_lines(are_gaps_usual=True):
        rows, places = [], []
        for number, line in zip(numbers, map(str.strip, lines), strict=True):
            if line.startswith("%"):
                continue
            if has_data:
                rows.append(_cells(source, line, number, len(attributes)))
                places.append(number)
            elif line.lower().startswith("@data"):
                has_data = True
            elif not line.lower().startswith("@relation"):
                attributes.append(_attribute(source, line, number))
        if has_data:
            yield _part(attributes, rows, places)
    if not has_data:
        raise ValueError(f"{source.name} has no @data line, which an ARFF file needs.")


def _attribute(source: Source, line: str, number: int) -> tuple[str, bool]:
    found = _ATTRIBUTE.match(line)
    if not found or (kind := found["type"].lower()) == "relational":
        problem = "expected an ARFF @attribute of numbers, dates, strings or nominal values."
        raise source.error(f"line {number}", problem)
    return found["bare"] or _ESCAPE.sub(r"\1", found["quoted"]), kind in ("{", "string")


def _cells(source: Source, line: str, number: int, width: int) -> list[str]:
    place = f"line {number}"
    if line.startswith("{"):
        raise source.error(place, "sparse ARFF cannot be read. Save it as svmlight or dense ARFF.")
    quote = found[1] if (found := _QUOTE.search(line)) else SINGLE_QUOTE
    line = _ESCAPE.sub(lambda escape: _CONTROLS.get(escape[1], escape[0]), line)
    try:
        cells = next(Dialect(",", True, quote).reader([line], escapechar="\\", strict=False))
    except csv.Error as error:
        raise source.error(place, f"bad ARFF: {error}.") from None
    if len(cells) != width:
        raise source.error(place, f"{len(cells)} values, but {width} ARFF attributes.")
    return ["" if cell == MISSING else cell for cell in map(str.strip, cells)]


def _part(attributes: list[tuple[str, bool]], rows: list[list[str]], places: Sequence[int]) -> Part:
    names = distinct_names([name for name, _ in attributes])
    columns = [
        packed_cells([row[at] for row in rows])._replace(is_text=is_text)
        for at, (_, is_text) in enumerate(attributes)
    ]
    return Part(dict(zip(names, columns, strict=True)), places)
