"""A file or pipe that is being read: its bytes, its text, and what there is to say about it."""

import io
import os
import re
import select
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, cast

from softmargin.io.streams import COMPRESSIONS, File, blocks_of, name_of
from softmargin.io.tables.decoding import decoded
from softmargin.io.tables.notes import EMPTY_ROWS, Notes

PAUSE_SECONDS = 0.002  # A pipe that is silent for this long has sent all that it has for now.
_LINE_END = re.compile(r"\n|\r(?=[^\r\n])")


@dataclass(frozen=True)
class Options:
    encoding: str | None = None
    expect: Sequence[str] = ()
    date_order: str | None = None
    decimal: str | None = None
    sheet: str | int | None = None
    header: bool | None = None
    quote: str | None = None


class Source:
    """Read once, as bytes or as text. The start of either can be looked at first."""

    def __init__(self, file: File, options: Options) -> None:
        self.name, self.options, self.notes = name_of(file), options, Notes()
        self.path = Path(file) if isinstance(file, str | os.PathLike) else None
        is_pipe = isinstance(file, io.BufferedIOBase) and not file.seekable()
        self._opened = blocks_of(cast(File, _Pipe(file)) if is_pipe else file)
        self._bytes: Iterator[bytes] = self._opened
        self._text = self._whole_lines()

    @property
    def suffix(self) -> str:
        return suffix_of(self.name)

    def close(self) -> None:
        self._opened.close()

    def error(self, place: str, problem: str) -> ValueError:
        return ValueError(f"{self.name}, {place}: {problem}")

    def bytes_ahead(self) -> bytes:
        head = next(self._bytes, b"")
        self._bytes = chain([head], self._bytes)
        return head

    def text_ahead(self, size: int = 1) -> str:
        """At least `size` characters, if there are so many, in whole lines."""
        head = ""
        while len(head) < size and (block := next(self._text, "")):
            head += block
        self._text = chain([head] if head else [], self._text)
        return head

    def byte_blocks(self) -> Iterator[bytes]:
        return self._bytes

    def text_blocks(self) -> Iterator[str]:
        """Blocks of whole lines, each of which ends in a line feed alone."""
        return self._text

    def line_blocks(self) -> Iterator[tuple[int, list[str]]]:
        """Lines without their ends, and the number of the first."""
        first = 1
        for block in self._text:
            lines = block.split("\n")[:-1]
            yield first, lines
            first += len(lines)

    def filled_lines(
        self, are_gaps_usual: bool = False
    ) -> Iterator[tuple[Sequence[int], list[str]]]:
        """The numbers of the lines that are not blank, and those lines."""
        for first, lines in self.line_blocks():
            numbers: Sequence[int] = range(first, first + len(lines))
            if not all(map(str.strip, lines)):
                blank = [number for number in numbers if not lines[number - first].strip()]
                self.notes.add_lines(EMPTY_ROWS, [] if are_gaps_usual else blank)
                numbers = [number for number in numbers if lines[number - first].strip()]
                lines = [lines[number - first] for number in numbers]
            yield numbers, lines

    def _whole_lines(self) -> Iterator[str]:
        unfinished: list[str] = []
        line_end = ""
        for text in decoded(self._bytes, self.name, self.options.encoding, self.notes):
            # Unless the first line ends in one, a lone CR is a part of the text.
            if not line_end and (found := _LINE_END.search(text)):
                line_end = found[0]
            lines, end, rest = text.rpartition(line_end or "\n")
            if end:
                yield _with_line_feeds("".join([*unfinished, lines, end]), line_end)
                unfinished.clear()
            unfinished.append(rest)
        if last := "".join(unfinished):
            yield _with_line_feeds(last + "\n", line_end)


def suffix_of(name: str) -> str:
    """In lower case, and under that of any compression."""
    name = name.lower()
    for compression in COMPRESSIONS:
        name = name.removesuffix(compression.suffix)
    return Path(name).suffix


def _with_line_feeds(text: str, line_end: str) -> str:
    if "\r" not in text:
        return text
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n")
    return text.replace("\r", "\n") if line_end == "\r" else text


class _Pipe:
    """A stream whose `read` returns what has arrived."""

    def __init__(self, stream: Any) -> None:
        self.stream, self.name, self.ended = stream, name_of(stream), False

    def read(self, size: int) -> bytes:
        block = bytearray()
        while not self.ended and len(block) < size and (not block or self._has_more()):
            more = self.stream.read1(size - len(block))
            self.ended = not more  # A terminal says so only once.
            block += more
        return bytes(block)

    def _has_more(self) -> bool:
        with suppress(OSError, ValueError):  # Not every stream has a descriptor to wait on.
            return bool(select.select([self.stream], [], [], PAUSE_SECONDS)[0])
        return False
