"""What Calamine does not tell of an xlsx sheet, read from its XML.

Calamine gives a formula without a stored value as an empty cell. It also holds every cell of the
rectangle around a sheet's content, so one far-off cell would cost gigabytes.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterable
from typing import NamedTuple
from xml.etree import ElementTree

WORKBOOK, LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
MAX_CELLS_PER_VALUE, FEW_CELLS = 100, 1_000_000

# The tag of a cell that has content, up to its reference; its column; its row; the tag's rest.
_CELL = re.compile(rb"""(<(?:\w+:)?c\s[^<>]*?\br=["'])([A-Z]{1,3})(\d{1,7})([^<>]*(?<!/)>)""")
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s/>]")
# A formula that gives "" has an empty value too, but its type says so.
_UNCOMPUTED = re.compile(
    _CELL.pattern + rb"\s*<(?:\w+:)?f\b[^<>]*>(?:[^<]*</(?:\w+:)?f>)?"
    rb"(?:\s|</?(?:\w+:)?v\s*/?>)*</(?:\w+:)?c>"
)


class SheetSurvey(NamedTuple):
    content: bytes  # A workbook in which the sheet is cheap to read.
    row_numbers: dict[int, int]  # Those that the user sees, of the rows that were moved up.
    uncomputed: list[str]  # The cells whose formulas have no value.


def survey(content: bytes, sheet: str, name: str) -> SheetSurvey:
    """Workbooks of other formats than xlsx come back as they are."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return SheetSurvey(content, {}, [])
    archive = zipfile.ZipFile(io.BytesIO(content))
    if (member := _member_of(archive, sheet)) is None:
        return SheetSurvey(content, {}, [])
    xml = archive.read(member)
    formulas = _UNCOMPUTED.findall(xml) if _FORMULA.search(xml) else []
    uncomputed = [
        (column + row).decode()
        for start, column, row, end in formulas
        if b't="str"' not in start + end
    ]
    columns, rows, values = set(), set(), 0
    for cell in _CELL.finditer(xml):
        columns.add(cell[2])
        rows.add(cell[3])
        values += 1
    max_cells = max(FEW_CELLS, MAX_CELLS_PER_VALUE * values)
    if len(columns) * len(rows) > max_cells:
        raise ValueError(
            f"{name}: the sheet {sheet!r} is no table, as under 1 cell in {MAX_CELLS_PER_VALUE} of "
            "its rows and columns is filled."
        )
    new_columns, new_rows = _closed_up(map(_number, columns)), _closed_up(map(int, rows))
    area = max(new_columns, default=0) * max(new_rows, default=0)
    if area <= max(FEW_CELLS, 8 * len(columns) * len(rows)):
        return SheetSurvey(content, {}, uncomputed)

    def moved(cell: re.Match[bytes]) -> bytes:
        column, row = _letters(new_columns[_number(cell[2])]), new_rows[int(cell[3])]
        return b"%s%s%d%s" % (cell[1], column, row, cell[4])

    copy = _replaced(archive, member, _CELL.sub(moved, xml))
    return SheetSurvey(copy, {new: old for old, new in new_rows.items()}, uncomputed)


def _member_of(archive: zipfile.ZipFile, sheet: str) -> str | None:
    if not {WORKBOOK, LINKS} <= set(archive.namelist()):
        return None
    book, links = (ElementTree.fromstring(archive.read(member)) for member in (WORKBOOK, LINKS))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for element in book.iterfind(".//{*}sheet"):
        for key, value in element.items():
            if element.get("name") == sheet and key.endswith("}id"):
                member = posixpath.join("xl", targets.get(value, "")).lstrip("/")
                return member if member in archive.namelist() else None
    return None


def _closed_up(numbers: Iterable[int]) -> dict[int, int]:
    """New numbers from 1, in which each gap has shrunk to one: a gap sets a title apart."""
    renumbered, last, new = {}, 0, 0
    for number in sorted(numbers):
        last, new = number, new + min(number - last, 2)
        renumbered[number] = new
    return renumbered


def _number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))


def _letters(number: int) -> bytes:
    return _letters((number - 1) // 26) + bytes([ord("A") + (number - 1) % 26]) if number else b""


def _replaced(archive: zipfile.ZipFile, member: str, xml: bytes) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as copy:
        for name in dict.fromkeys(archive.namelist()):
            copy.writestr(name, xml if name == member else archive.read(name))
    return file.getvalue()
