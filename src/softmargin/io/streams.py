"""Bytes to and from paths, pipes and compressed files, a block at a time."""

import bz2
import codecs
import lzma
import os
import struct
import zlib
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing
from functools import partial
from io import TextIOBase
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

from softmargin.system.files import replacing
from softmargin.system.threads import Pool

File = str | os.PathLike[str] | IO[bytes]
Piece = bytes | memoryview
Item = TypeVar("Item")
Result = TypeVar("Result")

BLOCK_BYTES = 1 << 20
LONGEST_LINE = 1 << 30
WRITE_BYTES = 1 << 18  # xz does not hear Ctrl-C during a call, and takes a second a megabyte.
GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"  # With no name or time, equal data make equal files.


class Compression(NamedTuple):
    suffix: str
    signature: bytes
    decompressor: Callable[[], Any]
    compress: Callable[[Iterable[Piece], int], Generator[bytes, None, None]]  # on so many threads


class _GzipDecompressor:
    """zlib's, with the interface of the other two."""

    def __init__(self) -> None:
        self.inflater = zlib.decompressobj(wbits=31)
        self.needs_input, self.eof, self.unused_data = True, False, b""

    def decompress(self, data: bytes, max_length: int) -> bytes:
        block = self.inflater.decompress(self.inflater.unconsumed_tail + data, max_length)
        self.eof, self.unused_data = self.inflater.eof, self.inflater.unused_data
        self.needs_input = len(block) < max_length
        return block


def _gzipped(pieces: Iterable[Piece], threads: int) -> Generator[bytes, None, None]:
    """One stream of pieces that are deflated on their own, at the gzip command's level."""

    def deflate(piece: Piece) -> tuple[Piece, bytes]:
        deflater = zlib.compressobj(6, wbits=-15)
        return piece, deflater.compress(piece) + deflater.flush(zlib.Z_SYNC_FLUSH)

    yield GZIP_HEADER
    checksum = size = 0
    for piece, deflated in map_ahead(deflate, pieces, threads):
        checksum, size = zlib.crc32(piece, checksum), size + len(piece)
        yield deflated
    yield zlib.compress(b"", wbits=-15) + struct.pack("<II", checksum, size % 2**32)


def _in_turn(
    make: Callable[[], Any], pieces: Iterable[Piece], threads: int
) -> Generator[bytes, None, None]:
    compressor = make()
    yield from map(compressor.compress, pieces)
    yield compressor.flush()


COMPRESSIONS = (
    Compression(".gz", b"\x1f\x8b", _GzipDecompressor, _gzipped),
    Compression(".bz2", b"BZh", bz2.BZ2Decompressor, partial(_in_turn, bz2.BZ2Compressor)),
    Compression(
        ".xz", b"\xfd7zXZ\0", lzma.LZMADecompressor, partial(_in_turn, lzma.LZMACompressor)
    ),
)
SIGNATURE_BYTES = max(len(compression.signature) for compression in COMPRESSIONS)


def name_of(file: File) -> str:
    """What messages call a file."""
    name = file if isinstance(file, str | os.PathLike) else getattr(file, "name", None)
    return os.fspath(name) if isinstance(name, str | os.PathLike) else "<stream>"


def blocks_of_lines(file: File) -> Generator[bytes, None, None]:
    """A text file's content, in blocks that end where a line does."""
    unfinished: list[bytes | memoryview] = []
    for number, block in enumerate(with_bounded_lines(blocks_of(file), name_of(file))):
        marks = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        if number == 0 and (block.startswith(marks) or 0 in block[:4]):
            raise ValueError(f"{name_of(file)} is UTF-16, UTF-32 or binary. Save it as UTF-8 text.")
        # A CR in the last byte may be half of a CRLF.
        end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
        if end:
            yield b"".join([*unfinished, memoryview(block)[:end]])
            unfinished.clear()
        unfinished.append(block[end:])
    yield b"".join(unfinished)


def with_bounded_lines(blocks: Iterable[bytes], name: str) -> Iterator[bytes]:
    """A line is held whole, and a kilobyte of bzip2 can stand for gigabytes of one."""
    length = 0
    for block in blocks:
        length = 0 if b"\n" in block or b"\r" in block else length + len(block)
        if length > LONGEST_LINE:
            raise ValueError(f"{name} has a line that is over 1 GiB long.")
        yield block


def blocks_of(file: File) -> Generator[bytes, None, None]:
    """A file's content, decompressed if it starts as a compressed file does."""
    with ExitStack() as stack:
        stream: Any = file
        if isinstance(file, str | os.PathLike):
            stream = stack.enter_context(open(file, "rb"))
        head = stream.read(max(BLOCK_BYTES, SIGNATURE_BYTES)) if hasattr(stream, "read") else None
        if not isinstance(head, bytes):
            raise TypeError(f"Expected a path or a file opened in binary mode, not {file!r}.")
        blocks: Iterator[bytes] = chain([head], iter(partial(stream.read, BLOCK_BYTES), b""))
        for compression in COMPRESSIONS:
            if head.startswith(compression.signature):
                blocks = _decompressed(blocks, compression)
        try:
            yield from filter(None, blocks)
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            if getattr(error, "errno", None):  # The system failed, not the decompressor.
                raise
            raise ValueError(f"{name_of(file)} is truncated or damaged: {error}") from None


def _decompressed(blocks: Iterator[bytes], compression: Compression) -> Iterator[bytes]:
    """Stream after stream. bz2.open and lzma.open take a damaged later one for the file's end."""
    for data in blocks:
        while data := data.lstrip(b"\0"):  # Zeros may pad a stream.
            decompressor = compression.decompressor()
            yield decompressor.decompress(data, BLOCK_BYTES)
            while not decompressor.eof:
                more = next(blocks, None) if decompressor.needs_input else b""
                if more is None:
                    raise EOFError("it ends in the middle of a stream")
                yield decompressor.decompress(more, BLOCK_BYTES)
            data = decompressor.unused_data


def write_blocks(blocks: Iterable[bytes], file: File, threads: int = 1) -> None:
    """A path is replaced atomically, and compressed as its suffix says. A stream is left open."""
    with ExitStack() as stack:
        stream: Any = file
        if isinstance(file, str | os.PathLike):
            stream = stack.enter_context(replacing(file))
            for compression in COMPRESSIONS:
                if Path(file).suffix.lower() == compression.suffix:
                    compressed = compression.compress(_pieces_of(blocks), threads)
                    blocks = stack.enter_context(closing(compressed))
        elif isinstance(stream, TextIOBase):
            raise TypeError(f"Expected a path or a file opened in binary mode, not {file!r}.")
        for block in blocks:
            rest = memoryview(block)
            while rest:  # An unbuffered stream may take only a part.
                rest = rest[stream.write(rest[:WRITE_BYTES]) or WRITE_BYTES :]


def _pieces_of(blocks: Iterable[bytes]) -> Iterator[Piece]:
    for block in blocks:
        for at in range(0, len(block), WRITE_BYTES):
            yield memoryview(block)[at : at + WRITE_BYTES]


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result, None, None]:
    """`map` on threads, which work while the caller reads or writes. Few items are held at once."""
    items = iter(items)
    # A lone item is not worth starting a thread for.
    yield from map(function, items if threads == 1 else islice(items, 1))
    pending: deque[Future[Result]] = deque()
    with Pool(threads) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            while pending and (len(pending) > 2 * threads or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
