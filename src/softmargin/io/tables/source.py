"""A file or pipe that is being read: its bytes, its text, and what there is to say about it."""

import codecs
import io
import os
import re
import select
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, cast

from softmargin.io.streams import COMPRESSIONS, File, blocks_of, name_of, with_bounded_lines

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
MAX_PLACES = 3  # In one note.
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


class Notes:
    """What was skipped or assumed, each message once, with the first few places."""

    def __init__(self) -> None:
        self._found: dict[str, tuple[int, list[str]]] = {}

    def add(self, message: str, place: str | None = None) -> None:
        count, places = self._found.get(message, (0, []))
        if place and count < MAX_PLACES:
            places.append(place)
        self._found[message] = count + 1, places

    def add_lines(self, message: str, numbers: Sequence[int]) -> None:
        count, places = self._found.get(message, (0, []))
        places += [f"line {number}" for number in numbers[: MAX_PLACES - len(places)]]
        if numbers:
            self._found[message] = count + len(numbers), places

    def drain(self) -> list[str]:
        found, self._found = self._found, {}
        notes = []
        for message, (count, places) in found.items():
            more = f" and {count - len(places):,} more" if count > len(places) else ""
            notes.append(f"{message}: {', '.join(places)}{more}." if places else f"{message}.")
        return notes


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
        name = self.name.lower()
        for compression in COMPRESSIONS:
            name = name.removesuffix(compression.suffix)
        return Path(name).suffix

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

    def _whole_lines(self) -> Iterator[str]:
        unfinished: list[str] = []
        line_end = ""
        blocks = with_bounded_lines(self._bytes, self.name)
        for text in decoded(blocks, self.name, self.options.encoding, self.notes):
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


def decoded(
    blocks: Iterable[bytes], name: str, encoding: str | None, notes: Notes
) -> Iterator[str]:
    """Text without its byte-order mark. ASCII says nothing of the encoding, so that can wait."""
    decoder, line = None, 1
    for number, block in enumerate(chain(blocks, [b""])):
        if not encoding and not (block.isascii() and 0 not in block[:4]):
            encoding = _encoding_of(block)
            if not encoding.lower().startswith("utf-8"):
                notes.add(f"Read the text as {encoding}; `encoding` sets another")
        if encoding and not decoder:
            decoder = codecs.getincrementaldecoder(encoding)()
        try:
            text = decoder.decode(block, final=not block) if decoder else block.decode()
        except UnicodeError as error:
            line += block.count(b"\n", 0, getattr(error, "start", 0))
            raise ValueError(
                f"{name}, line {line}: this is not {encoding} text. "
                "Name the file's encoding with `encoding`, or save it as UTF-8."
            ) from None
        line += text.count("\n")
        yield text if number else text.removeprefix("\ufeff")


def _encoding_of(block: bytes) -> str:
    import chardet

    found = chardet.detect(block, max_bytes=len(block), include_encodings=ENCODINGS)
    return found["encoding"] or "utf-8"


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
