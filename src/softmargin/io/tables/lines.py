"""Formats with a text on each line: plain, with fastText's labels, or after a label."""

import re
from collections.abc import Iterator

from softmargin.io.tables.cells import Part, list_cells, text_cells
from softmargin.io.tables.dialect import are_spaced_numbers, lines_of
from softmargin.io.tables.header import SAMPLE_ROWS
from softmargin.io.tables.source import Source

# Some files put a comma between the labels.
FASTTEXT_LABEL = re.compile(r"__label__(?<![^\s,]__label__)(\S+?)(?:,(?=__label__)|,?(?!\S))[ \t]*")


def read_lines(source: Source) -> Iterator[Part]:
    yield Part({"text": text_cells([])}, [])
    for first, lines in source.line_blocks():
        yield Part({"text": text_cells(lines)}, range(first, first + len(lines)))


def read_fasttext(source: Source) -> Iterator[Part]:
    yield Part({"label": list_cells([]), "text": text_cells([])}, [])
    for places, lines in source.filled_lines():
        pieces = list(map(FASTTEXT_LABEL.split, lines))
        labels = [piece[1::2] or None for piece in pieces]
        texts = ["".join(piece[::2]).strip(" \t") for piece in pieces]
        yield Part({"label": list_cells(labels), "text": text_cells(texts)}, places)


def read_prefixed(source: Source) -> Iterator[Part]:
    if are_spaced_numbers(lines_of(source.text_ahead())[:SAMPLE_ROWS]):
        source.notes.add(
            'Read the numbers after each label as a text. If they are columns, set `format="csv"`'
        )
    yield Part({"label": text_cells([]), "text": text_cells([])}, [])
    for places, lines in source.filled_lines():
        pieces = [line.split(maxsplit=1) for line in lines]
        labels, texts = [piece[0] for piece in pieces], ["".join(piece[1:]) for piece in pieces]
        yield Part({"label": text_cells(labels), "text": text_cells(texts)}, places)
