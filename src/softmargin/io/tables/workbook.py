"""A sheet of a spreadsheet."""

import io
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from softmargin.io.tables.cells import Part, spelling, typed_cells
from softmargin.io.tables.header import SAMPLE_ROWS, folded, matches, read_header
from softmargin.io.tables.notes import EMPTY_ROWS
from softmargin.io.tables.source import Source

BATCH_CELLS = 1 << 18


class Sheet(NamedTuple):
    name: str
    rows: list[list[Any]]  # From the first to the last that is filled, and as wide as need be.
    numbers: list[int]  # Of the rows.
    uncomputed: list[str]  # The cells whose formulas have no value.

    def top(self) -> list[list[str]]:
        return [list(map(spelling, row)) for row in self.rows[:SAMPLE_ROWS]]


def read_workbook(source: Source) -> Iterator[Part]:
    from xml.etree.ElementTree import ParseError
    from zipfile import BadZipFile

    from python_calamine import CalamineError, CellError

    try:
        sheet = _chosen_sheet(source, b"".join(source.byte_blocks()))
    except (CalamineError, BadZipFile, ParseError, zlib.error) as error:
        raise ValueError(
            f"{source.name} is not a workbook that can be read: {error}. "
            "If it is an archive, unpack it first."
        ) from None
    for cell in sheet.uncomputed:
        source.notes.add(
            "Read formulas that have no stored value as empty. To compute them, open the file in a "
            "spreadsheet program and save it",
            cell,
        )
    top = sheet.top()
    places = [f"row {row}" for row in sheet.numbers[: len(top)]]
    names, first, repeated = read_header(source, top, places)
    yield Part({name: typed_cells([]) for name in names}, [], "row")
    step = max(1, BATCH_CELLS // len(names))
    for start in range(first, len(sheet.rows), step):
        filled, batch = {}, slice(start, start + step)
        for number, row in zip(sheet.numbers[batch], sheet.rows[batch], strict=True):
            if CellError in map(type, row):
                source.notes.add("Found errors such as #N/A in cells", f"row {number}")
            if not any(map(_is_filled, row)):
                source.notes.add(EMPTY_ROWS, f"row {number}")
            elif not repeated.skips(row, f"row {number}"):
                filled[number] = row
        columns = [typed_cells([row[at] for row in filled.values()]) for at in range(len(names))]
        yield Part(dict(zip(names, columns, strict=True)), list(filled), "row")


def _chosen_sheet(source: Source, content: bytes) -> Sheet:
    """The one asked for, else the first with the expected names, else the first with a table."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    wanted, expect = source.options.sheet, source.options.expect
    if wanted is not None:
        by_number = {str(number): name for number, name in enumerate(book.sheet_names, 1)}
        by_name = {folded(name): name for name in book.sheet_names}
        if (name := (by_number | by_name).get(folded(str(wanted)))) is None:
            listing = ", ".join(map(repr, book.sheet_names))
            raise ValueError(f"{source.name} has no sheet {wanted!r}. Its sheets are {listing}.")
        return _sheet(source, content, name)
    best, best_score = None, (0, False)
    for about in book.sheets_metadata:
        if about.visible == SheetVisibleEnum.Visible and about.typ == SheetTypeEnum.WorkSheet:
            sheet = _sheet(source, content, about.name)
            if not (top := sheet.top()):
                continue
            is_table = sum(sum(map(bool, row)) > 1 for row in top) > 1
            score = max(matches(row, expect) for row in top), is_table
            if best is None or score > best_score:
                best, best_score = sheet, score
            if best_score >= (len(expect), True):
                break
    if best is None:
        raise ValueError(f"{source.name} is empty.")
    for name in book.sheet_names:
        if name != best.name:
            source.notes.add(f"Read the sheet {best.name!r} and not the others", repr(name))
    return best


def _sheet(source: Source, content: bytes, name: str) -> Sheet:
    from python_calamine import CalamineWorkbook

    from softmargin.io.tables.sheet_xml import survey

    content, moved, uncomputed = survey(content, name, source.name)
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    rows = sheet.to_python(preserve_errors=True, empty_as_none=True)
    # A cell that holds only spaces is easy to leave behind, far from the table.
    filled = [at for at, row in enumerate(rows) if any(map(_is_filled, row))]
    if not filled or sheet.start is None:
        return Sheet(name, [], [], uncomputed)
    rows = rows[filled[0] : filled[-1] + 1]
    width = len(rows[0])
    while not any(_is_filled(row[width - 1]) for row in rows):
        width -= 1
    for row in rows:
        del row[width:]
    first = sheet.start[0] + filled[0] + 1
    # The empty row that stands for a gap follows one that was moved.
    numbers = [
        moved.get(row) or moved.get(row - 1, row - 1) + 1 for row in range(first, first + len(rows))
    ]
    return Sheet(name, rows, numbers, uncomputed)


def _is_filled(cell: Any) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None
