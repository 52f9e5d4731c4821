"""A sheet of a spreadsheet."""

import io
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

from softmargin.io.tables.cells import Part, spelling, typed_cells
from softmargin.io.tables.header import SAMPLE_ROWS, folded, matches, read_header
from softmargin.io.tables.notes import EMPTY_ROWS
from softmargin.io.tables.source import Source

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

BATCH_CELLS = 1 << 18


def read_workbook(source: Source) -> Iterator[Part]:
    from python_calamine import CalamineError, CalamineWorkbook

    content = io.BytesIO(b"".join(source.byte_blocks()))
    try:
        sheet = _chosen_sheet(source, CalamineWorkbook.from_filelike(content))
    except CalamineError as error:
        raise ValueError(f"{source.name} is not a workbook that can be read: {error}") from None
    top = _top(sheet)
    names, first = read_header(source, top, [f"row {row + 1}" for row in range(len(top))])
    rows = islice(enumerate(_rows(sheet), 1), first, None)
    yield Part({name: typed_cells([]) for name in names}, [], "row")
    while batch := list(islice(rows, max(1, BATCH_CELLS // len(names)))):
        filled = {}
        for number, row in batch:
            if any(spelling(cell).strip() for cell in row):
                filled[number] = row
            else:
                source.notes.add(EMPTY_ROWS, f"row {number}")
        columns = [
            typed_cells([row[column] for row in filled.values()]) for column in range(len(names))
        ]
        yield Part(dict(zip(names, columns, strict=True)), list(filled), "row")


def _chosen_sheet(source: Source, book: "CalamineWorkbook") -> "CalamineSheet":
    """The one asked for, else the first with the expected names, else the first with a table."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    wanted, expect = source.options.sheet, source.options.expect
    if wanted is not None:
        by_number = {str(number): name for number, name in enumerate(book.sheet_names, 1)}
        name = (by_number | {folded(name): name for name in book.sheet_names}).get(
            folded(str(wanted))
        )
        if name is None:
            listing = ", ".join(map(repr, book.sheet_names))
            raise ValueError(f"{source.name} has no sheet {wanted!r}. Its sheets are {listing}.")
        return book.get_sheet_by_name(name, load_merged_cells=False)
    best, most = None, (0, False)
    for about in book.sheets_metadata:
        if about.visible == SheetVisibleEnum.Visible and about.typ == SheetTypeEnum.WorkSheet:
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
            if not (top := _top(sheet)):
                continue
            is_table = sum(sum(map(bool, row)) > 1 for row in top) > 1
            score = max(matches(row, expect) for row in top), is_table
            if best is None or score > most:
                best, most = sheet, score
            if most >= (len(expect), True):
                break
    if best is None:
        raise ValueError(f"{source.name} is empty.")
    for name in book.sheet_names:
        if name != best.name:
            source.notes.add(f"Read the sheet {best.name!r} and not the others", repr(name))
    return best


def _rows(sheet: "CalamineSheet") -> Iterator[Sequence[Any]]:
    return sheet.iter_rows(preserve_errors=True, empty_as_none=True)


def _top(sheet: "CalamineSheet") -> list[list[str]]:
    if sheet.start is None:
        return []
    rows = islice(_rows(sheet), sheet.start[0] + SAMPLE_ROWS)
    return [list(map(spelling, row)) for row in rows]
